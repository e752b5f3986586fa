"""Runs a module for as long as the supervisor lives. Windows does not need it.

Standard input is a pipe from the supervisor. The kernel closes it however the supervisor ends,
SIGKILL included, and this process then takes its whole group down with it.
"""

import os
import runpy
import signal
import sys
import threading


def end_with_supervisor() -> None:
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=end_with_supervisor, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
