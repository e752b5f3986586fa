"""Composes whole fields out of single cells, for sets that have no labelled fields."""

import cv2
import numpy as np

from diagnosis.training.data.scenes import COMPOSED, DRAWN, Scene, make_scene
from diagnosis.training.labels.fields import LabelledCell
from diagnosis.training.synthesis.debris import draw_debris
from diagnosis.training.synthesis.sprites import Donor, lay, turn
from diagnosis.vision.analysis import ARTEFACT, INFECTED, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, sizes
from diagnosis.vision.crops import CELL
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.synthetic import draw_field

SIDE = 640


def compose_scene(
    rng: np.random.Generator, donor: Donor, white_cells: list[Pixels], platelets: list[Pixels]
) -> Scene:
    """One patient's cells, scattered among white cells, platelets and debris."""
    ground = np.full((SIDE, SIDE, 3), WHITE, np.uint8)
    # Infected cells are often each other's neighbours, so that a crop's centre decides its label.
    infected_share = min(len(donor.infected) / 60, 1) * rng.uniform(0.15, 0.55)
    spacing, cover = rng.uniform(0.62, 1.0), rng.uniform(0.4, 1)
    wanted = [WHITE_CELL] * rng.integers(3) * bool(white_cells)
    wanted += [ARTEFACT] * rng.integers(12) * bool(platelets)
    wanted += [
        INFECTED if draw < infected_share else UNINFECTED
        for draw in rng.random(rng.integers(50, 200))
    ]
    supplies = {
        WHITE_CELL: (white_cells, (0.55, 1.1), (0.8, 1.3)),
        ARTEFACT: (platelets, (0.7, 1.5), (0.5, 1.3)),
        INFECTED: (donor.infected, (0.92, 1.08), (0.9, 1.1)),
        UNINFECTED: (donor.uninfected, (0.88, 1.12), (0.85, 1.2)),
    }
    boxes = np.empty((0, 4))
    labels: list[str] = []
    for label in wanted:
        sprites, scale, strength = supplies[label]
        sprite = sprites[rng.integers(len(sprites))]
        sprite = turn(rng, sprite, rng.uniform(*scale), rng.uniform(*strength))
        # Platelets lie against red cells, and now and then on their edge.
        reach = np.where(np.array(labels) == ARTEFACT, 0.85, spacing)
        # Where an infected cell overlaps another, nobody could say whose the parasite is.
        reach = np.maximum(reach, 0.93 * ((np.array(labels) == INFECTED) | (label == INFECTED)))
        place = _free_place(rng, boxes, reach, sum(sprite.shape[:2]) / 2)
        if place is not None:
            boxes = np.vstack([boxes, lay(ground, sprite, place[0], place[1], cover)])
            labels.append(label)
    for place in rng.uniform(0, SIDE, (rng.integers(3, 22), 2)):
        lay(ground, draw_debris(rng), *place)
        if (np.hypot(*(centres(boxes) - place).T) > 0.75 * CELL).all():
            boxes = np.vstack([boxes, [*(place - CELL / 3), *(place + CELL / 3)]])
            labels.append(ARTEFACT)
    stages, unboxed = np.full(len(labels), ""), np.zeros((SIDE, SIDE), np.uint8)
    return Scene(COMPOSED, _texture(rng, ground), boxes, np.array(labels, "U12"), stages, unboxed)


def drawn_scene(rng: np.random.Generator) -> Scene:
    """A field of the demo's kind."""
    size = int(rng.integers(30, 64))
    field = draw_field(int(rng.integers(10**6, 10**9)), red_cells=70, infected=18, cell_size=size)
    cells = tuple(LabelledCell(cell.box, cell.label) for cell in field.cells)
    return make_scene(DRAWN, Picture.of(field.pixels), cells, size)


def _free_place(rng: np.random.Generator, boxes: Array, reach: Array, size: float) -> Array | None:
    places = rng.uniform(size / 2, SIDE - size / 2, (24, 2))
    distance = np.linalg.norm(places[:, None] - centres(boxes)[None], axis=2)
    free = (distance > reach * (sizes(boxes) + size) / 2).all(1)
    return np.asarray(places[free.argmax()]) if free.any() else None


def _texture(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """The uneven tint and faint mottle that flattening leaves in a real background."""
    light = np.ones(pixels.shape, np.float32)
    for knots, depth in ((4, 0.025), (40, 0.008), (220, 0.008)):
        coarse = rng.normal(0, depth, (knots, knots, 1)) + rng.normal(
            0, depth / 2, (knots, knots, 3)
        )
        light += cv2.resize(coarse.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return np.asarray((pixels * light).clip(0, 255), np.uint8)
