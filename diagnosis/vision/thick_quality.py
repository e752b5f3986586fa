"""Flags what is wrong with a thick film's photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array
from diagnosis.vision.crops import CELL
from diagnosis.vision.detection import FlatField
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.quality import (
    LOW_RESOLUTION,
    MOST_BANDING,
    MOVED,
    measure_banding,
)
from diagnosis.vision.spectrum import measure_spectrum, tiles_of

NOT_THICK_FILM = "not_thick_film"
NOTHING_STAINED = "nothing_stained"
# Under JPEG's step at quality 50, at which a small photo loses a tenth of its parasites.
FINEST_JPEG_STEP = 15.5
SPECKS = 40
# A tile shows a straight line if its edges agree this much in direction, from 0 to 1.
LINE_COHERENCE = 0.4
# Movement aligns the edges of every tile, so no more than this share is taken for lines.
MOST_LINES = 0.3


@dataclass(frozen=True)
class ThickQuality:
    # A white cell's width, in the picture's own pixels.
    cell_size: float
    # How far the darkest specks lie below the background, in grey levels.
    contrast: float
    # How much steeper the strongest edges are than after a further blur: 1 when already soft.
    sharpness: float
    # The same for the darkest specks, which show a milder blur.
    speck_sharpness: float
    anisotropy: float
    banding: float
    brightness: float
    shows_eyepiece: bool

    def flags(self) -> tuple[str, ...]:
        if self.contrast < 12:
            return (NOTHING_STAINED,)
        # Small photos from a microscope's camera are soft, and yet the models read them well. A
        # phone's photo, or a large one, loses parasites long before it is as soft or as small.
        is_fine = self.shows_eyepiece or self.cell_size >= CELL
        checks = {
            LOW_RESOLUTION: self.cell_size < (30 if self.shows_eyepiece else 20),
            # Sharp edges show that it is more likely the film's own streaks.
            MOVED: self.anisotropy > 0.55 + 4 * max(self.sharpness - 1.15, 0),
            "blurred": self.sharpness < 1.055 or (is_fine and self.speck_sharpness < 1.75),
            "compressed": self.banding > MOST_BANDING,
            "dark": self.brightness < 45,
        }
        return tuple(flag for flag, raised in checks.items() if raised)


def measure_thick_quality(field: FlatField) -> ThickQuality:
    flat = field.pixels
    height, width = flat.shape[:2]
    # The middle half, which an eyepiece's rim does not cross.
    green = flat[height // 5 : height - height // 5, width // 5 : width - width // 5, 1]
    fine, soft, softer = (
        cv2.GaussianBlur(green.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 1.2, 2)
    )
    film = _tiles_without_lines(soft)
    return ThickQuality(
        cell_size=field.cell_size,
        contrast=float(WHITE - np.quantile(soft[::2, ::2], 0.0005)),
        sharpness=_sharpness(fine, soft),
        speck_sharpness=_speck_sharpness(soft, softer, film),
        anisotropy=measure_spectrum(tiles_of(green)[film]).anisotropy,
        banding=measure_banding(field.picture, FINEST_JPEG_STEP),
        brightness=float(field.lighting.background.max()),
        shows_eyepiece=field.lighting.outline is not None,
    )


def _tiles_without_lines(soft: Array) -> Array:
    """Choose the tiles that no pointer, scratch or hair crosses, as a line passes for a smear."""
    x, y = (tiles_of(cv2.Sobel(soft, -1, *order)) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (product.sum((1, 2)) for product in (x * x, y * y, x * y))
    coherence = np.hypot(xx - yy, 2 * xy) / (xx + yy + 1)
    limit = np.quantile(coherence, 1 - MOST_LINES) if len(coherence) else 0
    return np.asarray(coherence <= max(limit, LINE_COHERENCE))


def _speck_sharpness(soft: Array, softer: Array, tiles: Array) -> float:
    bends, softer_bends = (cv2.Laplacian(raster, -1, ksize=3) for raster in (soft, softer))
    is_peak = tiles_of(bends == cv2.dilate(bends, np.ones((7, 7), np.uint8)))[tiles]
    peaks, blurred = (tiles_of(raster)[tiles][is_peak] for raster in (bends, softer_bends))
    if len(peaks) < SPECKS:
        return np.inf
    darkest = np.argpartition(-peaks, SPECKS - 1)[:SPECKS]
    return float(np.median(peaks[darkest] / blurred[darkest].clip(0.5)))


def _sharpness(fine: Array, soft: Array) -> float:
    """Compare slopes at the same places and in the same direction, so that grain cancels out."""
    (fine_x, fine_y), (x, y) = (
        [cv2.Sobel(raster, -1, *order)[::2, ::2] for order in ((1, 0), (0, 1))]
        for raster in (fine, soft)
    )
    steepness = x * x + y * y
    edges = steepness >= np.quantile(steepness, 0.998)
    return float((fine_x * x + fine_y * y)[edges].sum() / max(steepness[edges].sum(), 1e-3))
