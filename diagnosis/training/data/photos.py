"""Labels a photo that has no label file, by finding in it the infected cells cut from it."""

from pathlib import Path

import cv2
import numpy as np

from diagnosis.training.data.single_cells import SingleCell
from diagnosis.training.labels.fields import LabelError, LabelledCell, LabelledField
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.crops import cutout_mask
from diagnosis.vision.images import decode

SHRINK = 4
# A cut-out is wider than its cell by a rim of background and a black margin.
CUTOUT_MARGIN = 1.1


def label_photo(path: Path, cells: list[SingleCell]) -> tuple[LabelledField, float]:
    """The photo's infected cells, and its cell size. NLM names each cut-out after its photo."""
    own = [cell for cell in cells if path.stem in cell.name]
    if not own:
        raise LabelError(f"{path}: no single cell is named after this photo.")
    photo = _shrunk_green(decode(path.read_bytes()).pixels)
    found = tuple(_locate(photo, cell.pixels()) for cell in own if cell.infected)
    size = float(np.median([cell.pixels().shape[:2] for cell in own])) / CUTOUT_MARGIN
    return LabelledField(path, own[0].patient, found), size


def _shrunk_green(pixels: Pixels) -> Pixels:
    return cv2.resize(
        pixels[..., 1], None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA
    )


def _locate(photo: Pixels, cutout: Pixels) -> LabelledCell:
    template = _shrunk_green(cutout)
    whole = cutout_mask(cutout)
    mask = None
    if whole is not None:
        mask = cv2.erode(cv2.resize(whole, template.shape[::-1]), np.ones((3, 3), np.uint8))
    difference = cv2.matchTemplate(photo, template, cv2.TM_SQDIFF, mask=mask)
    x, y = (value * SHRINK for value in cv2.minMaxLoc(difference)[2])
    height, width = cutout.shape[:2]
    inset = width * (1 - 1 / CUTOUT_MARGIN) / 2
    return LabelledCell((x + inset, y + inset, x + width - inset, y + height - inset), INFECTED)
