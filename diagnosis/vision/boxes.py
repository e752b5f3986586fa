"""Geometry on boxes, and cutting them out of a raster."""

from typing import Any

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Boxes, Pixels

BAND = 128


def centres(boxes: Boxes) -> Array:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def sizes(boxes: Boxes) -> Array:
    """The side of a square with each box's area."""
    return np.sqrt(areas(boxes))


def areas(boxes: Boxes) -> Array:
    return (boxes[:, 2] - boxes[:, 0]).clip(0) * (boxes[:, 3] - boxes[:, 1]).clip(0)


def overlaps(first: Boxes, second: Boxes, of_smaller: bool = False) -> Array:
    """Intersection over union for every pair, or over the smaller box's area."""
    a, b = first[:, None], second[None]
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    shared = width.clip(0) * height.clip(0)
    ours, theirs = areas(first)[:, None], areas(second)[None]
    return shared / ((np.minimum(ours, theirs) if of_smaller else ours + theirs - shared) + 1e-9)


def best_overlaps(first: Boxes, second: Boxes, of_smaller: bool = False) -> tuple[Array, Array]:
    """Each of `first`'s greatest overlap, and with which of `second`. Done in bands from the top
    down, since every pair of a wide field's cells would take hundreds of megabytes."""
    best, partners = np.zeros(len(first)), np.zeros(len(first), int)
    for band in np.array_split(first[:, 1].argsort(), len(first) // BAND + 1):
        top, bottom = first[band, 1].min(initial=np.inf), first[band, 3].max(initial=-np.inf)
        near = np.flatnonzero((second[:, 3] > top) & (second[:, 1] < bottom))
        if len(near):
            table = overlaps(first[band], second[near], of_smaller)
            best[band], partners[band] = table.max(1), near[table.argmax(1)]
    return best, partners


def contain(boxes: Boxes, points: Array) -> Array:
    """Whether each box (row) holds each point (column)."""
    (x0, y0, x1, y1), (x, y) = boxes.T[..., None], points.T
    return np.asarray((x0 <= x) & (x <= x1) & (y0 <= y) & (y <= y1))


def suppress(boxes: Boxes, scores: Array, overlap: float) -> Array:
    """Indices of the boxes that no better box overlaps, best first, however many they are."""
    corner_and_size = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    arrays: Any = corner_and_size.astype(float), scores.astype(np.float32)
    kept = cv2.dnn.NMSBoxes(arrays[0], arrays[1], 0.0, overlap)
    return np.asarray(kept, dtype=int).reshape(-1)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. Halving first is several times quicker than one area filter."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        even = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def cut_window(pixels: Pixels, left: int, top: int, extent: int, fill: int) -> Pixels:
    """A square window, with `fill` wherever it passes the raster's edge."""
    window = pixels[max(top, 0) : top + extent, max(left, 0) : left + extent]
    if min(top, left) >= 0 and window.shape[:2] == (extent, extent):
        return window.copy()
    window = np.full((extent, extent, *pixels.shape[2:]), fill, pixels.dtype)
    x, y = max(left, 0), max(top, 0)
    part = pixels[y : max(top + extent, 0), x : max(left + extent, 0)]
    window[y - top : y - top + part.shape[0], x - left : x - left + part.shape[1]] = part
    return window


def cut_square(pixels: Pixels, x: float, y: float, extent: float, side: int, fill: int) -> Pixels:
    """The square of `extent` pixels centred on x, y, resized to `side`."""
    whole = max(round(extent), 1)
    window = cut_window(pixels, round(x - whole / 2), round(y - whole / 2), whole, fill)
    if whole == side:
        return window
    if whole < side:
        return cv2.resize(window, (side, side), interpolation=cv2.INTER_CUBIC)
    return resize(window, side, side)
