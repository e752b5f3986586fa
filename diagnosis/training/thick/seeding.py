"""Lays parasites and white cells into real thick films, to make the fields that no set has.

The public sets hold a few parasites a field, nearly all of them rings. A patient in danger may
have a thousand, or only mature stages.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from diagnosis.training.data.scenes import SEEDED, Scene
from diagnosis.training.labels.fields import UNSURE
from diagnosis.training.sampling.augment import transfer_stain
from diagnosis.training.synthesis.debris import draw_debris
from diagnosis.training.synthesis.late_stages import draw_crescent, draw_late_stage
from diagnosis.training.synthesis.rings import draw_ring
from diagnosis.training.synthesis.sprites import Specimen, lay, lift_objects, oval, turn
from diagnosis.training.thick.scenes import parasite_boxes
from diagnosis.vision.analysis import ARTEFACT, INFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, contain, sizes
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

CROWDED = "crowded"
# Parasites in a crowded field, for the area of a square that is a white cell wide.
CROWDS = (0.15, 3.5)
# The least distance between the centres of two small parasites.
GAP = 13
MATURE_STAGES = ("trophozoite", "schizont", "gametocyte")


@dataclass(frozen=True)
class ThickSupplies:
    # A list for each field that has any.
    parasites: list[list[Pixels]]
    white_cells: list[Pixels]
    # From thin films, without their red cells.
    mature: list[Pixels]

    @classmethod
    def of(cls, thick: list[Scene], thin: list[Scene]) -> "ThickSupplies":
        late = [each for each in lift_objects(thin, INFECTED) if each.stage in MATURE_STAGES]
        return cls(
            [sprites for scene in thick if (sprites := _lift(scene, INFECTED, 1.1))],
            [sprite for scene in thick for sprite in _lift(scene, WHITE_CELL, 1.25)],
            [sprite for sprite in map(_lysed, late) if (sprite[..., 1] < 0.7 * WHITE).sum() > 120],
        )


def crowd_scene(
    rng: np.random.Generator, scene: Scene, supplies: ThickSupplies, count: float = 0
) -> Scene:
    """A copy of a field with a heavy infection: one slide's parasites, or those of a few."""
    fields = rng.integers(len(supplies.parasites), size=rng.choice((1, 3, 12)))
    sprites = [sprite for index in fields for sprite in supplies.parasites[index]]
    count = count or scene.pixels[..., 0].size / CELL**2 * np.exp(rng.uniform(*np.log(CROWDS)))
    shapes = [
        turn(rng, sprites[rng.integers(len(sprites))], *rng.uniform((0.85, 0.8), (1.15, 1.25)))
        for _ in range(60)
    ]
    laid = [(shapes[index], INFECTED) for index in rng.integers(len(shapes), size=int(count))]
    return _with(rng, scene, laid, CROWDED, GAP)


def seed_thick_scene(rng: np.random.Generator, scene: Scene, supplies: ThickSupplies) -> Scene:
    """A copy of a field with mature parasites, rings, white cells and dirt from elsewhere."""
    laid = [
        (_softened(rng, _parasite(rng, supplies)), INFECTED) for _ in range(rng.integers(6, 24))
    ]
    for _ in range(int(np.exp(rng.uniform(0, 3.7))) if supplies.white_cells else 0):
        sprite = supplies.white_cells[rng.integers(len(supplies.white_cells))]
        laid.append((turn(rng, sprite, *rng.uniform((0.85, 0.7), (1.2, 1.1))), WHITE_CELL))
    laid += [
        (_softened(rng, turn(rng, draw_debris(rng))), ARTEFACT) for _ in range(rng.integers(12))
    ]
    return _with(rng, scene, [laid[index] for index in rng.permutation(len(laid))], SEEDED, CELL)


def _parasite(rng: np.random.Generator, supplies: ThickSupplies) -> Pixels:
    # With no red cell to spread them, parasites shrink.
    kind, (scale, strength) = rng.random(), rng.uniform((0.55, 0.9), (0.95, 1.4))
    if kind < 0.35 and supplies.mature:
        return turn(rng, supplies.mature[rng.integers(len(supplies.mature))], scale, strength)
    if kind < 0.55:
        sprite, _ = draw_late_stage(rng, np.full((CELL, CELL, 3), WHITE, np.uint8))
        return turn(rng, sprite, scale * 1.1, strength)
    if kind < 0.7:
        return turn(rng, draw_crescent(rng, np.zeros(3)), scale, strength)
    if kind < 0.8 or not supplies.parasites:
        return turn(rng, draw_ring(rng), scale * 1.3, strength)
    sprites = supplies.parasites[rng.integers(len(supplies.parasites))]
    return turn(rng, sprites[rng.integers(len(sprites))])


def _softened(rng: np.random.Generator, sprite: Pixels) -> Pixels:
    """Thin films and drawings are sharper than a thick film, which must not give them away."""
    padded = cv2.copyMakeBorder(sprite, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=(WHITE,) * 3)
    return cv2.GaussianBlur(padded, (0, 0), rng.uniform(0.4, 1.4))


def _with(
    rng: np.random.Generator, scene: Scene, laid: list[tuple[Pixels, str]], kind: str, gap: int
) -> Scene:
    """Lay each sprite where it is lit, at least `gap` from any other object."""
    pixels = scene.pixels.copy()
    taken = cv2.erode(cv2.inRange(pixels, (WHITE,) * 3, (WHITE,) * 3), np.ones((9, 9), np.uint8))
    known = scene.boxes[scene.where(INFECTED, WHITE_CELL, UNSURE)]
    for middle, size in zip(centres(known).astype(int).tolist(), sizes(known), strict=True):
        cv2.circle(taken, middle, int(max(gap, 0.6 * size)), 1, cv2.FILLED)
    boxes, labels = [], []
    for sprite, label in laid:
        places = rng.integers(8, np.array(taken.shape[::-1]) - 8, (4, 2))
        for x, y in places[taken[places[:, 1], places[:, 0]] == 0][:1].tolist():
            box = lay(pixels, sprite, x, y, cover=0.4)
            # A white cell's sprite has a margin, and its box is on the nucleus.
            boxes.append(
                box + np.array([1, 1, -1, -1]) * 0.08 * len(sprite) * (label == WHITE_CELL)
            )
            labels.append(label)
            cv2.circle(taken, (x, y), max(gap, len(sprite) - GAP), 1, cv2.FILLED)
    new, names = np.reshape(boxes, (-1, 4)), np.array(labels, "U12")
    new[names != WHITE_CELL] = parasite_boxes(new[names != WHITE_CELL])
    kept = (scene.labels != ARTEFACT) | ~contain(new, centres(scene.boxes)).any(0)
    names = np.concatenate([scene.labels[kept], names])
    return replace(
        scene,
        kind=kind,
        pixels=pixels,
        boxes=np.vstack([scene.boxes[kept], new]),
        labels=names,
        stages=np.full(len(names), "", "U12"),
        altered=np.arange(len(names)) >= kept.sum(),
    )


def _lift(scene: Scene, label: str, margin: float) -> list[Pixels]:
    """A field's whole objects with this label, each divided by what lies round it."""
    sprites, boxes = [], scene.boxes[scene.where(label)]
    for (x, y), reach in zip(centres(boxes), sizes(boxes) * margin / 2, strict=True):
        x0, y0, x1, y1 = (round(value) for value in (x - reach, y - reach, x + reach, y + reach))
        patch = scene.pixels[max(y0, 0) : y1, max(x0, 0) : x1]
        if patch.shape[:2] == (y1 - y0, x1 - x0) and len(patch) > 8:
            sprites.append(_over_ground(patch))
    return [sprite for sprite in sprites if sprite[..., 1].min() < 0.75 * WHITE]


def _over_ground(patch: Pixels) -> Pixels:
    opacity: Array = oval(*patch.shape[:2])
    ratio = (patch / np.median(patch[opacity[..., 0] < 1], axis=0).clip(1)).clip(max=1.02)
    return np.asarray(WHITE * (1 + (ratio - 1) * opacity), np.uint8)


def _lysed(specimen: Specimen) -> Pixels:
    return transfer_stain(specimen.sprite, specimen.cell_colour, 0.1 * specimen.cell_colour)
