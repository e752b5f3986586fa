"""How often a photo's film is told rightly, and what a thick film costs beside a thin one.

    python -m benchmarks.films told|speed DATA

DATA holds the test sets and thick/unlabelled. For timing, NLM's thick films are enlarged to 12
megapixels, and the thin ones are the phone's own files of 16.
"""

import sys
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.reading import read_fields
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.arrays import Array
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


def enlarged(path: Path) -> bytes:
    pixels = decode(path.read_bytes()).pixels
    zoom = (12e6 / pixels[..., 0].size) ** 0.5
    return encode(cv2.resize(pixels, None, fx=zoom, fy=zoom))


def print_speed(data: Path) -> None:
    photos = {
        THIN: [field.image.read_bytes() for field in read_fields(data / "phone/test.json")],
        THICK: [enlarged(path) for path in sorted(data.glob("thick/unlabelled/nlm-*.jpg"))],
    }

    def milliseconds(files: list[bytes]) -> Array:
        started = time.perf_counter(), time.process_time()
        for file in files:
            told(file)
        return np.subtract((time.perf_counter(), time.process_time()), started) / len(files) * 1000

    rounds = [[milliseconds(files) for files in photos.values()] for _ in range(4)]
    thin, thick = np.median(rounds[1:], 0)  # The first round loads the models.
    print_heading(["", "Thin (ms)", "Thick (ms)", "Times as long"])
    for name, ours, theirs in zip(["On the clock", "Processor time"], thin, thick, strict=True):
        print_row([name, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.2f}"])


def print_told(data: Path) -> None:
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


if __name__ == "__main__":
    {"told": print_told, "speed": print_speed}[sys.argv[1]](Path(sys.argv[2]))
