"""Upload and review while faults strike, then check that nothing was lost.

    python -m benchmarks.faults embedded|servers [--fields 500] [--seed 0]

docs/operator/faults.md describes the run. It ends with status 1 if an invariant was broken.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.faults import disks
from benchmarks.harness.rig import SET_UPS, rigged


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults")
    parser.add_argument("set_up", choices=SET_UPS)
    parser.add_argument("--fields", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=1, help="how often each fault strikes")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--hurry",
        action="store_true",
        help="wait for none of Smearlab's time limits, and kill less often",
    )
    parser.add_argument(
        "--no-full-disk", action="store_true", help="for where `unshare` may not mount one"
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = parse()
    if not (options.inside or options.no_full_disk):
        if not disks.can_unshare():
            sys.exit("`unshare` may not make a private disk here. Run with --no-full-disk.")
        again = [sys.executable, "-m", "benchmarks.faults", *sys.argv[1:], "--inside"]
        os.execvp("unshare", [*disks.UNSHARE, *again])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logs = Path(tempfile.mkdtemp(prefix="smearlab-fault-logs-"))
    print(f"If the run fails, the server's logs stay in {logs}", flush=True)
    with (
        disks.new_disk(small=options.inside) as disk,
        rigged(options.set_up, disk.folder, logs) as rig,
    ):
        from benchmarks.faults.chaos_run import ChaosRun  # Its models need Django to be set up.

        run = ChaosRun(rig, disk, options.fields, options.seed, hurry=options.hurry)
        run.run(options.rounds, options.workers)
        all_kept = run.report()
    if not all_kept:
        sys.exit(1)
    shutil.rmtree(logs)


if __name__ == "__main__":
    main()
