"""Spoils real fields step by step, and shows what each step costs and how often it is flagged.

    python -m benchmarks.flags DATA/phone/test.json
    python -m benchmarks.flags --every 3 DATA/sites/*/test.json
    python -m benchmarks.flags --validation DATA/sites/*/train.json

The limits are set with --validation, which takes the patients that the starter held out.
"""

import argparse
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import held_out
from diagnosis.training.metrics.evaluation import Confusion, FieldScore, score_field
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import decode
from diagnosis.vision.pipeline import Analyser
from xai.corruptions import BLUR, LEVELS, corrupt

# The paper's strongest blur costs nothing here, so the series goes on.
KERNELS_BEYOND = (45, 70)


def spoilt(
    pixels: Pixels, cell_width: float, rng: np.random.Generator
) -> Iterator[tuple[str, Pixels]]:
    for kind, levels in (LEVELS | {BLUR: LEVELS[BLUR] + KERNELS_BEYOND}).items():
        for level in levels:
            yield f"{kind} {level}", corrupt(pixels, kind, level, rng, cell_width)
    for quality in (30, 10):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=quality)
        yield f"JPEG quality {quality}", decode(file.getvalue()).pixels
    for gain in (0.12, 1.5):
        yield f"exposure × {gain}", cv2.convertScaleAbs(pixels, alpha=gain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", nargs="+", type=Path)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="spoil one field in so many")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    fields = held_out.read(options.labels, options.validation)
    analyser, rng = Analyser(Bundle.open(STARTER), options.threads), np.random.default_rng(0)
    doubt = analyser.bundle.doubt_threshold
    scores: dict[str, list[FieldScore]] = defaultdict(list)
    for index, field in enumerate(fields):
        picture, seen = analyser.observe_file(field.image.read_bytes())
        clean = analyser.decide(picture, seen)
        scores["all, clean"].append(score_field(field, clean, doubt))
        if index % options.every or not seen.quality:
            continue
        scores["clean"].append(scores["all, clean"][-1])
        for name, pixels in spoilt(picture.pixels, seen.quality.cell_size, rng):
            analysis = analyser.analyse(replace(picture, pixels=pixels))
            scores[name].append(score_field(field, analysis, doubt))

    print("| Fields | Infected cells found | False alarms | Flagged |\n|---|---|---|---|")
    for name, each in scores.items():
        calls = sum((score.cells for score in each), Confusion())
        print(
            f"| {name} | {calls.found} of {calls.found + calls.missed} | {calls.false_alarms} "
            f"| {sum(score.flagged for score in each)} of {len(each)} |"
        )


if __name__ == "__main__":
    main()
