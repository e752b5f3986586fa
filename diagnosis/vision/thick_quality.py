"""Flags what is wrong with a thick film's photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.detection import FlatField
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.quality import LOW_RESOLUTION

NOT_THICK_FILM = "not_thick_film"
NOTHING_STAINED = "nothing_stained"


@dataclass(frozen=True)
class ThickQuality:
    # A white cell's width, in the picture's own pixels.
    cell_size: float
    # How far the darkest specks lie below the background, in grey levels.
    contrast: float
    # How much of their strength a further blur takes: near 1 when they are already soft.
    sharpness: float
    brightness: float

    def flags(self) -> tuple[str, ...]:
        if self.contrast < 12:
            return (NOTHING_STAINED,)
        checks = {
            LOW_RESOLUTION: self.cell_size < 20,
            "blurred": self.sharpness < 1.55,
            "dark": self.brightness < 45,
        }
        return tuple(flag for flag, raised in checks.items() if raised)


def measure_thick_quality(field: FlatField) -> ThickQuality:
    flat = field.pixels
    height, width = flat.shape[:2]
    # The middle half, which an eyepiece's rim does not cross.
    green = flat[height // 5 : -height // 5 or None, width // 5 : -width // 5 or None, 1]
    fine, soft = (cv2.GaussianBlur(green.astype(np.float32), (0, 0), s) for s in (1.2, 3))
    bends = [np.quantile(cv2.Laplacian(each, -1, ksize=5), 0.999) for each in (fine, soft)]
    return ThickQuality(
        cell_size=field.cell_size,
        contrast=float(WHITE - np.quantile(fine, 0.0005)),
        sharpness=float(bends[0] / max(bends[1], 1e-3)),
        brightness=float(field.lighting.background.max()),
    )
