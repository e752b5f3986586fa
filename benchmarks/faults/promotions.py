"""Promote a copy of the starter bundle, killed some steps later each time until it gets through.

A step is a query or the writing of a file. What is active after each kill is printed as JSON.
The fault run starts this as a process of its own, since forking beside threads is unsafe.
"""

import itertools
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import django

django.setup()

from django.db import connection  # noqa: E402

from benchmarks.faults import invariants  # noqa: E402
from continual import lineage, promotion, runs  # noqa: E402
from continual.comparisons import Comparison  # noqa: E402
from continual.models import Run  # noqa: E402
from diagnosis.vision.bundle import STARTER, Bundle  # noqa: E402
from labsite.models import Site  # noqa: E402


def promote_and_die(run: Run, candidate: Bundle, last_step: int) -> None:
    steps = itertools.count()

    def step() -> None:
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def before_query(execute: Any, *arguments: Any) -> Any:
        step()
        return execute(*arguments)

    def before_opening(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            step()

    sys.addaudithook(before_opening)
    with connection.execute_wrapper(before_query):
        promotion.conclude(run, candidate, [Comparison({"site": run.site_id, "outcome": "helped"})])


def main(folder: Path, stride: int) -> None:
    run = Run.objects.create(
        site=Site.objects.earliest("pk"),
        parent=lineage.newest(),
        plan={},
        tolerance={},
        new_fields=[],
        replayed_fields=[],
    )
    starter = Bundle.open(shutil.copytree(STARTER, folder / "candidate"))
    candidate = Bundle.seal(starter.folder, f"learnt-{run.pk}", starter.design, starter.calibration)
    for last_step in itertools.count(0, stride):
        connection.close()
        if not (child := os.fork()):
            try:
                promote_and_die(run, candidate, last_step)
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        print(json.dumps(invariants.after_kill(run, candidate.name)), flush=True)
        if not was_killed or run.state != Run.State.ACTIVE:
            runs.fail(runs.in_progress(), Run.Failure.ERROR)
            return


if __name__ == "__main__":
    # With the trainer's lock, or the worker would start one for this run.
    with runs.trainers_lock(wait=True), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), stride=int(sys.argv[1]))
