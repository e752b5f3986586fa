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
    with path.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())


if __name__ == "__main__":
    home = Path(sys.argv[1])
    if sys.platform == "win32":  # The Task Scheduler keeps no output, where systemd does.
        write_output_to(home / LOG)
    saved = json.loads((home / SETTINGS).read_bytes())
    os.environ.update(saved["environment"], SMEARLAB_HOME=str(home))
    sys.argv[1:] = ["up", *saved["arguments"]]
    cli.main()
