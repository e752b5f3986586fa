"""The films that the simulated stage moves over, and what the models find in them at rest."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness.stage import Point, view
from diagnosis.vision import images
from diagnosis.vision.analysis import INFECTED, THICK, UNINFECTED, WHITE_CELL
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.pipeline import Analyser

SIZE = WIDTH, HEIGHT = 1920, 1080
PARASITES = ("parasite", "ring", "trophozoite", "schizont", "gametocyte")
# A suspect this near to a labelled parasite has found it.
REACH = 30
MARGIN = 120


@dataclass
class Film:
    kind: str
    pixels: np.ndarray
    # The centres of the cells that parasites are counted against, as the models see them at rest.
    cells: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    # The labelled parasites, and how many of them the models find in the original photos.
    parasites: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    found_in_stills: int = 0

    def stops(self, overlap: float, most: int) -> list[Point]:
        """Go along each row and back along the next."""
        height, width = self.pixels.shape[:2]
        across = np.arange(0, width - WIDTH + 1, WIDTH * (1 - overlap))[: max(most // 2, 1)]
        down = np.arange(0, height - HEIGHT + 1, HEIGHT * (1 - overlap))
        rows = (across[::-1] if row % 2 else across for row in range(len(down)))
        return [(x, y) for y, row in zip(down, rows, strict=True) for x in row][:most]


@cache
def analyser(kind: str) -> Analyser:
    return Analyser(Bundle.open(STARTER / "thick" if kind == THICK else STARTER))


def centres(boxes) -> np.ndarray:
    return np.reshape(np.array(boxes, float), (-1, 2, 2)).mean(1)


def count_found(parasites: np.ndarray, suspects: np.ndarray) -> int:
    distances = np.linalg.norm(parasites[:, None] - suspects[None], axis=2)
    return int((distances < REACH).any(1).sum())


def enlarged(path: Path, zoom: float) -> Film:
    """One large picture of a thin film, with nothing counted."""
    pixels = images.decode(path.read_bytes()).pixels
    return Film("thin", cv2.resize(pixels, None, None, zoom, zoom, cv2.INTER_CUBIC))


def seamless(path: Path, zoom: float) -> Film:
    """Three frames by three of it. Their cells are counted in windows that have a margin."""
    film, found = Film("thin", enlarged(path, zoom).pixels[: 3 * HEIGHT, : 3 * WIDTH].copy()), []
    for corner in film.stops(0, 99):
        size = (WIDTH + 2 * MARGIN, HEIGHT + 2 * MARGIN)
        window = view(film.pixels, np.subtract(corner, MARGIN), size)
        cells = _analyse("thin", images.encode(window))[0] - MARGIN
        found.append(cells[((cells >= 0) & (cells < SIZE)).all(1)] + corner)
    film.cells = np.concatenate(found)
    return film


def mosaic(coco: Path, kind: str, count: int, columns: int = 4) -> Film:
    """Real photos side by side, each shrunk to fit a frame of video."""
    labels = json.loads(coco.read_text())
    wanted = {each["id"] for each in labels["categories"] if each["name"] in PARASITES}
    boxes = {image["id"]: [] for image in labels["images"]}
    for each in labels["annotations"]:
        if each["category_id"] in wanted:
            x, y, width, height = each["bbox"]
            boxes[each["image_id"]].append((x, y, x + width, y + height))
    chosen = sorted(labels["images"], key=lambda image: not boxes[image["id"]])[:count]
    rows = len(chosen) // columns
    pixels = np.zeros((rows * HEIGHT, columns * WIDTH, 3), np.uint8)
    cells, parasites, found = [], [], 0
    for place, image in enumerate(chosen[: rows * columns]):
        data = (coco.parent / "images" / Path(image["file_name"]).name).read_bytes()
        photo = images.decode(data).pixels
        fit = min(WIDTH / photo.shape[1], HEIGHT / photo.shape[0])
        photo = cv2.resize(photo, None, None, fit, fit, cv2.INTER_AREA)
        height, width = photo.shape[:2]
        scale = width / image["width"]
        x = place % columns * WIDTH + (WIDTH - width) // 2
        y = place // columns * HEIGHT + (HEIGHT - height) // 2
        pixels[y : y + height, x : x + width] = photo
        reference, suspects = (each * scale + (x, y) for each in _analyse(kind, data))
        cells.append(reference)
        parasites.append(centres(boxes[image["id"]]) * scale + (x, y))
        found += count_found(parasites[-1], suspects)
    return Film(kind, pixels, np.concatenate(cells), np.concatenate(parasites), found)


def _analyse(kind: str, data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Give the centres of the reference cells, and of the suspects."""
    cells = analyser(kind).analyse_file(data).cells
    reference = (WHITE_CELL,) if kind == THICK else (INFECTED, UNINFECTED)
    return (
        centres([cell.box for cell in cells if cell.label in reference]),
        centres([cell.box for cell in cells if cell.label == INFECTED]),
    )
