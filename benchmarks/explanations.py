"""How quickly the starter's maps are drawn, where they point, and what their verdict is worth.

    python -m benchmarks.explanations speed DATA
    python -m benchmarks.explanations quality DATA [--cells N]

DATA holds phone/unlabelled and sites/*/train.json. No set outlines its parasites, so a map is said
to hit when its peak is within two pixels of the most deeply stained part of the cell.
"""

import argparse
import os
import resource
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.reading import read_fields
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import overlaps
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.crops import CELL, CROP
from diagnosis.vision.images import decode
from diagnosis.vision.pipeline import Analyser, Observation
from xai import corruptions
from xai.attribution import maps
from xai.attribution.heat import Heatmaps, healthy_crops
from xai.attribution.methods import DEFAULT, LEAST_SCORE, LEAST_STABILITY, METHODS, TARGET

FIELDS_A_SITE = 12
SPOILED = [("gaussian_noise", 0.2), ("gaussian_noise", 0.5), ("salt_and_pepper", 0.3), ("blur", 21)]


@dataclass(frozen=True)
class Suspect:
    crop: Pixels
    healthy: Pixels

    def distance_to_stain(self) -> Array:
        density = cv2.GaussianBlur(-np.log(self.crop[..., 1].clip(1), dtype=float), (0, 0), 0.8)
        radius = np.hypot(*(np.mgrid[:CROP, :CROP] - (CROP - 1) / 2))
        inside = radius < CELL / 2
        deep = (np.median(density[radius < CELL * 0.4]) + density[inside].max()) / 2
        return cv2.distanceTransform(np.uint8(~(inside & (density > deep))), cv2.DIST_L2, 5)

    def is_hit_by(self, levels: Array) -> bool:
        return bool(self.distance_to_stain().flat[levels.argmax()] <= 2)


def suspects(seen: Observation, among: Array | bool = True) -> list[Suspect]:
    chosen = (seen.probabilities[:, TARGET] >= LEAST_SCORE) & among
    return [Suspect(crop, healthy_crops(seen)) for crop in seen.crops[chosen]]


def phone_photos(data: Path) -> list[Path]:
    return sorted((data / "phone/unlabelled").glob("*.jpg"))


def real_rings(data: Path, analyser: Analyser) -> Iterator[Suspect]:
    for path in phone_photos(data):
        yield from suspects(analyser.observe(decode(path.read_bytes())))
    for labels in sorted(data.glob("sites/*/train.json")):
        rings = {
            field.image: [cell.box for cell in field.cells if cell.stage == "ring"]
            for field in read_fields(labels)
        }
        for image in sorted(rings, key=lambda image: -len(rings[image]))[:FIELDS_A_SITE]:
            if rings[image]:
                seen = analyser.observe(decode(image.read_bytes()))
                yield from suspects(seen, overlaps(seen.boxes, np.array(rings[image])).max(1) > 0.5)


def speed(data: Path, analyser: Analyser, heatmaps: Heatmaps) -> None:
    seconds = defaultdict(list)
    for path in phone_photos(data):
        started = time.perf_counter()
        seen = analyser.observe(decode(path.read_bytes()))
        seconds["A field's crops, once"].append(time.perf_counter() - started)
        for suspect in suspects(seen)[:4]:
            for method, name in METHODS.items():
                started = time.perf_counter()
                heatmaps.draw(method, suspect.crop, suspect.healthy)
                seconds[name].append(time.perf_counter() - started)
            seconds["All four"].append(sum(seconds[name][-1] for name in METHODS.values()))
    print_heading(["Step", "Median ms", "First ms"])
    for name, times in seconds.items():
        print_row([name, round(1000 * statistics.median(times)), round(1000 * times[0])])
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
    print(f"One thread of {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


def pointing(cells: list[Suspect], heatmaps: Heatmaps, method: str) -> list:
    drawn = [heatmaps.draw(method, cell.crop, cell.healthy) for cell in cells]
    stabilities = np.array([each.stability for each in drawn])
    return [
        METHODS[method],
        len(cells),
        _share([cell.is_hit_by(each.levels) for cell, each in zip(cells, drawn, strict=True)]),
        round(statistics.median((each.levels > 127).sum() for each in drawn)),
        *np.percentile(stabilities, [50, 5]).round(2),
        _share(stabilities < LEAST_STABILITY),
    ]


def verdicts(cells: list[Suspect], heatmaps: Heatmaps) -> None:
    """The bench's first map on spoiled crops, with no help from the field's flags."""
    rng, likeness, hits = np.random.default_rng(1), defaultdict(list), defaultdict(list)
    for cell in cells:
        clean = heatmaps.draw(DEFAULT, cell.crop, cell.healthy)
        for kind, level in SPOILED:
            crop = corruptions.corrupt(cell.crop, kind, level, rng, CELL)
            drawn = heatmaps.draw(DEFAULT, crop, cell.healthy)
            if drawn.score < LEAST_SCORE:
                verdict = "no parasite"
            else:
                verdict = "unstable" if drawn.stability < LEAST_STABILITY else "steady"
            likeness[verdict].append(maps.stability(clean.levels, drawn.levels))
            hits[verdict].append(cell.is_hit_by(drawn.levels))
    print_heading(["Verdict on a spoiled crop", "Maps", "Hits", "Median rho with the clean map"])
    for verdict, values in likeness.items():
        print_row([verdict, len(values), _share(hits[verdict]), f"{statistics.median(values):.2f}"])


def quality(data: Path, analyser: Analyser, heatmaps: Heatmaps, most: int) -> None:
    cells = list(real_rings(data, analyser))
    some = [cells[i] for i in np.random.default_rng(0).permutation(len(cells))[:most]]
    print_heading(["Map", "Cells", "Hits", "Bright px", "Median rho", "5th percentile", "Unstable"])
    for method in METHODS:
        print_row(pointing(cells if method == DEFAULT else some, heatmaps, method))
    verdicts(cells, heatmaps)


def _share(truths: list[bool] | Array) -> str:
    return f"{np.mean(truths):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--cells", type=int, default=60, help="for the three slow methods")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    analyser = Analyser(Bundle.open(STARTER), threads=1)
    models = analyser, Heatmaps(analyser)
    if arguments.what == "speed":
        speed(arguments.data, *models)
    else:
        quality(arguments.data, *models, arguments.cells)


if __name__ == "__main__":
    main()
