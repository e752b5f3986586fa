"""Removes the lamp, the eyepiece and the strength of the stain from a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import resize

# The background's level once flattened. It leaves room for what is brighter.
WHITE = 232
# A typical red cell's optical density in green, once flattened.
CELL_DENSITY = 0.5
THUMBNAIL = 320
GRID = 8

Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class Lighting:
    window: Window
    # The lit disc's outline, or None when the whole frame is lit.
    outline: Array | None
    # Quadratic surface of the background's colour over the window, a column for each channel.
    surface: Array
    # The cells' optical density in green, as photographed.
    density: float
    # How much of the window is lit.
    lit_share: float

    @property
    def gain(self) -> float:
        return stain_gain(self.density)

    @property
    def background(self) -> Array:
        """The background's colour at the centre."""
        return np.asarray(self.surface[0])


def measure_lighting(pixels: Pixels) -> Lighting:
    height, width = pixels.shape[:2]
    outline = _find_disc(pixels)
    window = (0, 0, width, height)
    if outline is not None:
        x0, y0 = np.floor(outline.min(0)).clip(0).astype(int).tolist()
        x1, y1 = np.minimum(np.ceil(outline.max(0)), (width, height)).astype(int).tolist()
        window = (x0, y0, x1, y1)
    # Single pixels, not averages: small cells must not blur into the background.
    side = GRID * 20
    region = pixels[window[1] : window[3], window[0] : window[2]]
    sample = cv2.resize(region, (side, side), interpolation=cv2.INTER_NEAREST)
    lit = _lit_mask(outline, window, side, side) > 0
    surface = _fit_background(sample, lit)
    green = sample[..., 1] / _paint(surface, (-1, -1, 1, 1), side)[..., 1]
    return Lighting(window, outline, surface, _cell_density(green[lit]), float(lit.mean()))


def flatten(
    pixels: Pixels, lighting: Lighting, scale: float, window: Window | None = None
) -> Pixels:
    """The window, rescaled, with an even background and cells of a standard density."""
    x0, y0, x1, y1 = window = window or lighting.window
    width, height = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
    region = resize(pixels[y0:y1, x0:x1], width, height)
    corner, far = np.reshape(lighting.window, (2, 2))
    span = (np.reshape(window, (2, 2)) - corner) / (far - corner) * 2 - 1
    coarse = _paint(lighting.surface, tuple(span.ravel()), 32).round().astype(np.uint8)
    ratio = cv2.divide(region, cv2.resize(coarse, (width, height)), scale=WHITE)
    flat = apply_gain(ratio, lighting.gain)
    if lighting.outline is None:
        return flat
    lit = _lit_mask(lighting.outline, window, width, height)
    return cv2.copyTo(flat, lit, np.full_like(flat, WHITE))


def stain_gain(density: float) -> float:
    return float(np.clip(CELL_DENSITY / max(density, 1e-3), 0.4, 4.0))


def apply_gain(ratio: Pixels, gain: float) -> Pixels:
    """Multiply optical density by `gain`, in a raster whose background is at WHITE."""
    table = WHITE * (np.arange(256) / WHITE) ** gain
    return cv2.LUT(ratio, table.round().clip(0, 255).astype(np.uint8))


def _find_disc(pixels: Pixels) -> Array | None:
    step = max(max(pixels.shape[:2]) // THUMBNAIL, 1)
    sample = pixels[step // 2 :: step, step // 2 :: step]
    if min(sample.shape[:2]) < GRID:
        return None
    light = cv2.medianBlur(np.maximum.reduce([sample[..., k] for k in range(3)]), 3)
    bright = float(np.percentile(light, 99))
    # Deeply stained cells are as dark as the surround, but they are not as wide.
    wide = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    lit = cv2.morphologyEx((light > bright / 4).astype(np.uint8), cv2.MORPH_CLOSE, wide)
    count, parts, stats, _ = cv2.connectedComponentsWithStats(lit)
    if count < 2:
        return None
    largest = parts == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    hull = _hull(largest)
    if cv2.contourArea(hull) > 0.97 * (light.shape[0] - 1) * (light.shape[1] - 1):
        return None
    well_lit = largest & (light > 0.45 * bright)
    if well_lit.sum() < GRID * GRID:
        return None
    outline = _hull(well_lit).astype(float)
    # Pull the rim in, past its coloured fringe.
    spokes = outline - outline.mean(0)
    outline -= spokes / np.hypot(*spokes.T)[:, None].clip(1) * 0.75
    return np.asarray((outline + 0.5) * step) if np.ptp(outline, axis=0).min() > GRID else None


def _hull(mask: Array) -> Array:
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return cv2.convexHull(np.vstack(contours))[:, 0]


def _lit_mask(outline: Array | None, window: Window, width: int, height: int) -> Array:
    if outline is None:
        return np.full((height, width), 255, np.uint8)
    x0, y0, x1, y1 = window
    points = (outline - (x0, y0)) * (width / (x1 - x0), height / (y1 - y0))
    mask = np.zeros((height, width), np.uint8)
    return cv2.fillConvexPoly(mask, points.round().astype(np.int32), 255)


def _terms(x: Array, y: Array) -> Array:
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _paint(surface: Array, span: tuple[float, ...], side: int) -> Array:
    steps = (np.arange(side) + 0.5) / side
    x, y = np.meshgrid(span[0] + steps * (span[2] - span[0]), span[1] + steps * (span[3] - span[1]))
    return np.asarray(_terms(x, y) @ surface).clip(8, 255)


def _fit_background(sample: Pixels, lit: Array) -> Array:
    """Fit the brightest pixels of each block, discounting blocks that cells cover."""

    def blocks(raster: Array) -> Array:
        side = raster.shape[0] // GRID
        split = raster.reshape(GRID, side, GRID, side, -1).swapaxes(1, 2)
        return split.reshape(GRID * GRID, side * side, -1)

    colours = blocks(sample * lit[..., None])
    order = np.argsort(colours[..., 1], axis=1, kind="stable")[:, -48:-8]
    brightest = np.take_along_axis(colours, order[..., None], axis=1).mean(1)
    usable = blocks(lit).mean((1, 2)) > 0.3
    steps = (np.arange(GRID) + 0.5) / GRID * 2 - 1
    terms = _terms(*(axis.ravel() for axis in np.meshgrid(steps, steps)))
    weights = usable.astype(float)
    stiffness = np.diag([1e-6, 0.1, 0.1, 0.1, 0.1, 0.1])
    for _ in range(4):
        weighted = terms.T * weights
        surface = np.linalg.solve(weighted @ terms + stiffness, weighted @ brightest)
        shortfall = 1 - brightest[:, 1] / (terms @ surface)[:, 1].clip(1)
        weights = usable / (1 + (shortfall.clip(0) / 0.02) ** 2)
    return np.asarray(surface)


def _cell_density(green: Array) -> float:
    """The median optical density of the darker of the two classes of pixel."""
    levels = (green.clip(0.02, 1) * 255).astype(np.uint8)
    if levels.size == 0:
        return 0.0
    # Among pale red cells, a few dark white cells would otherwise be the darker class.
    floor = np.quantile(levels, (green < 0.92).mean() / 3, method="lower")
    split, _ = cv2.threshold(np.maximum(levels, floor)[None], 0, 255, cv2.THRESH_OTSU)
    dark = levels[levels <= split]
    return float(-np.log(np.median(dark) / 255)) if dark.size else 0.0
