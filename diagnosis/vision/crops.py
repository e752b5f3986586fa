"""What the classifier looks at: a cell of a flattened field, or a single-cell image."""

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import centres, cut_square
from diagnosis.vision.lighting import WHITE, apply_gain, stain_gain

# Fields are rescaled so that a typical red cell is this wide.
CELL = 48
CROP = 64
THICK_EXTENT = 44
# A cell cut out on black lacks its background. It is taken to be at least this much brighter.
LEAST_CELL_DENSITY = 0.14


def crop_extents(boxes: Boxes) -> Array:
    """A fixed extent keeps a cell's size visible; only a large cell gets a wider one."""
    return np.maximum((boxes[:, 2:] - boxes[:, :2]).max(1) * 1.15, CROP)


def thick_crop_extents(boxes: Boxes) -> Array:
    """A ring with no red cell round it is small, so its crop is cut closer and enlarged."""
    return np.maximum((boxes[:, 2:] - boxes[:, :2]).max(1) * 1.3, THICK_EXTENT)


def cut_cells(flat: Pixels, boxes: Boxes, extents: Array | None = None) -> Pixels:
    crops = np.empty((len(boxes), CROP, CROP, 3), np.uint8)
    squares = np.column_stack([centres(boxes), crop_extents(boxes) if extents is None else extents])
    for index, (x, y, extent) in enumerate(squares.tolist()):
        crops[index] = cut_square(flat, x, y, extent, CROP, WHITE)
    return crops


def single_cell_crop(pixels: Pixels) -> Pixels:
    """Make an image of one cell, on black or on its own background, look like a field's crop."""
    mask = cutout_mask(pixels)
    if mask is None:
        background = np.percentile(pixels.reshape(-1, 3), 92, axis=0)
        height, width = pixels.shape[:2]
        middle = pixels[height // 4 : -height // 4, width // 4 : -width // 4, 1]
        density = float(np.log(max(background[1], 1) / max(np.percentile(middle, 35), 1)))
        flat = apply_gain(_divide(pixels, background), stain_gain(density))
        extent = max(height, width) * 1.1
    else:
        flat = flatten_cutout(pixels, mask, *guess_background([(pixels, mask)]))
        extent = max(pixels.shape[:2]) * 1.15
    return cut_square(flat, pixels.shape[1] / 2, pixels.shape[0] / 2, extent, CROP, WHITE)


def cutout_mask(pixels: Pixels) -> Array | None:
    """Where the cell is, if it was cut out on black."""
    dark = pixels.max(2) < 40
    if dark[[0, 0, -1, -1], [0, -1, 0, -1]].sum() < 3 or dark.mean() > 0.95:
        return None
    contours, _ = cv2.findContours(
        (~dark).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    filled = cv2.drawContours(np.zeros(dark.shape, np.uint8), contours, -1, 1, cv2.FILLED)
    # Compression bleeds black into the outermost pixels.
    inner = cv2.erode(filled, np.ones((3, 3), np.uint8), borderValue=0)
    return inner if inner.any() else None


def guess_background(cutouts: list[tuple[Pixels, Array]]) -> tuple[Array, float]:
    """The background's colour and the cells' density, from the light rims of one smear's cells."""
    rims, bodies = [], []
    for pixels, mask in cutouts:
        core = cv2.erode(mask, np.ones((5, 5), np.uint8), borderValue=0)
        rims.append(pixels[mask > core])
        bodies.append(np.median(pixels[mask > 0][::5], axis=0))
    rim, body = np.vstack(rims), np.median(bodies, axis=0).clip(1)
    lightest = rim[rim[:, 1] >= np.percentile(rim[:, 1], 90)].mean(0).clip(1)
    # The rim shows which way the colour changes, but seldom the whole step.
    step = np.log(lightest / body).clip(0) + np.array([0.005, 0.02, 0.008])
    step *= max(step[1], LEAST_CELL_DENSITY) / step[1]
    return body * np.exp(step), float(step[1])


def flatten_cutout(pixels: Pixels, mask: Array, background: Array, density: float) -> Pixels:
    """The cell on a plain WHITE ground, with a soft edge where the cut was."""
    flat = apply_gain(_divide(pixels, background), stain_gain(density))
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), max(mask.shape) / 90 + 0.3)
    opacity = ((soft * 2 - 1).clip(0) * mask)[..., None]
    return np.asarray(WHITE + (flat.astype(np.float32) - WHITE) * opacity + 0.5).astype(np.uint8)


def _divide(pixels: Pixels, background: Array) -> Pixels:
    return cv2.transform(pixels, np.diag(WHITE / background.clip(1)))
