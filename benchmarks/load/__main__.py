"""Measure one thing on a throwaway Smearlab.

    python -m benchmarks.load backlog [--set-up servers]
    python -m benchmarks.load phones|workers|slide PHOTOS [--set-up servers]
    python -m benchmarks.load memory PHOTOS [--count 5000]

PHOTOS is a folder of JPEG photos. `slide` times one slide, `phones` has 50 phones send at once, and
`workers` compares two workers with one. `backlog` shows how long a site waits behind another site's
archive, and `memory` follows each process over many photos.
"""

import argparse
import signal
import tempfile
from pathlib import Path

from benchmarks.harness.rig import SET_UPS, rigged


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.load",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("what", choices=["phones", "backlog", "workers", "slide", "memory"])
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument("--set-up", choices=SET_UPS, default="embedded")
    parser.add_argument("--count", type=int, default=5000, help="photos for `memory`")
    options = parser.parse_args()
    paths = sorted(options.photos.glob("*.jp*g")) if options.photos else []
    if not paths and options.what != "backlog":
        parser.error(f"{options.what} needs a folder of JPEG photos")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="smearlab-load-") as folder,
        rigged(options.set_up, Path(folder), Path(folder)) as rig,
    ):
        from benchmarks.load import measurements  # Its models need Django to be set up.

        if options.what == "backlog":
            figures = measurements.backlog(rig)
        else:
            photos = [path.read_bytes() for path in paths]
            more = [options.count] if options.what == "memory" else []
            figures = getattr(measurements, options.what)(rig, photos, *more)
        for name, value in figures:
            print(f"{name}: {value}", flush=True)


if __name__ == "__main__":
    main()
