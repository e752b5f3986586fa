"""How often a photo's film is told rightly, and what a thick film costs beside a thin one.

    python -m benchmarks.films DATA

DATA holds the test sets and thick/unlabelled. Photos for timing are enlarged to 12 megapixels.
"""

import statistics
import sys
import time
from functools import cache
from pathlib import Path

import cv2

from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.reading import read_fields
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.bundle import STARTERS, Bundle
from diagnosis.vision.film_classification import UNKNOWN_FILM, observe_any
from diagnosis.vision.images import decode, encode
from diagnosis.vision.pipeline import Analyser


@cache
def starter(film: str) -> Analyser:
    return Analyser(Bundle.open(STARTERS[film]))


def told(data: bytes) -> str:
    analyser, _, seen = observe_any(data, starter)
    return UNKNOWN_FILM if UNKNOWN_FILM in seen.flags else analyser.bundle.film


def seconds(path: Path) -> float:
    pixels = decode(path.read_bytes()).pixels
    zoom = (12e6 / pixels[..., 0].size) ** 0.5
    data = encode(cv2.resize(pixels, None, fx=zoom, fy=zoom))
    started = time.process_time()
    told(data)
    return time.process_time() - started


def main(data: Path) -> None:
    sets = {
        labels.parent.relative_to(data).as_posix(): [field.image for field in read_fields(labels)]
        for labels in sorted(data.rglob("test.json"))
    }
    sets["thick/unlabelled"] = sorted((data / "thick/unlabelled").glob("*.jpg"))
    print_heading(["Set", "Photos", "Told rightly", "Not told"])
    for name, photos in sets.items():
        film = THICK if name.startswith("thick/") else THIN
        calls = [told(path.read_bytes()) for path in photos]
        print_row([name, len(photos), calls.count(film), calls.count(UNKNOWN_FILM)])
    timed = {THIN: sets["phone"][:9], THICK: sorted(data.glob("thick/unlabelled/nlm-*.jpg"))}
    for film, photos in timed.items():
        print(f"{film}: median {statistics.median(map(seconds, photos)):.2f} s of processor time")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
