"""Puts parasites and their look-alikes into real fields, so that no lab's look tells the class."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from diagnosis.training.data.scenes import SEEDED, Scene
from diagnosis.training.sampling.augment import STAINED, transfer_stain
from diagnosis.training.synthesis.debris import draw_debris, draw_rod, draw_water_mark
from diagnosis.training.synthesis.edge_rings import face, find_edge
from diagnosis.training.synthesis.late_stages import (
    draw_crescent,
    draw_late_stage,
    draw_small_trophozoite,
    draw_white_cell,
)
from diagnosis.training.synthesis.rings import draw_ring
from diagnosis.training.synthesis.shapes import bend, heading
from diagnosis.training.synthesis.sprites import Specimen, Supplies, lay, lift_oval, oval, turn
from diagnosis.vision.analysis import ARTEFACT, INFECTED, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, cut_square, sizes
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

# Of a field's whole, healthy cells.
ALTERED_SHARE = 0.3
MOST_ALTERED = 40
# Of the cells that get a small parasite.
EDGE_SHARE = 0.45
# A cell is replaced only if this much of what is round it is bare, so its neighbours stay whole.
LEAST_BARE_SURROUND = 0.6
# Boxes are tight, and a cell's outline must go with it.
MARGIN = 1.12


@dataclass(frozen=True)
class Host:
    """A healthy cell that is about to be altered."""

    rng: np.random.Generator
    supplies: Supplies
    sprite: Pixels
    cell_colour: Array

    def pick(self, specimens: list[Specimen]) -> tuple[Pixels, str]:
        """A real object from any lab, in this field's stain, and its stage."""
        specimen = specimens[self.rng.integers(len(specimens))]
        sprite = transfer_stain(specimen.sprite, specimen.cell_colour, self.cell_colour)
        return sprite, specimen.stage


# A sprite, its label and its stage.
Replacement = tuple[Pixels, str, str]


def seed_scene(rng: np.random.Generator, scene: Scene, supplies: Supplies) -> Scene:
    """A copy of a real field in which some healthy cells got something put in, or were replaced."""
    pixels, boxes = scene.pixels.copy(), scene.boxes.copy()
    labels, stages = scene.labels.copy(), scene.stages.copy()
    altered = np.zeros(len(boxes), bool)
    hosts = [index for index in scene.where(UNINFECTED) if _is_whole(scene, boxes[index])]
    count = min(round(len(hosts) * ALTERED_SHARE), MOST_ALTERED)
    for index in rng.permutation(hosts)[:count]:
        box = scene.boxes[index]
        middle = centres(box[None])[0]
        if (np.hypot(*(centres(boxes[altered]) - middle).T) < 1.25 * CELL).any():
            continue
        if rng.random() < 0.6 and _stands_free(scene, box):
            wide = np.concatenate(
                [middle + (corner - middle) * MARGIN for corner in box.reshape(2, 2)]
            )
            host = Host(rng, supplies, lift_oval(scene.pixels, wide), scene.cell_colour)
            sprite, labels[index], stages[index] = _replacement(host)
            _erase(rng, pixels, wide)
            boxes[index] = lay(pixels, sprite, middle[0], middle[1], cover=rng.uniform(0.6, 1))
        elif rng.random() < 0.36:
            _soil(rng, pixels, box, supplies)
        elif (_infect_edge if rng.random() < EDGE_SHARE else _infect)(rng, pixels, box, supplies):
            labels[index] = INFECTED
        else:
            continue
        altered[index] = True
    return replace(
        scene,
        kind=SEEDED,
        pixels=pixels,
        boxes=boxes,
        labels=labels,
        stages=stages,
        altered=altered,
    )


def _is_whole(scene: Scene, box: Array) -> bool:
    height, width = scene.pixels.shape[:2]
    sides = box[2:] - box[:2]
    inside = box[:2].min() > 5 and box[2] < width - 5 and box[3] < height - 5
    return bool(inside and sides.min() > 0.75 * CELL and sides.max() < 1.35 * CELL)


def _stands_free(scene: Scene, box: Array) -> bool:
    x, y = centres(box[None])[0]
    green = cut_square(scene.pixels[..., 1], x, y, sizes(box[None])[0] * 1.3, 26, WHITE)
    radii = np.hypot(*np.ogrid[-12.5:13, -12.5:13])
    return bool((green[(radii > 11) & (radii < 13)] > STAINED).mean() > LEAST_BARE_SURROUND)


def _erase(rng: np.random.Generator, pixels: Pixels, box: Array) -> None:
    x0, y0, x1, y1 = box.round().astype(int)
    patch = pixels[y0:y1, x0:x1]
    light = patch[patch[..., 1] >= np.quantile(patch[..., 1], 0.85)]
    ground = np.median(light, axis=0).clip(0.9 * WHITE) + rng.normal(0, 1.5, (*patch.shape[:2], 1))
    patch[:] = (patch + (ground - patch) * oval(*patch.shape[:2])).clip(0, 255)


def _infect(rng: np.random.Generator, pixels: Pixels, box: Array, supplies: Supplies) -> bool:
    """Put in up to three small parasites. False if the cell has no room for them."""
    count = rng.choice((1, 2, 3), p=(0.8, 0.14, 0.06))
    angles = rng.uniform(0, 2 * np.pi) + np.arange(count) * 2 * np.pi / count
    reach = rng.uniform(0.18 * (count > 1), 0.36, (count, 1)) * (box[2:] - box[:2])
    places = centres(box[None]) + reach * np.stack([np.cos(angles), np.sin(angles)], 1)
    # A box's corner may be bare, and a dot beside a cell is a platelet.
    if max(cut_square(pixels[..., 1], x, y, 5, 5, WHITE).max() for x, y in places) > 0.93 * WHITE:
        return False
    kind = rng.random()
    for x, y in places:
        if kind < 0.12 and count == 1:
            lay(pixels, turn(rng, draw_small_trophozoite(rng)), x, y, cover=rng.random())
        elif kind < 0.35 or not supplies.parasites:
            lay(pixels, turn(rng, draw_ring(rng)), x, y)
        else:
            scale, strength = rng.uniform((0.85, 0.8), (1.1, 1.2))
            lay(pixels, turn(rng, supplies.parasite(rng), scale, strength), x, y)
    return True


def _infect_edge(rng: np.random.Generator, pixels: Pixels, box: Array, supplies: Supplies) -> bool:
    """Put a ring on the cell's outline. False if no part of it that was tried stands free."""
    for angle in rng.uniform(0, 2 * np.pi, 4):
        if (edge := find_edge(pixels, box, angle)) is None:
            continue
        kind, rings = rng.random(), supplies.edge_rings
        if kind < 0.45 and rings:
            ring = face(rings[rng.integers(len(rings))], angle, rng.uniform(0.8, 1.15))
        elif kind < 0.7 and supplies.parasites:
            ring = turn(rng, supplies.parasite(rng), rng.uniform(0.75, 1), rng.uniform(0.9, 1.3))
        else:
            ring = turn(rng, draw_ring(rng), rng.uniform(0.7, 1))
        lay(pixels, ring, *(edge - rng.uniform(0, 4) * np.array([np.cos(angle), np.sin(angle)])))
        return True
    return False


def _soil(rng: np.random.Generator, pixels: Pixels, box: Array, supplies: Supplies) -> None:
    """Lay a platelet, a water mark, a rod or some dirt on a cell."""
    kind, reach, cover = rng.random(), 0.6, 0.0
    if kind < 0.42 and supplies.platelets:
        platelet = supplies.platelets[rng.integers(len(supplies.platelets))].sprite
        sprite = turn(rng, platelet, rng.uniform(0.8, 1.2), rng.uniform(0.7, 1.2))
        cover = rng.uniform(0.4, 1)
    elif kind < 0.65:
        sprite, reach = draw_water_mark(rng), 0.22
    elif kind < 0.82:
        sprite, reach = draw_rod(rng), 0.45
    else:
        sprite = draw_debris(rng)
    x, y = centres(box[None])[0] + heading(rng, CELL * reach * np.sqrt(rng.random()))
    lay(pixels, sprite, x, y, cover)


def _replacement(host: Host) -> Replacement:
    supplies = host.supplies
    # How often each is chosen. Healthy cells get every change of shape that infected ones get.
    makers: dict[Callable[[Host], Replacement], float] = {
        _real_infected_cell: 0.17 * bool(supplies.infected_cells),
        _drawn_late_stage: 0.22,
        _drawn_crescent: 0.09,
        _warped_crescent: 0.03 * bool(supplies.dark_parasites),
        _real_white_cell: 0.14 * bool(supplies.white_cells),
        _drawn_white_cell: 0.06,
        _other_healthy_cell: 0.08 * bool(supplies.healthy_cells),
        _resized_cell: 0.06,
        _sickled_cell: 0.1,
        _platelet_clump: 0.05 * bool(supplies.platelets),
    }
    weights = np.array(list(makers.values()))
    return list(makers)[host.rng.choice(len(makers), p=weights / weights.sum())](host)


def _real_infected_cell(host: Host) -> Replacement:
    sprite, stage = host.pick(host.supplies.infected_cells)
    rng = host.rng
    return turn(rng, sprite, rng.uniform(0.85, 1.25), rng.uniform(0.85, 1.2)), INFECTED, stage


def _drawn_late_stage(host: Host) -> Replacement:
    # P. vivax and P. ovale swell their cell.
    swelling = host.rng.uniform(1.1, 1.5) if host.rng.random() < 0.5 else 1.0
    sprite, stage = draw_late_stage(host.rng, turn(host.rng, host.sprite, swelling))
    return turn(host.rng, sprite), INFECTED, stage


def _drawn_crescent(host: Host) -> Replacement:
    return turn(host.rng, draw_crescent(host.rng, host.cell_colour)), INFECTED, "gametocyte"


def _warped_crescent(host: Host) -> Replacement:
    rng, (sprite, _) = host.rng, host.pick(host.supplies.dark_parasites)
    bent = bend(rng, sprite, CELL * rng.uniform(1.2, 1.8), CELL * rng.uniform(0.4, 0.6))
    return turn(rng, bent), INFECTED, "gametocyte"


def _real_white_cell(host: Host) -> Replacement:
    rng, (sprite, _) = host.rng, host.pick(host.supplies.white_cells)
    width = CELL * rng.uniform(1.05, 1.9)
    return turn(rng, sprite, width / max(sprite.shape), rng.uniform(0.65, 1.1)), WHITE_CELL, ""


def _drawn_white_cell(host: Host) -> Replacement:
    return turn(host.rng, draw_white_cell(host.rng)), WHITE_CELL, ""


def _other_healthy_cell(host: Host) -> Replacement:
    sprite, _ = host.pick(host.supplies.healthy_cells)
    return turn(host.rng, sprite, host.rng.uniform(0.85, 1.25)), UNINFECTED, ""


def _resized_cell(host: Host) -> Replacement:
    rng = host.rng
    return turn(rng, host.sprite, rng.uniform(0.7, 1.45), rng.uniform(0.6, 1.5)), UNINFECTED, ""


def _sickled_cell(host: Host) -> Replacement:
    rng, length = host.rng, host.rng.uniform(1.15, 1.9)
    bent = bend(rng, host.sprite, CELL * length, CELL * rng.uniform(0.65, 1) / length)
    return turn(rng, bent, 1, rng.uniform(0.9, 1.5)), UNINFECTED, ""


def _platelet_clump(host: Host) -> Replacement:
    rng, platelets = host.rng, host.supplies.platelets
    ground = np.full((2 * CELL, 2 * CELL, 3), WHITE, np.uint8)
    platelet, count = platelets[rng.integers(len(platelets))].sprite, rng.choice((1, 1, 2, 4, 7))
    for _ in range(count):
        x, y = CELL + heading(rng, rng.uniform(0, 6) * np.sqrt(count))
        lay(ground, turn(rng, platelet, rng.uniform(0.8, 1.7 if count == 1 else 1.2)), x, y, 0.8)
    return turn(rng, cv2.GaussianBlur(ground, (0, 0), 0.5)), ARTEFACT, ""
