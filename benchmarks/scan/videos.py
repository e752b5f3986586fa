"""What a scan keeps and counts, on composed videos in Chromium against the real server.

    python -m benchmarks.scan.videos --film PICTURE --thin COCO.json --thick COCO.json [CASE...]

PICTURE is one large picture of a thin film. The labelled photos of the two sets are laid side by
side. The true counts are those of the same models, in stills of the same area.
"""

import argparse
import itertools
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import expect

from benchmarks.harness import stage
from benchmarks.harness.installation import wait_for
from benchmarks.scan import films
from benchmarks.scan.films import HEIGHT, SIZE, Film
from benchmarks.scan.session import Session, session
from benchmarks.tables import print_heading, print_row
from diagnosis.vision import images

# A kept frame this near to a rest is that field.
SAME_FIELD = 0.04 * HEIGHT
COARSE = 8
DRIFT_PIXELS_A_SECOND = 200
Script = tuple[list[stage.Pose], list[stage.Point]]


def rests(overlap: float, change: Callable = list, **options) -> Callable[[Film], Script]:
    def script(film: Film) -> Script:
        stops = film.stops(overlap, 12)
        return change(stage.stop_and_go(stops, **options)), stops

    return script


def going_back(film: Film) -> Script:
    stops = film.stops(0.3, 6)
    return stage.stop_and_go([*stops[:3], *stops[1::-1], *stops[:2:-1], *stops[2:0:-1]]), stops


def drift(film: Film) -> Script:
    corners = [(0, 0), (1920, 0), (1920, 900), (0, 900)]
    poses = stage.rest(corners[0], 1.5)
    for start, end in itertools.pairwise(corners):
        seconds = np.linalg.norm(np.subtract(end, start)) / DRIFT_PIXELS_A_SECOND
        poses += stage.move(start, end, seconds, steady=True)
    return poses + stage.rest(corners[-1], 0.5), corners[::3]


CASES = {
    "no-overlap": ("film", rests(0)),
    "overlap-50": ("film", rests(0.5)),
    "overlap-90": ("film", rests(0.9)),
    "going-back": ("film", going_back),
    "drift": ("film", drift),
    "tremor": ("film", rests(0.3, lambda poses: stage.with_tremor(poses, 6))),
    "refocusing": ("film", rests(0.3, stay=lambda at: stage.refocus(at, 5))),
    "flicker": ("film", rests(0.3, lambda poses: stage.with_flicker(poses, 0.25))),
    "dropped-network": ("film", rests(0.3)),
    "thin-photos": ("thin", rests(0)),
    "thick-photos": ("thick", rests(0)),
}


def locate(film: Film, frame: np.ndarray) -> np.ndarray:
    """Find a frame's top left corner in the film."""
    whole, part = (
        cv2.resize(each[..., 1], None, None, 1 / COARSE, 1 / COARSE, cv2.INTER_AREA)
        for each in (film.pixels, frame)
    )
    return COARSE * np.array(cv2.minMaxLoc(cv2.matchTemplate(whole, part, cv2.TM_CCOEFF_NORMED))[3])


def measure(lab: Session, name: str, film: Film, script: Script) -> list[object]:
    poses, stops = script
    with lab.scan(film, poses + stage.rest(None, 5)) as (page, slide):
        if name == "dropped-network":
            page.wait_for_timeout(3000 * lab.slowed)
            page.context.set_offline(True)
        expect(page.locator("#scan")).to_have_attribute("data-status", "slideLeft")
        page.context.set_offline(False)
        expect(page.locator("#outbox")).to_have_text("No picture is waiting on this device.")
        wait_for(lambda: not _get(lab, f"slides/{slide}/")["fields_waiting"], "the analyses")
        rate, advice = page.evaluate("rate"), page.locator("#advice").inner_text()
        page.reload()
        expect(page.locator("#scan")).to_have_attribute("data-status", "scannedBefore")
        unit = "white" if film.kind == "thick" else "red"
        total = re.search(rf"([\d,]+) of \S+ {unit}", page.locator("#total").inner_text())
    corners, suspects = [], [np.empty((0, 2))]
    for field in _get(lab, f"fields/?slide_id={slide}&limit=200")["results"]:
        frame = lab.client.insist("GET", f"fields/{field['id']}/image/").content
        corners.append(locate(film, images.decode(frame).pixels))
        cells = _get(lab, f"fields/{field['id']}/")["analysis"]["cells"]
        boxes = [cell["box"] for cell in cells if cell["label"] == "infected"]
        suspects.append(films.centres(boxes) + corners[-1])
    kept = sum(any(np.hypot(*(at - stop)) < SAME_FIELD for at in corners) for stop in stops)
    seen = np.array([pose.at for pose in poses] if name == "drift" else stops)
    inside = film.cells[:, None] - seen[None]
    true = int(((inside >= 0) & (inside < SIZE)).all(2).any(1).sum())
    counted = int(total[1].replace(",", "")) if total else 0
    found = films.count_found(film.parasites, np.concatenate(suspects))
    parasites = f"{found}, {film.found_in_stills} of {len(film.parasites)}"
    return [
        name,
        f"{kept} of {len(stops)}",
        len(corners),
        f"{counted} of {true} ({counted / true - 1:+.1%})",
        parasites if len(film.parasites) else "",
        round(rate, 1),
        advice,
    ]


def _get(lab: Session, path: str) -> dict:
    return lab.client.insist("GET", path).json()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("film", "thin", "thick"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--zoom", type=float, default=1.5, help="for the large picture")
    parser.add_argument("--slowed", type=int, default=1, help="slow time down, on a busy machine")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()

    @cache
    def film_of(source: str) -> Film:
        if source == "film":
            return films.seamless(options.film, options.zoom)
        return films.mosaic(getattr(options, source), source, 12)

    columns = ["Rests kept", "Frames", "Cells counted", "Parasites by scan, by stills"]
    print_heading(["Composed video", *columns, "Judged a second", "Last advice"])
    with session(options.slowed) as lab:
        for name in options.cases or CASES:
            source, script = CASES[name]
            print_row(measure(lab, name, film_of(source), script(film_of(source))))
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
