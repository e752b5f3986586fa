"""python -m benchmarks.sampling [--film thin] [--browser] LABELS.json...

Composes slides from each set's fields, and has a reviewer who follows the set's labels read them.
The truth is what a review of every tile would give.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness.browser import NO_BACKGROUND_NETWORKING
from benchmarks.harness.installation import PASSWORD
from benchmarks.harness.rig import Rig, rigged
from benchmarks.sampling import slides
from benchmarks.tables import print_heading, print_row
from diagnosis.films import FILMS

DENSITIES = {"thick": (200, 2000, 10_000, 20_000, 80_000, 200_000), "thin": (100_000, 500_000)}


def in_browser(rig: Rig, photos: list[slides.Photo], options: argparse.Namespace) -> list[dict]:
    from benchmarks.sampling import actions
    from labsite.models import User

    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # Playwright's event loop runs in this thread.
    rig.add_person("reviewer", "lab", "reviewer")
    user, rows = User.objects.get(), []
    user.set_password(PASSWORD)
    user.save()
    rig.start()
    url = f"{rig.installation.url}/sites/lab"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=NO_BACKGROUND_NETWORKING
        )
        page = browser.new_page(
            viewport=dict(zip(("width", "height"), options.screen, strict=True))
        )
        rig.installation.sign_in(page, "reviewer")
        for per_ul, name in zip(
            options.per_ul, ["Ama", "Bela", "Chidi", "Dayo", "Efua", "Femi", "Gita"], strict=False
        ):
            shots = options.shots and options.shots / str(per_ul)
            if shots:
                shots.mkdir(parents=True, exist_ok=True)
            reviewer = actions.Reviewer(page, shots)
            composed = slides.compose(photos, per_ul, np.random.default_rng(per_ul))
            slide = reviewer.request(url, name)
            with rig.worker_paused():
                truth = actions.store(slide, composed, user)
            result = reviewer.review(url, slide, truth) if per_ul else reviewer.clear(url, slide)
            rows.append(
                {
                    "per µL": round(slides.density(composed, FILMS[options.film])),
                    "photos": len(composed),
                    "signed": result.per_ul,
                    "tiles": result.reading.labels.count(),
                    "actions": reviewer.actions,
                }
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--film", choices=list(FILMS), default="thick")
    parser.add_argument("--per-ul", type=int, nargs="+", help="0 is a clear slide")
    parser.add_argument("--slides", type=int, default=200, help="for each set and density")
    parser.add_argument(
        "--browser", action="store_true", help="count the actions, on one slide each"
    )
    parser.add_argument("--screen", type=int, nargs=2, default=(1920, 1080))
    parser.add_argument("--shots", type=Path, help="a folder for screenshots")
    options = parser.parse_args()
    options.per_ul = options.per_ul or DENSITIES[options.film]
    with (
        tempfile.TemporaryDirectory() as folder,
        rigged("embedded", Path(folder), Path(folder)) as rig,
    ):
        from benchmarks.sampling import accuracy

        sets = {path.parent.name: slides.analyse(path, options.film) for path in options.labels}
        if options.browser:
            rows = in_browser(rig, [photo for each in sets.values() for photo in each], options)
        else:
            rows = [
                {"set": name, "per µL": per_ul, **accuracy.measure(photos, per_ul, options.slides)}
                for name, photos in sets.items()
                for per_ul in options.per_ul
            ]
    print_heading(rows[0])
    for row in rows:
        print_row(row.values())


if __name__ == "__main__":
    main()
