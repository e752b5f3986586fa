"""Flags what is wrong with a thick film's photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array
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


@dataclass(frozen=True)
class ThickQuality:
    # A white cell's width, in the picture's own pixels.
    cell_size: float
    # How far the darkest specks lie below the background, in grey levels.
    contrast: float
    # How much steeper the strongest edges are than after a further blur: 1 when already soft.
    sharpness: float
    anisotropy: float
    banding: float
    brightness: float

    def flags(self) -> tuple[str, ...]:
        if self.contrast < 12:
            return (NOTHING_STAINED,)
        checks = {
            LOW_RESOLUTION: self.cell_size < 20,
            # Sharp edges show that it is more likely the film's own streaks.
            MOVED: self.anisotropy > 0.6 + 3 * max(self.sharpness - 1.15, 0),
            "blurred": self.sharpness < 1.055,
            "compressed": self.banding > MOST_BANDING,
            "dark": self.brightness < 45,
        }
        return tuple(flag for flag, raised in checks.items() if raised)


def measure_thick_quality(field: FlatField) -> ThickQuality:
    flat = field.pixels
    height, width = flat.shape[:2]
    # The middle half, which an eyepiece's rim does not cross.
    green = flat[height // 5 : -height // 5 or None, width // 5 : -width // 5 or None, 1]
    fine, soft = (cv2.GaussianBlur(green.astype(np.float32), (0, 0), s) for s in (0.7, 1.2))
    return ThickQuality(
        cell_size=field.cell_size,
        contrast=float(WHITE - np.quantile(soft[::2, ::2], 0.0005)),
        sharpness=_sharpness(fine, soft),
        anisotropy=measure_spectrum(tiles_of(green)).anisotropy,
        banding=measure_banding(field.picture),
        brightness=float(field.lighting.background.max()),
    )


def _sharpness(fine: Array, soft: Array) -> float:
    """Compare slopes at the same places and in the same direction, so that grain cancels out."""
    (fine_x, fine_y), (x, y) = (
        [cv2.Sobel(raster, -1, *order)[::2, ::2] for order in ((1, 0), (0, 1))]
        for raster in (fine, soft)
    )
    steepness = x * x + y * y
    edges = steepness >= np.quantile(steepness, 0.998)
    return float((fine_x * x + fine_y * y)[edges].sum() / max(steepness[edges].sum(), 1e-3))
