"""Turns, mirrors, scales and recompresses real fields, and shows whether their results change.

python -m benchmarks.invariance DATA/phone/test.json
python -m benchmarks.invariance --every 3 DATA/sites/*/test.json
python -m benchmarks.invariance --validation DATA/sites/*/train.json
"""

import argparse
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import held_out
from diagnosis.training.metrics.pairing import pair_off
from diagnosis.vision.analysis import INFECTED, Analysis
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import resize
from diagnosis.vision.bundle import Bundle, locate
from diagnosis.vision.images import Picture, decode
from diagnosis.vision.pipeline import Analyser

# What a messaging app makes of a photo.
CHAT_SIDE, CHAT_QUALITY = 1600, 75
COUNT_TOLERANCE = 0.03


@dataclass(frozen=True)
class Change:
    count: float
    calls: int
    cells: int


def variants(pixels: Pixels) -> Iterator[tuple[str, Pixels, list[int], Array]]:
    """Each with how a box maps onto it: which column goes where, and which are then mirrored."""
    height, width = pixels.shape[:2]
    turned = cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE)
    yield "Turned", turned, [3, 0, 1, 2], np.array([True, False] * 2)
    yield "Mirrored", cv2.flip(pixels, 1), [2, 1, 0, 3], np.array([True, False] * 2)
    unmoved = [0, 1, 2, 3], np.zeros(4, bool)
    for scale in (0.5, 0.75, 1.5, 2):
        scaled = resize(pixels, round(width * scale), round(height * scale))
        yield f"Scaled by {scale}", scaled, *unmoved
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((CHAT_SIDE, CHAT_SIDE))
    image.save(file, "JPEG", quality=CHAT_QUALITY)
    yield "Sent by a messaging app", decode(file.getvalue()).pixels, *unmoved


def unit_boxes(analysis: Analysis) -> Boxes:
    boxes = np.array([cell.box for cell in analysis.cells]).reshape(-1, 4)
    return np.asarray(boxes / ((analysis.width, analysis.height) * 2))


def compare(before: Analysis, moved: Boxes, after: Analysis) -> Change:
    """A suspect that has no partner in the other analysis is a changed call too."""
    was, now = (np.array([c.label == INFECTED for c in a.cells], bool) for a in (before, after))
    theirs, ours = pair_off(moved, unit_boxes(after))
    changed = was.sum() + now.sum() - 2 * (was[ours] & now[theirs]).sum()
    return Change(abs(after.red_cells / before.red_cells - 1), int(changed), before.red_cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", nargs="+", type=Path)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="take one field in so many")
    parser.add_argument("--bundle", default="")
    options = parser.parse_args()
    fields = held_out.read(options.labels, options.validation)[:: options.every]
    analyser = Analyser(Bundle.open(locate(options.bundle)))
    thorough = Analyser(analyser.bundle, graphs=analyser.graphs, every_cell=True)
    changes: dict[str, list[Change]] = defaultdict(list)
    for field in fields:
        picture = decode(field.image.read_bytes())
        before = analyser.analyse(picture)
        if before.flags:
            continue
        boxes = unit_boxes(before)
        changes["Without the prefilter"].append(compare(before, boxes, thorough.analyse(picture)))
        for name, pixels, columns, mirrored in variants(picture.pixels):
            after, kept = analyser.analyse(Picture.of(pixels)), changes[name]
            if not after.flags:
                moved = np.where(mirrored, 1 - boxes[:, columns], boxes[:, columns])
                kept.append(compare(before, moved, after))

    print(f"| Of {len(fields)} fields | Unflagged | Count within 3% | Mean change | Same calls |")
    print("|---|---|---|---|---|")
    for name, each in changes.items():
        counts, cells = [change.count for change in each], sum(change.cells for change in each)
        same = 1 - sum(change.calls for change in each) / cells if each else np.nan
        print(
            f"| {name} | {len(each)} | {sum(count <= COUNT_TOLERANCE for count in counts)} "
            f"| {np.mean(counts or np.nan):.1%} | {same:.2%} |"
        )


if __name__ == "__main__":
    main()
