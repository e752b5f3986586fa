"""What backing up, verifying and restoring cost for each field, in CPU time and memory.

    python -m benchmarks.backups --fields 500 2500

Rows are generated, with 250 cells a field. Each field has three distinct files of 1 kB, so the
figures leave out the time that a disk or a network takes to move real photos.
"""

import argparse
import hashlib
import os
import random
import subprocess
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

from benchmarks.tables import print_heading, print_row

FIELDS_A_SLIDE = 10
CELLS = 250


def fill(home: Path, count: int) -> None:
    os.environ |= {"SMEARLAB_HOME": str(home), "DJANGO_SETTINGS_MODULE": "labsite.settings"}
    import django

    django.setup()
    from django.core.management import call_command
    from django.db import transaction

    from diagnosis.models import Analysis, BundleVersion, Field, Patient, Slide
    from labsite.models import Site

    rng = random.Random(0)

    def file() -> tuple[str, str]:
        data = rng.randbytes(1024)
        sha256 = hashlib.sha256(data).hexdigest()
        name = f"sites/1/fields/{sha256[-2:]}/{sha256[32:]}-{sha256[:16]}.jpg"
        (home / "media" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "media" / name).write_bytes(data)
        return name, sha256

    def cell() -> list[int | str | float]:
        x, y = rng.randrange(5000), rng.randrange(3000)
        scores = (rng.random(), round(rng.random(), 4), round(rng.random(), 4))
        return [x, y, x + 120, y + 120, "uninfected", *scores]

    call_command("migrate", verbosity=0)
    cells = [cell() for _ in range(40 * CELLS)]
    with transaction.atomic():
        site = Site.objects.create(code="lab", name="Lab")
        bundle = BundleVersion.objects.create(threshold=0.5, doubt_threshold=0.2, sensitivity=0.8)
        for number in range(count):
            if number % FIELDS_A_SLIDE == 0:
                patient = Patient.objects.create(site=site)
                slide = Slide.objects.create(site=site, patient=patient, code_key=str(number))
            name, sha256 = file()
            photo = {"image": name, "image_sha256": sha256, "fingerprint": sha256}
            field = Field.objects.create(
                site=site, slide=slide, number=number, width=5312, height=2988, **photo
            )
            first = number % 40 * CELLS
            found = {"cells": cells[first : first + CELLS], "suspects": 0, "doubtful": 0}
            files = {"preview": file()[0], "tiles": file()[0]}
            Analysis.objects.create(
                site=site, field=field, bundle=bundle, red_cells=CELLS, **found, **files
            )


def measure(home: Path, *arguments: str | Path) -> str:
    process = subprocess.Popen(
        [sys.executable, "manage.py", *arguments],
        env=os.environ | {"SMEARLAB_HOME": str(home)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, nargs="+", default=[500, 2500])
    counts = parser.parse_args().fields
    for name in ("DATABASE_URL", "SMEARLAB_S3_URL"):
        os.environ.pop(name, None)
    print_heading(["Fields", "First backup", "Next backup", "Verify it", "Restore", "Its tables"])
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            home, backups, new = (Path(scratch, name) for name in ("home", "backups", "new"))
            filling = Process(target=fill, args=(home, count))
            filling.start()
            filling.join()
            row = [measure(home, name, backups) for name in ("backup", "backup", "verify")]
            row.append(measure(new, "restore", backups))
            size = sum(path.stat().st_size for path in backups.glob("0002-*/*"))
            print_row([f"{count:,}", *row, f"{size / 1e6:.1f} MB"])


if __name__ == "__main__":
    main()
