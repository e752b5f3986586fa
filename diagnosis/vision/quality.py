"""Says what is wrong with an image, so that its calls are not trusted blindly."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.crops import CELL
from diagnosis.vision.detection import FlatField
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import CELL_DENSITY, WHITE
from diagnosis.vision.spectrum import Spectrum, measure_spectrum

NO_RED_CELLS = "no_red_cells"
NOT_THIN_SMEAR = "not_thin_smear"
LOW_RESOLUTION = "low_resolution"
MOVED = "moved"
JPEG_BLOCK = 8
# JPEG rounds the sum of each block to a step: 20 at quality 40, and 160 at quality 5.
FINEST_JPEG_STEP, COARSEST_JPEG_STEP = 19.5, 170
MOST_BANDING = 0.6


@dataclass(frozen=True)
class Quality:
    red_cells: int
    cell_size: float
    cell_score: float
    # Shares of the lit area that is stained, and of the stain that lies in a cell's box.
    stained: float
    explained: float
    # The mean spread between the channels: print has none, and the models depend on it.
    colour: float
    # On the crops that the classifier sees. Grain can pass for detail, but not for sharp edges.
    noise: float
    detail: float
    sharpness: float
    spectrum: Spectrum
    # On the pixels as they were taken.
    specks: float
    blockiness: float
    banding: float
    brightness: float
    # The share of the stained area in which a channel is at its limit.
    clipped: float

    @property
    def grain(self) -> float:
        """The noise, weighted by its harm: the fewer pixels a cell has, the more each matters."""
        return self.noise * (CELL / self.cell_size) ** 2

    def flags(self) -> tuple[str, ...]:
        if not self.red_cells:
            return (NO_RED_CELLS,)
        # Each limit on the pixels lies between clean validation fields and the mildest damage
        # that loses parasites from them. benchmarks/flags.py measures both.
        checks = {
            NOT_THIN_SMEAR: self.explained < 0.4 or self.cell_score < 0.5 or self.colour < 4,
            "few_cells": self.red_cells < 5,
            "crowded": self.stained > 0.8,
            LOW_RESOLUTION: self.cell_size < 24,
            "noisy": self.noise > 4 or self.specks > 1e-4,
            # Slanted light, or cells drawn out one way, leave enough detail in every direction.
            MOVED: self.spectrum.anisotropy > 0.88 and self.spectrum.fine < -0.75,
            "blurred": self.detail < 2.2 or self.sharpness < 1.58,
            "compressed": self.blockiness > 1.15 or self.banding > MOST_BANDING,
            "dark": self.brightness < 45,
            "overexposed": self.clipped > 0.1,
        }
        return tuple(flag for flag, raised in checks.items() if raised)


def measure_quality(field: FlatField, red_crops: Pixels) -> Quality:
    """`red_crops` are the cell detector's. The classifier may yet find that some are not red."""
    pixels, flat, lighting = field.picture.pixels, field.pixels, field.lighting
    cells, cell_size = field.cells, field.cell_size
    step = 4
    stained = flat[::step, ::step, 1] < WHITE * np.exp(-CELL_DENSITY / 2)
    area = max(stained.sum(), 1)
    boxed = np.zeros_like(stained)
    for x0, y0, x1, y1 in (cells.boxes / step).round().astype(int):
        boxed[y0 : y1 + 1, x0 : x1 + 1] = True
    x0, y0, x1, y1 = lighting.window
    taken = cv2.resize(pixels[y0:y1, x0:x1], stained.shape[::-1], interpolation=cv2.INTER_NEAREST)
    sample = red_crops[:: max(len(red_crops) // 16, 1), ..., 1].astype(np.float32)
    blurred = [[cv2.GaussianBlur(crop, (0, 0), sigma) for sigma in (0.7, 2.5)] for crop in sample]
    red, green, blue = flat[::step, ::step][stained].T
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return Quality(
        red_cells=len(red_crops),
        cell_size=cell_size,
        cell_score=float(np.median(cells.scores)),
        stained=float(stained.mean() / lighting.lit_share),
        explained=float((stained & boxed).sum() / area),
        colour=float(spread.sum() / area),
        noise=float(np.median([_noise(crop) for crop in sample] or 0)),
        detail=float(np.median([_lost_to_blur(pair, _bends, 0.97) for pair in blurred] or 0)),
        sharpness=float(np.median([_lost_to_blur(pair, _slopes, 0.997) for pair in blurred] or 0)),
        spectrum=measure_spectrum(red_crops[:: max(len(red_crops) // 48, 1), ..., 1]),
        specks=_specks(_grey_middle(field.picture), lighting.background.mean()),
        # Blocks do less harm where they are a small part of a cell.
        blockiness=_blockiness(field.picture) * min(9 * JPEG_BLOCK / cell_size, 1),
        banding=measure_banding(field.picture, FINEST_JPEG_STEP),
        brightness=float(lighting.background.max()),
        clipped=float((stained & (cv2.inRange(taken, (0,) * 3, (253,) * 3) == 0)).sum() / area),
    )


def measure_banding(picture: Picture, finest_step: float) -> float:
    """How far the brightness of JPEG's blocks keeps to coarse steps, from 0 to 1.

    It shows heavy compression whatever the film's texture, even in a copy that was saved again.
    """
    side = max(round(JPEG_BLOCK * picture.scale), 2)
    grey = _grey_middle(picture, 40 * side)
    if min(grey.shape) < 8 * side:
        return 0.0
    sums = (JPEG_BLOCK * cv2.blur(grey.astype(np.float32), (side, side))).round().astype(int)
    length = 4096
    counts = [
        np.bincount(sums[row::side, column::side].ravel(), minlength=length)
        for row, column in np.ndindex(side, side)
    ]
    combs = np.abs(np.fft.rfft(np.minimum(counts, 16)))  # Or the background's level would be all.
    finest, coarsest = (round(length / step) for step in (finest_step, COARSEST_JPEG_STEP))
    shares = combs[:, coarsest : finest + 1] / combs[:, :1]
    # Only blocks on the file's own grid show it. A plain background shows as much on any grid.
    return float((shares.max(0) - shares.min(0)).max())


def _noise(green: Array) -> float:
    """The spread of what a median filter removes: it keeps edges, and takes grain and specks."""
    return float((green - cv2.medianBlur(green, 3)).std())


def _lost_to_blur(pair: list[Array], measure: Callable[[Array], Array], quantile: float) -> float:
    """How many times stronger `measure` is than after a further blur: 1 when already soft."""

    def strength(raster: Array) -> float:
        values = measure(raster).ravel()
        rank = int(len(values) * quantile)
        return float(np.partition(values, rank)[rank])

    return strength(pair[0]) / max(strength(pair[1]), 1e-3)


def _slopes(raster: Array) -> Array:
    return cv2.magnitude(cv2.Sobel(raster, -1, 1, 0), cv2.Sobel(raster, -1, 0, 1))


def _bends(raster: Array) -> Array:
    return np.asarray(np.abs(cv2.Laplacian(raster, -1, ksize=3)))


def _grey_middle(picture: Picture, side: int = 512) -> Pixels:
    x0, y0, x1, y1 = picture.lighting.window
    pixels = picture.pixels[y0:y1, x0:x1]
    top, left = (max((length - side) // 2, 0) for length in pixels.shape[:2])
    return cv2.cvtColor(pixels[top : top + side, left : left + side], cv2.COLOR_RGB2GRAY)


def _specks(grey: Pixels, background: float) -> float:
    """The share of pixels that are unlike all their neighbours. Each can pass for chromatin."""
    # A median would also take a reticle's thin lines for specks.
    neighbours = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    darker = cv2.subtract(cv2.erode(grey, neighbours), grey)
    brighter = cv2.subtract(grey, cv2.dilate(grey, neighbours))
    return float((cv2.max(darker, brighter) > background / 2).mean())


def _blockiness(picture: Picture) -> float:
    """How much larger the steps are at the seams of JPEG's blocks than inside them.

    It is read from the pixels, since a stored field has lost the tables of the file that was sent.
    """
    grey, ratios = _grey_middle(picture), []
    for raster in (grey, grey.T):
        # Capped, so that cells' edges do not drown the seams.
        steps = np.abs(np.diff(raster.astype(np.int16), axis=0)).clip(max=12).mean(1)
        # Turning or cropping a photo moves the seams, so every offset is tried.
        by_offset = np.resize(steps, (max(len(steps) // JPEG_BLOCK, 1), JPEG_BLOCK)).mean(0)
        ratios.append(by_offset.max() / max(np.median(by_offset), 0.3))
    return float(min(ratios) - 1)
