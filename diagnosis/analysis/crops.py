"""Pictures of cells. The worker cuts the likely ones once, into one tiled image for each field."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diagnosis import storage
from diagnosis.models import Field
from diagnosis.vision import images
from diagnosis.vision.analysis import INFECTED, UNINFECTED, Cell
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.boxes import resize
from diagnosis.vision.images import Picture

SIDE = 192
CONTEXT = 1.5
COLUMNS = 8
# Phones refuse much larger images. The bench cuts any further cells from the photo itself.
MAX_TILES = 400
# So that even a clean slide has cells to look at.
RUNNERS_UP = 2
PREVIEW_SIDE = 800


def choose(cells: Sequence[Cell], doubt_threshold: float) -> list[int]:
    """The indices of the suspects, the doubtful cells and the runners-up, most likely first."""
    ranked = sorted(range(len(cells)), key=lambda index: -cells[index].p_infected)
    likely = [
        i for i in ranked if cells[i].label == INFECTED or cells[i].p_infected >= doubt_threshold
    ]
    rest = [
        i for i in ranked if cells[i].label == UNINFECTED and cells[i].p_infected < doubt_threshold
    ]
    return (likely + rest[:RUNNERS_UP])[:MAX_TILES]


def tile(picture: Picture, boxes: Sequence[Sequence[int]]) -> bytes:
    rows = -(-len(boxes) // COLUMNS)
    pixels = np.zeros((rows * SIDE, min(len(boxes), COLUMNS) * SIDE, 3), np.uint8)
    for place, box in enumerate(boxes):
        pixels[_window(place)] = picture.crop(box, SIDE, CONTEXT)
    return images.encode(pixels)


def preview(picture: Picture) -> bytes:
    scale = min(PREVIEW_SIDE / max(picture.pixels.shape), 1)
    height, width = (max(round(side * scale), 1) for side in picture.pixels.shape[:2])
    return images.encode(resize(picture.pixels, width, height))


def open_picture(field: Field) -> Picture:
    decoded = images.decode(storage.read(field.image.name))
    return replace(decoded, width=field.width, height=field.height)


def cut(field: Field, box: Sequence[int]) -> Pixels:
    """One cell: from the tiles where it is among them, which spares decoding the photo."""
    if hasattr(field, "analysis"):
        analysis = field.analysis
        for place, index in enumerate(analysis.tiled):
            if analysis.model_cells[index].box == tuple(box):
                return images.decode(storage.read(analysis.tiles.name)).pixels[_window(place)]
    return open_picture(field).crop(box, SIDE, CONTEXT)


def _window(place: int) -> tuple[slice, slice]:
    row, column = divmod(place, COLUMNS)
    return slice(row * SIDE, (row + 1) * SIDE), slice(column * SIDE, (column + 1) * SIDE)
