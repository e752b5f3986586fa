"""Running the system's own tools."""

import subprocess
import sys

from django.core.management import CommandError

ENCODING = "oem" if sys.platform == "win32" else "utf-8"


def run(*command: str, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, encoding=ENCODING, errors="replace"
        )
    except FileNotFoundError:
        raise CommandError(f"This needs {command[0]}, which this computer lacks.") from None
    if check and done.returncode:
        raise CommandError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done
