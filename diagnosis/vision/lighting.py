"""Removes the lamp, the eyepiece and the strength of the stain from a photo."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import resize
from diagnosis.vision.lit_area import Window, find_lit_area

# The background's level once flattened. It leaves room for what is brighter.
WHITE = 232
# A typical red cell's optical density in green, once flattened.
CELL_DENSITY = 0.5
# Blocks a side for the quadratic background, and for the free-form one that strong shading needs.
GRID, FINE_GRID = 8, 16
# The window, in the coordinates that backgrounds are fitted in.
WHOLE = (-1, -1, 1, 1)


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
    # The background's colour on a grid over the window, where no quadratic comes near it.
    shading: Array | None = None

    @property
    def longer_side(self) -> int:
        x0, y0, x1, y1 = self.window
        return max(x1 - x0, y1 - y0)

    @property
    def gain(self) -> float:
        return stain_gain(self.density)

    @property
    def background(self) -> Array:
        """The background's colour at the centre."""
        middle = FINE_GRID // 2
        return np.asarray(self.surface[0] if self.shading is None else self.shading[middle, middle])


def measure_lighting(pixels: Pixels) -> Lighting:
    """Find the lit area, its background and the strength of its stain."""
    window, outline = find_lit_area(pixels)
    # Single pixels, not averages: small cells must not blur into the background.
    side = GRID * 20
    region = pixels[window[1] : window[3], window[0] : window[2]]
    sample = cv2.resize(region, (side, side), interpolation=cv2.INTER_NEAREST)
    lit = _lit_mask(outline, window, side, side) > 0
    brightest, usable = _brightest(sample, lit, GRID)
    surface = _fit_background(brightest, usable)
    uneven = usable.any() and _is_uneven(brightest[usable])
    shading = _fit_shading(sample, lit, surface) if uneven else None
    green = sample[..., 1] / _paint(surface, shading, WHOLE, side)[..., 1]
    density = _cell_density(green[lit])
    return Lighting(window, outline, surface, density, float(lit.mean()), shading)


def flatten(
    pixels: Pixels, lighting: Lighting, scale: float, window: Window | None = None
) -> Pixels:
    """Return the window, rescaled, with an even background and cells of a standard density."""
    x0, y0, x1, y1 = window = window or lighting.window
    width, height = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
    region = resize(pixels[y0:y1, x0:x1], width, height)
    corner, far = np.reshape(lighting.window, (2, 2))
    span = (np.reshape(window, (2, 2)) - corner) / (far - corner) * 2 - 1
    background = _paint(lighting.surface, lighting.shading, tuple(span.ravel()), 32)
    coarse = background.round().astype(np.uint8)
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


def _lit_mask(outline: Array | None, window: Window, width: int, height: int) -> Array:
    if outline is None:
        return np.full((height, width), 255, np.uint8)
    x0, y0, x1, y1 = window
    points = (outline - (x0, y0)) * (width / (x1 - x0), height / (y1 - y0))
    mask = np.zeros((height, width), np.uint8)
    return cv2.fillConvexPoly(mask, points.round().astype(np.int32), 255)


def _terms(x: Array, y: Array) -> Array:
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _paint(surface: Array, shading: Array | None, span: tuple[float, ...], side: int) -> Array:
    """Draw the background over a part of the window, as a square raster."""
    steps = (np.arange(side) + 0.5) / side
    x, y = np.meshgrid(span[0] + steps * (span[2] - span[0]), span[1] + steps * (span[3] - span[1]))
    if shading is None:
        return np.asarray(_terms(x, y) @ surface).clip(8, 255)
    column, row = (((axis + 1) / 2 * FINE_GRID - 0.5).astype(np.float32) for axis in (x, y))
    painted = cv2.remap(shading, column, row, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return painted.clip(4, 255)


def _blocks(raster: Array, grid: int) -> Array:
    side = raster.shape[0] // grid
    split = raster.reshape(grid, side, grid, side, -1).swapaxes(1, 2)
    return split.reshape(grid * grid, side * side, -1)


def _brightest(sample: Array, lit: Array, grid: int) -> tuple[Array, Array]:
    """Return the mean colour of each block's brightest pixels, and which blocks are lit."""
    colours = _blocks(sample * lit[..., None], grid)
    count = colours.shape[1]
    # Without the very brightest, which may be noise or a halo.
    order = np.argsort(colours[..., 1], axis=1, kind="stable")[:, -count * 12 // 100 : -count // 50]
    brightest = np.take_along_axis(colours, order[..., None], axis=1).mean(1)
    usable = _blocks(lit, grid).mean((1, 2)) > 0.3
    # A pointer or a date stamp outshines nearly every block near it, which background never does.
    green = (brightest[:, 1] * usable).reshape(grid, grid)
    near = sliding_window_view(np.pad(green, 2), (5, 5)).reshape(grid * grid, -1)
    fifth = np.sort(near, axis=1)[:, -5]
    return brightest, usable & ((green.ravel() < 1.2 * fifth) | (fifth == 0))


def _fit_background(brightest: Array, usable: Array) -> Array:
    """Fit a quadratic to the brightest pixels of each block, discounting those that cells cover."""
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


def _is_uneven(brightest: Array) -> bool:
    """Tell whether a few blocks are far dimmer than the best, or many are plainly dimmer."""
    levels = brightest.max(1)
    return bool((np.quantile(levels, (0.05, 0.25)) < np.multiply((0.6, 0.78), levels.max())).any())


def _fit_shading(sample: Pixels, lit: Array, surface: Array) -> Array | None:
    """Fit a smooth, free-form background, unless the quadratic `surface` does as well."""
    bend = np.diff(np.eye(FINE_GRID), 2, axis=0)
    across, one = bend.T @ bend, np.eye(FINE_GRID)
    stiffness = 0.3 * (np.kron(across, one) + np.kron(one, across)) + 1e-6 * np.eye(FINE_GRID**2)
    logs, weights = np.zeros((FINE_GRID**2, 3)), np.ones(FINE_GRID**2)
    background = np.ones(sample.shape)
    for _ in range(5):
        # Measured against the fit so far, or a block would take the level of its brighter edge.
        ratios, usable = _brightest(sample / background, lit, FINE_GRID)
        wanted, weights = logs + np.log(ratios.clip(1e-2)), weights * usable
        logs = np.linalg.solve(np.diag(weights) + stiffness, weights[:, None] * wanted)
        weights = 1 / (1 + ((logs - wanted)[:, 1].clip(0) / 0.05) ** 2)
        shading = np.exp(logs.clip(0, 6)).reshape(FINE_GRID, FINE_GRID, 3).astype(np.float32)
        background = _paint(surface, shading, WHOLE, len(sample))
    error = np.log(_paint(surface, None, WHOLE, len(sample)) / background)[lit, 1]
    return shading if np.quantile(np.abs(error), 0.95) > 0.08 else None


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
