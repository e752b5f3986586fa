"""Makes scenes that no microscope saw, out of real cells, to teach what the real ones lack."""

from dataclasses import replace

import cv2
import numpy as np

from diagnosis.training.data.scenes import COMPOSED, DRAWN, SEEDED, UNBOXED, Scene, make_scene
from diagnosis.training.labels.fields import LabelledCell
from diagnosis.training.sampling.augment import STAINED
from diagnosis.training.synthesis.debris import draw_debris
from diagnosis.training.synthesis.rings import draw_ring
from diagnosis.training.synthesis.sprites import Donor, lay, turn
from diagnosis.vision.analysis import ARTEFACT, INFECTED, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, cut_square, sizes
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


def seed_scene(rng: np.random.Generator, scene: Scene, parasites: list[Pixels]) -> Scene:
    """A real field with rings, drawn or from the phone set, put into some of its healthy cells."""
    pixels, labels = scene.pixels.copy(), scene.labels.copy()
    height, width = pixels.shape[:2]
    for index in scene.where(UNINFECTED):
        box = scene.boxes[index]
        whole = box[:2].min() > 1 and box[2] < width - 1 and box[3] < height - 1
        if whole and rng.random() < 0.25:
            places = _places_in(rng, box)
            # A box's corner may be bare, and a dot beside a cell is a platelet.
            under = [cut_square(scene.pixels[..., 1], x, y, 7, 7, WHITE) for x, y in places]
            if np.max(under) < 0.93 * WHITE:
                _infect(rng, pixels, places, parasites)
                labels[index] = INFECTED
    return replace(scene, kind=SEEDED, pixels=pixels, labels=labels)


def seed_photo(rng: np.random.Generator, photo: Scene, parasites: list[Pixels]) -> Scene:
    """The same for a phone photo, whose cells have no boxes and whose parasites are never faint."""
    pixels, labels = photo.pixels.copy(), photo.labels.copy()
    for index in photo.where(UNBOXED):
        x, y = centres(photo.boxes)[index]
        middle = cut_square(photo.pixels[..., 1], x, y, CELL * 0.6, CELL // 2, WHITE)
        if (middle < STAINED).mean() > 0.9 and rng.random() < 0.2:
            parasite = turn(rng, parasites[rng.integers(len(parasites))], rng.uniform(0.9, 1.1))
            lay(pixels, parasite, *((x, y) + rng.uniform(-0.25, 0.25, 2) * CELL))
            labels[index] = INFECTED
    return replace(photo, pixels=pixels, labels=labels)


def drawn_scene(rng: np.random.Generator) -> Scene:
    """A field of the demo's kind."""
    size = int(rng.integers(30, 64))
    field = draw_field(int(rng.integers(10**6, 10**9)), red_cells=70, infected=18, cell_size=size)
    cells = tuple(LabelledCell(cell.box, cell.label) for cell in field.cells)
    return make_scene(DRAWN, Picture.of(field.pixels), cells, size)


def _places_in(rng: np.random.Generator, box: Array) -> Array:
    """In a heavy infection a cell often holds several rings, and some lie against its edge."""
    count = rng.choice((1, 2, 3), p=(0.75, 0.17, 0.08))
    angles = rng.uniform(0, 2 * np.pi) + np.arange(count) * 2 * np.pi / count
    reach = rng.uniform(0.18 * (count > 1), 0.3, (count, 1)) * (box[2:] - box[:2])
    return np.asarray(centres(box[None]) + reach * np.stack([np.cos(angles), np.sin(angles)], 1))


def _infect(
    rng: np.random.Generator, pixels: Pixels, places: Array, parasites: list[Pixels]
) -> None:
    drawn = rng.random() < 0.45
    for x, y in places:
        if drawn:
            sprite = turn(rng, draw_ring(rng))
        else:
            parasite = parasites[rng.integers(len(parasites))]
            sprite = turn(rng, parasite, rng.uniform(0.75, 1.1), rng.uniform(0.5, 1.1))
        lay(pixels, sprite, x, y)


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
