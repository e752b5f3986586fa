"""Cells, parasites and platelets lifted out of real images, to be laid into other scenes.

A sprite is a raster on a WHITE ground. Light passes through stained things in turn, so laying
one down is a multiplication, and needs no mask.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.training.data.scenes import Scene
from diagnosis.training.data.single_cells import SingleCell
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import cut_square, resize
from diagnosis.vision.crops import CELL, cutout_mask, flatten_cutout, guess_background
from diagnosis.vision.lighting import WHITE

# Ragged outlines come from the tool that cut the cells out, and are not seen in fields.
LEAST_SOLIDITY = 0.9
# How much darker than its cell, in green optical density, a parasite is once it is blurred.
# The blur takes away a mere dot of stain, which healthy cells have too.
LEAST_PARASITE_DENSITY = 0.35


@dataclass(frozen=True)
class Donor:
    """One patient's cells, which share a stain."""

    infected: list[Pixels]
    uninfected: list[Pixels]
    parasites: list[Pixels]


def make_donor(cells: list[SingleCell]) -> Donor:
    images = [(cell, cell.pixels()) for cell in cells]
    masked = [(cell, pixels, cutout_mask(pixels)) for cell, pixels in images]
    whole = [(c, p, m) for c, p, m in masked if m is not None and _solidity(m) > LEAST_SOLIDITY]
    donor = Donor([], [], [])
    plain = [(pixels, mask) for cell, pixels, mask in whole if not cell.infected][:60]
    if len(plain) < 10:
        return donor
    background, density = guess_background(plain)
    scale = CELL / np.median([cv2.boundingRect(mask)[2:] for _, mask in plain]) * 1.04
    for cell, pixels, mask in whole:
        size = round(pixels.shape[1] * scale), round(pixels.shape[0] * scale)
        sprite = resize(flatten_cutout(pixels, mask, background, density), *size)
        if not cell.infected:
            donor.uninfected.append(sprite)
        # Some cells filed as infected hold nothing at all. They are left out.
        elif (parasite := _lift_parasite(sprite, cv2.resize(mask, size))) is not None:
            donor.infected.append(sprite)
            donor.parasites.append(parasite)
    return donor


def lift_objects(scenes: list[Scene], label: str) -> list[Pixels]:
    """Every whole object with this label, faded out to an oval."""
    sprites = []
    for scene in scenes:
        height, width = scene.pixels.shape[:2]
        for x0, y0, x1, y1 in scene.boxes[scene.where(label)].round().astype(int):
            if min(x0, y0, width - x1, height - y1) < 2 or min(x1 - x0, y1 - y0) < 6:
                continue
            y, x = np.ogrid[-1 : 1 : (y1 - y0) * 1j, -1 : 1 : (x1 - x0) * 1j]
            opacity = ((1.02 - np.hypot(x, y)) / 0.12).clip(0, 1)[..., None]
            patch = scene.pixels[y0:y1, x0:x1].astype(float)
            sprites.append((WHITE + (patch - WHITE) * opacity).astype(np.uint8))
    return sprites


def turn(
    rng: np.random.Generator, sprite: Pixels, scale: float = 1.0, strength: float = 1.0
) -> Pixels:
    """The sprite at a random angle, trimmed to what is stained."""
    height, width = sprite.shape[:2]
    side = int(np.hypot(height, width) * scale) + 2
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), scale)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    turned = cv2.warpAffine(
        sprite, matrix, (side, side), flags=cv2.INTER_CUBIC, borderValue=(WHITE,) * 3
    )
    x, y, width, height = cv2.boundingRect((turned[..., 1] < WHITE - 10).astype(np.uint8))
    trimmed = turned[y : y + height, x : x + width] if width else turned
    return cv2.addWeighted(trimmed, strength, trimmed, 0, WHITE * (1 - strength))


def lay(ground: Pixels, sprite: Pixels, x: float, y: float, cover: float = 0.0) -> Array:
    """Lay a sprite centred on x, y and give its box. At `cover` 1, overlaps are no darker."""
    height, width = sprite.shape[:2]
    left, top = round(x - width / 2), round(y - height / 2)
    under = ground[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if under.size:
        part = sprite[max(-top, 0) :, max(-left, 0) :][: under.shape[0], : under.shape[1]]
        through = cv2.multiply(under, part, scale=1 / WHITE)
        darker = np.where(under < WHITE, np.minimum(under, part), through)
        under[:] = cv2.addWeighted(through, 1 - cover, darker, cover, 0)
    return np.array([left, top, left + width, top + height], float)


def _solidity(mask: Array) -> float:
    return float(mask.sum() / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask))), 1))


def _lift_parasite(sprite: Pixels, mask: Array) -> Pixels | None:
    """What is darker than the cell's own colour, centred on the darkest part."""
    inside = cv2.erode(mask, np.ones((3, 3), np.uint8), borderValue=0) > 0
    if not inside.any():
        return None
    ratio = sprite / np.median(sprite[inside], axis=0).clip(1)
    excess = -np.log(ratio[..., 1].clip(0.02)) * inside
    if cv2.GaussianBlur(excess, (0, 0), 2).max() < LEAST_PARASITE_DENSITY:
        return None
    marked = (excess > max(0.12, excess.max() * 0.2)).astype(np.uint8)
    marked = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    opacity = cv2.GaussianBlur(cv2.dilate(marked, np.ones((3, 3))).astype(np.float32), (0, 0), 1.2)
    lifted = WHITE * (1 + (ratio.clip(max=1.04) - 1) * (opacity * inside)[..., None])
    y, x = np.unravel_index(excess.argmax(), excess.shape)
    return cut_square(lifted.clip(0, 255).astype(np.uint8), float(x), float(y), 32, 32, WHITE)
