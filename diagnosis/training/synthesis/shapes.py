"""Soft masks, textures and stain colours from which parasites and white cells are drawn."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

SIDE = 2 * CELL
# Pixels from the canvas's centre.
Y, X = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2).astype(np.float32)


@dataclass(frozen=True)
class Palette:
    """Optical densities in red, green and blue."""

    cytoplasm: Array
    chromatin: Array
    pigment: Array

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Palette":
        """Cytoplasm runs from blue to mauve, chromatin from red to violet, and pigment from
        yellow-brown to black."""
        blue = rng.random()
        cytoplasm = np.array([0.45 + 0.7 * blue, 1, 0.3]) + rng.uniform(-0.15, 0.2, 3)
        chromatin = np.array([0.25 + 0.4 * blue, 1, 0.4]) + rng.uniform(-0.15, 0.2, 3)
        black = rng.random()
        pigment = np.array([0.3 + 0.6 * black, 0.55 + 0.35 * black, 1.2])
        return cls(cytoplasm, chromatin, pigment)


def noise(rng: np.random.Generator, grain: float) -> Array:
    """Smooth noise of unit spread, whose blotches are about `grain` pixels wide."""
    knots = max(round(SIDE / grain), 2)
    coarse = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def blob(
    rng: np.random.Generator, radius: float, at: Array | None = None, roughness: float = 0.1
) -> Array:
    """The mask of an uneven oval."""
    x, y = (X, Y) if at is None else (X - float(at[0]), Y - float(at[1]))
    stretch, shear = rng.uniform(0.85, 1.18), rng.uniform(-0.2, 0.2)
    distance = np.hypot(x * stretch + y * shear, y / stretch)
    outline = radius * (1 + roughness * noise(rng, max(radius, 3)))
    return np.asarray((outline - distance) / 1.5 + 0.5).clip(0, 1)


def heading(rng: np.random.Generator, length: float) -> Array:
    """A step of this length in a random direction."""
    angle = rng.uniform(0, 2 * np.pi)
    return length * np.array([np.cos(angle), np.sin(angle)])


def grains(rng: np.random.Generator, where: Array, count: int, radius: float) -> Array:
    """Dots and short rods, scattered with the weights in `where`. Each peaks at about 1."""
    weights = where.ravel().astype(float).clip(1e-9)
    y, x = np.divmod(rng.choice(where.size, count, p=weights / weights.sum()), SIDE)
    marks = np.zeros((SIDE + 2, SIDE + 2), np.float32)
    depth = rng.uniform(0.25, 0.6, count)
    for dy, dx in (np.ones((2, count), int), rng.integers(0, 3, (2, count))):
        marks[y + dy, x + dx] += depth
    return np.asarray(cv2.GaussianBlur(marks[1:-1, 1:-1], (0, 0), radius) * 2 * np.pi * radius**2)


def tinted(amount: Array, colour: Array) -> Array:
    return np.asarray(amount.clip(0)[..., None] * colour, np.float32)


def as_sprite(rng: np.random.Generator, density: Array) -> Pixels:
    """Optical densities as a microscope of random sharpness shows them."""
    light = cv2.GaussianBlur(np.exp(-density), (0, 0), rng.uniform(0.4, 1.2))
    return np.asarray((WHITE * light + 0.5).clip(0, 255), np.uint8)


def bend(rng: np.random.Generator, sprite: Pixels, length: float, width: float) -> Pixels:
    """Stretch a round sprite to this length and width, in pixels, and curve it."""
    x, y = curved_axes(rng, length)
    height, breadth = sprite.shape[:2]
    columns, rows = (x / length + 0.5) * breadth, (y / width + 0.5) * height
    return cv2.remap(sprite, columns, rows, cv2.INTER_LINEAR, borderValue=(WHITE,) * 3)


def curved_axes(rng: np.random.Generator, length: float) -> tuple[Array, Array]:
    """Each pixel's distance along and across an arc through the canvas's middle."""
    radius = length / rng.uniform(0.15, 2.0)
    below = radius - Y - length**2 / (16 * radius)
    along, across = np.arctan2(X, below) * radius, radius - np.hypot(X, below)
    return along.astype(np.float32), across.astype(np.float32)
