"""Says what is wrong with an image, so that its calls are not trusted blindly."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.detection import Detections
from diagnosis.vision.lighting import CELL_DENSITY, WHITE, Lighting

NO_RED_CELLS = "no_red_cells"
NOT_THIN_SMEAR = "not_thin_smear"
LOW_RESOLUTION = "low_resolution"


@dataclass(frozen=True)
class Quality:
    """Noise and sharpness are measured on the crops that the classifier sees."""

    red_cells: int
    cell_size: float
    cell_score: float
    # Shares of the lit area that is stained, and of the stain that lies in a cell's box.
    stained: float
    explained: float
    # The mean spread between the channels: print has none, and the models depend on it.
    colour: float
    noise: float
    sharpness: float
    brightness: float
    density: float

    def flags(self) -> tuple[str, ...]:
        if not self.red_cells:
            return (NO_RED_CELLS,)
        # The limits of noise and sharpness lie between the worst clean validation field and the
        # level at which parasites start to be lost from phone photos.
        checks = {
            NOT_THIN_SMEAR: self.explained < 0.4 or self.cell_score < 0.5 or self.colour < 4,
            "few_cells": self.red_cells < 5,
            "crowded": self.stained > 0.8,
            LOW_RESOLUTION: self.cell_size < 24,
            "noisy": self.noise > 6,
            "blurred": self.sharpness < 1.3,
            "dark": self.brightness < 45,
            "overexposed": self.brightness > 253 and self.density < 0.18,
        }
        return tuple(flag for flag, raised in checks.items() if raised)


def measure_quality(
    flat: Pixels, lighting: Lighting, cells: Detections, red_crops: Pixels, cell_size: float
) -> Quality:
    step = 4
    stained = flat[::step, ::step, 1] < WHITE * np.exp(-CELL_DENSITY / 2)
    boxed = np.zeros_like(stained)
    for x0, y0, x1, y1 in (cells.boxes / step).round().astype(int):
        boxed[y0 : y1 + 1, x0 : x1 + 1] = True
    sample = red_crops[:: max(len(red_crops) // 32, 1), ..., 1].astype(np.float32)
    return Quality(
        red_cells=len(red_crops),
        cell_size=cell_size,
        cell_score=float(np.median(cells.scores)),
        stained=float(stained.mean() / lighting.lit_share),
        explained=float((stained & boxed).sum() / max(stained.sum(), 1)),
        colour=float(np.ptp(flat[::step, ::step][stained], axis=1).sum() / max(stained.sum(), 1)),
        noise=float(np.median([_noise(crop) for crop in sample] or 0)),
        sharpness=float(np.median([_sharpness(crop) for crop in sample] or 0)),
        brightness=float(lighting.background.max()),
        density=lighting.density,
    )


def _noise(green: Array) -> float:
    """The spread of what a median filter removes: it keeps edges, and takes grain and specks."""
    return float((green - cv2.medianBlur(green, 3)).std())


def _sharpness(green: Array) -> float:
    """How much steeper the steepest edges are than after a further blur: 1 when already soft."""

    def steepness(sigma: float) -> float:
        smooth = cv2.GaussianBlur(green, (0, 0), sigma)
        slopes = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)).ravel()
        rank = len(slopes) * 97 // 100
        return float(np.partition(slopes, rank)[rank])

    return steepness(0.7) / max(steepness(2.5), 1e-3)
