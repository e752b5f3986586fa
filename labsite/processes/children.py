"""Starting one of Smearlab's modules in a process of its own."""

import subprocess
import sys
from typing import Any


def start_module(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run `python -m module`. `options` go to `subprocess.Popen`.

    By default the child stays in the caller's process group, and so ends with it. `-P` keeps the
    working folder off its import path.
    """
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
