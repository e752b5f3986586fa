"""The worker as it runs on Windows, where it has no children."""

import subprocess
import sys

import pytest

WORKER = """
import sys, time
from worker.app import app, signals, catch_up_at_once

signals.worker_ready.disconnect(catch_up_at_once)
signals.worker_ready.connect(lambda **_: job.delay(), weak=False)

@app.task(name="job", time_limit=SECONDS)
def job():
    time.sleep(2)
    print("finished", file=sys.__stdout__)

app.conf.update(worker_pool="worker.solo:Pool", worker_max_memory_per_child=KILOBYTES)
app.start(["--quiet", "worker"])
"""


@pytest.mark.embedded
@pytest.mark.parametrize(
    ("seconds", "kilobytes", "ending"), [(1, 10**9, (1, False)), (60, 1, (0, True))]
)
def test_it_ends_in_a_job_that_is_late_and_after_one_that_took_too_much_memory(
    migrated, seconds, kilobytes, ending
):
    script = WORKER.replace("SECONDS", str(seconds)).replace("KILOBYTES", str(kilobytes))
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=migrated.environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, "finished" in done.stdout) == ending, done.stderr
    assert ("in job" in done.stderr) == (seconds == 1)
