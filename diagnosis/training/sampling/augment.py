"""Augmentations that stand in for other stains, optics and phones."""

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE, apply_gain

STAINED = 0.8 * WHITE
DENSITIES = np.log(WHITE / np.arange(256).clip(4)).astype(np.float32)
GREY = np.full((3, 3), 1 / 3)
ROUND_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)


def restain(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """Change the stain's strength, hue and saturation, and keep the background near white."""
    mix = _hue_turn(rng.normal(0, 0.2), np.exp(rng.normal(-0.05, 0.3)))
    mix += rng.normal(0, 0.04, (3, 3))
    offset = WHITE * (1 - mix.sum(1)) + rng.normal(0, 3.5, 3) + rng.normal(0, 4)
    pixels = apply_gain(pixels, float(np.exp(rng.normal(0, 0.25))))
    return cv2.transform(pixels, np.column_stack([mix, offset]))


def stipple(rng: np.random.Generator, pixels: Pixels, cell_size: float) -> Pixels:
    """Now and then, sprinkle dots of stain. They are finer and paler than a ring's chromatin."""
    if rng.random() > 0.35:
        return pixels
    height, width = pixels.shape[:2]
    count = rng.poisson(height * width / cell_size**2 * np.exp(rng.uniform(-0.2, 2)))
    dots = np.zeros((height, width), np.float32)
    y, x = rng.integers(1, (height - 1, width - 1), (count, 2)).T
    darkness = rng.uniform(0.15, rng.uniform(0.4, 1.2), count)
    # On the cells alone: dots between them would give the game away.
    darkness *= pixels[y, x, 1] < STAINED
    # Each is two points at most a pixel apart, so that some are oblong.
    for dy, dx in (np.zeros((2, count), int), rng.integers(-1, 2, (2, count))):
        dots[y + dy, x + dx] += darkness / 2
    spread = rng.uniform(0.7, 1.3) * cell_size / CELL
    density = cv2.GaussianBlur(dots, (0, 0), spread) * 2 * np.pi * spread**2
    colour = np.array([rng.uniform(0.25, 0.85), 1, rng.uniform(0.25, 0.85)], np.float32)
    return np.asarray(pixels * np.exp(-density[..., None] * colour) + 0.5, np.uint8)


def recolour(rng: np.random.Generator, pixels: Pixels, cell_colour: Array) -> Pixels:
    """Most of the time, recolour the red cells and what is darker than them, each on its own.

    The stain's eosin and its azure vary apart, so no colour of one may go with one of the other.
    """
    if rng.random() > 0.65:
        return pixels
    wanted = cell_colour[1] * np.array([rng.uniform(0.15, 1.2), 1, rng.uniform(0.3, 1)])
    wanted = cell_colour + (wanted - cell_colour) * rng.uniform(0.3, 1)
    strength = np.exp(rng.normal(-0.05, 0.35)) * np.exp(rng.normal(0, 0.15, 3))
    mix = strength[:, None] * _hue_turn(rng.normal(0, 0.25), np.exp(rng.normal(0, 0.25)))
    return transfer_stain(pixels, cell_colour, wanted, mix)


def transfer_stain(
    pixels: Pixels, cell_colour: Array, wanted: Array, mix: Array | None = None
) -> Pixels:
    """Give red cells the optical density `wanted`, and multiply any further density by `mix`."""
    mix = np.eye(3) if mix is None else mix
    density = cv2.LUT(pixels, DENSITIES)
    haemoglobin = (density[..., 1] / cell_colour[1]).clip(0, 1)
    # density' = mix @ (density - haemoglobin * cell_colour) + haemoglobin * wanted
    matrix = np.column_stack([-mix, mix @ cell_colour - wanted])
    exponent = cv2.transform(np.dstack([density, haemoglobin]), matrix)
    return cv2.convertScaleAbs(cv2.exp(exponent), alpha=WHITE)


def _hue_turn(angle: float, saturation: float) -> Array:
    chroma = (np.eye(3) - GREY) * np.cos(angle) + ROUND_GREY * np.sin(angle)
    return np.asarray(GREY + chroma * saturation)


def rephotograph(rng: np.random.Generator, pixels: Pixels, blur: float = 1.0) -> Pixels:
    """Soften or sharpen, add sensor noise, and compress."""
    draw = rng.random()
    if draw < 0.3:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.2) * blur)
    elif draw < 0.45:
        amount = rng.uniform(0.3, 1.2)
        pixels = cv2.addWeighted(
            pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), 1.3), -amount, 0
        )
    if rng.random() < 0.35:
        shape = (*pixels.shape[:2], 1 if rng.random() < 0.5 else 3)
        noise = rng.standard_normal(shape, np.float32) * np.float32(rng.uniform(1, 7))
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    if (draw := rng.random()) < 0.2:
        return _compressed(pixels, int(rng.integers(45, 95)))
    if draw < 0.45:
        # A messaging app shrinks a photo first, which leaves a ring little of its colour.
        height, width = pixels.shape[:2]
        scale = min(rng.uniform(0.6, 0.95) / min(blur, 1), 1)
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.resize(_compressed(small, int(rng.integers(45, 82))), (width, height))
    return pixels


def _compressed(pixels: Pixels, quality: int) -> Pixels:
    data = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def beyond_rim(rng: np.random.Generator, side: int, distance: float) -> Array:
    """The part of a square that lies past a straight rim, `distance` pixels from its centre."""
    angle = rng.uniform(0, 2 * np.pi)
    y, x = np.ogrid[:side, :side]
    return np.asarray((x - side / 2) * np.cos(angle) + (y - side / 2) * np.sin(angle) > distance)


def clutter(rng: np.random.Generator, side: int) -> Pixels:
    """No smear at all: print, shapes or blotches, in which no cell is to be found."""
    knots = int(np.exp(rng.uniform(np.log(2), np.log(side))))
    depth = rng.uniform(0, 70)
    coarse = rng.normal(0, depth, (knots, knots, 1)) + rng.normal(0, depth / 3, (knots, knots, 3))
    smooth = cv2.resize(coarse.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    pixels = (smooth + WHITE - depth * 1.3).clip(0, 255).astype(np.uint8)
    colour = rng.integers(0, 200, 3).tolist()
    if (draw := rng.random()) < 0.35:
        size = rng.uniform(0.3, 1.8)
        for y in range(0, side + 20, int(size * 30) + 3):
            text = "".join(rng.choice(list("abcdegopqsOQ0689 "), 24))
            cv2.putText(
                pixels, text, (-5, y), int(rng.integers(4)), size, colour, 1 + int(size * 1.5)
            )
    elif draw < 0.65:
        for _ in range(rng.integers(3, 25)):
            corners = rng.integers(0, side, 2) + rng.integers(-40, 40, (rng.integers(3, 5), 2))
            cv2.fillPoly(pixels, [corners.astype(np.int32)], rng.integers(0, 240, 3).tolist())
    return pixels
