"""Spoils real fields step by step, and shows what each step costs and how often it is flagged.

    python -m benchmarks.flags --lines 1080 DATA/phone-patients/test.json
    python -m benchmarks.flags --film thick --spoil 12 DATA/thick/*/test.json
    python -m benchmarks.flags --noise --validation DATA/sites/*/train.json

Limits are set on training sets. --validation takes the patients that the starter held out.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks import held_out
from benchmarks.damage import as_jpeg, as_recorded, smeared
from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.metrics.evaluation import score_field
from diagnosis.training.thick.evaluation import score_thick_field
from diagnosis.vision.analysis import INFECTED, THICK, THIN, Analysis
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import encode
from diagnosis.vision.pipeline import Analyser
from xai.corruptions import BLUR, LEVELS, corrupt


def spoilt(pixels: Pixels, cell: float, rng: np.random.Generator) -> Iterator[tuple[str, bytes]]:
    yield "unspoilt", as_recorded(pixels, rng)
    for share in (0.08, 0.12, 0.2):
        moved = smeared(pixels, share * cell, rng.uniform(0, 180))
        yield f"smeared by {share} of a cell", as_recorded(moved, rng)
    for share in (0.02, 0.03, 0.05):
        soft = cv2.GaussianBlur(pixels, (0, 0), share * cell)
        yield f"out of focus, σ {share} of a cell", as_recorded(soft, rng)
    for quality in (50, 30):
        yield f"JPEG quality {quality}", as_jpeg(pixels, quality)
    for width in (32, 26):
        small = cv2.resize(pixels, None, None, *[min(width / cell, 1)] * 2, cv2.INTER_AREA)
        yield f"cells of at most {width} pixels", as_jpeg(small, 90)


def noisy(pixels: Pixels, cell: float, rng: np.random.Generator) -> Iterator[tuple[str, bytes]]:
    yield "unspoilt", encode(pixels)
    for kind in sorted(LEVELS.keys() - {BLUR}):
        for level in LEVELS[kind]:
            yield f"{kind} {level}", encode(corrupt(pixels, kind, level, rng, cell))
    for gain in (0.12, 1.5):
        yield f"exposure × {gain}", encode(cv2.convertScaleAbs(pixels, alpha=gain))


def score(field: LabelledField, analysis: Analysis, scale: float = 1) -> Counter[str]:
    """`scale` leads from the analysed copy back to the labelled photo."""
    cells = tuple(replace(c, box=tuple(v * scale for v in c.box)) for c in analysis.cells)
    analysis = replace(analysis, cells=cells)
    scorer = score_thick_field if analysis.film == THICK else lambda *of: score_field(*of).cells
    calls, flagged = scorer(field, analysis, 1), bool(analysis.flags)
    return Counter(fields=1, flagged=flagged, found=calls.found, alarms=calls.false_alarms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", nargs="+", type=Path)
    parser.add_argument("--film", choices=(THIN, THICK), default=THIN)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--spoil", type=int, default=12, help="so many, with most parasites first")
    parser.add_argument("--lines", type=int, help="first shrink them to a video's height")
    parser.add_argument("--noise", action="store_true", help="noise and exposure, and no blur")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    recipe = "thick" if options.film == THICK else "starter"
    fields = held_out.read(options.labels, options.validation, recipe)
    fields.sort(key=lambda field: -sum(cell.label == INFECTED for cell in field.cells))
    bundle = Bundle.open(STARTER / THICK if options.film == THICK else STARTER)
    analyser, rng = Analyser(bundle, options.threads), np.random.default_rng(0)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    flags: Counter[str] = Counter()
    for index, field in enumerate(fields):
        picture, seen = analyser.observe_file(field.image.read_bytes())
        totals["all, as they are"] += score(field, analyser.decide(picture, seen))
        flags.update(seen.flags)
        if index >= options.spoil or not seen.quality:
            continue
        shrink = min((options.lines or np.inf) / min(picture.pixels.shape[:2]), 1)
        pixels = cv2.resize(picture.pixels, None, None, shrink, shrink, cv2.INTER_AREA)
        spoil = noisy if options.noise else spoilt
        for name, data in spoil(pixels, seen.quality.cell_size * shrink, rng):
            analysis = analyser.analyse_file(data)
            totals[name] += score(field, analysis, picture.width / analysis.width)

    print_heading(["Fields", "Parasites found", "False alarms", "Flagged"])
    for name, each in totals.items():
        print_row([name, each["found"], each["alarms"], f"{each['flagged']} of {each['fields']}"])
    print(f"\nFlags on the fields as they are: {dict(flags)}")


if __name__ == "__main__":
    main()
