"""Draws the thin rings of P. falciparum, as a sharp microscope shows them.

The only real ones at hand come from phone photos, in which little but the chromatin is left.
"""

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE

SIDE = 32
# From a sixth to a third of the cell's width.
RADII = (CELL / 12, CELL / 6)
# The least and the most optical density in red, green and blue: from blue to violet, red to purple.
CYTOPLASM = ((0.5, 0.6, 0.0), (1.1, 1.0, 0.4))
CHROMATIN = ((0.25, 1.0, 0.25), (0.9, 1.0, 0.6))
Y, X = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2


def draw_ring(rng: np.random.Generator) -> Pixels:
    radius, flattening = rng.uniform(*RADII), rng.uniform(0.65, 1)
    # 1 on the ring, which may be oval.
    distance, angle = np.hypot(X, Y / flattening) / radius, np.arctan2(Y / flattening, X)
    # Cytoplasm gathers on one side, and may thin to nothing on the other.
    bulk = (1 + rng.uniform(0.1, 1.2) * np.cos(angle - rng.normal(np.pi, 1))).clip(0)
    width = rng.uniform(0.5, 1.1) * (0.6 + 0.4 * bulk)
    cytoplasm = np.exp(-(((distance - 1) * radius / width) ** 2) / 2) * np.sqrt(bulk)
    vacuole = (distance < 0.8) * rng.uniform(0, 0.15)
    # Two dots of chromatin are common in this species.
    places = rng.normal(0, 0.3) + np.array([0, rng.uniform(0.7, 2.5)])[: rng.choice((1, 1, 2))]
    dots = [_dot(rng, radius * np.cos(a), radius * flattening * np.sin(a)) for a in places]
    density = (
        cytoplasm[..., None] * rng.uniform(*CYTOPLASM) * rng.uniform(0.2, 0.7)
        + np.max(dots, axis=0)[..., None] * rng.uniform(*CHROMATIN) * rng.uniform(0.55, 1.5)
        - vacuole[..., None] * np.array([0.5, 1, 0.6])
    )
    density = cv2.GaussianBlur(density, (0, 0), rng.uniform(0.4, 1))
    return np.asarray((WHITE * np.exp(-density)).clip(0, 255).round(), np.uint8)


def _dot(rng: np.random.Generator, x: float, y: float) -> Array:
    half_width, half_height = rng.uniform(1.4, 2.6, 2)
    return np.asarray(np.exp(-(np.hypot((X - x) / half_width, (Y - y) / half_height) ** 4)))
