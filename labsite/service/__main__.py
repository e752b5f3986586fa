"""`python -m labsite.service HOME` runs `up` as it was when the service was installed."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from labsite import cli
from labsite.service import LOG, SETTINGS

LARGEST_LOG = 5 * 2**20


def write_output_to(path: Path) -> None:
    with suppress(OSError):
        if path.stat().st_size > LARGEST_LOG:
            path.replace(path.with_suffix(".old.log"))
    # Python's own streams were made for a console, and on Windows they fail on a file.
    sys.stdout = sys.stderr = path.open("a", buffering=1, encoding="utf-8")
    for descriptor in (1, 2):  # For the processes that `up` starts.
        os.dup2(sys.stdout.fileno(), descriptor)


if __name__ == "__main__":
    home = Path(sys.argv[1])
    if sys.platform == "win32":  # The Task Scheduler keeps no output, where systemd does.
        write_output_to(home / LOG)
    saved = json.loads((home / SETTINGS).read_bytes())
    os.environ.update(saved["environment"], SMEARLAB_HOME=str(home))
    sys.argv[1:] = ["up", *saved["arguments"]]
    cli.main()
