"""What a photo is recognised by: SIFT keypoints, and a small picture of its texture."""

import io
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from diagnosis.vision.arrays import Array
from diagnosis.vision.images import Picture

# The lit area is brought to this many pixels, so a shrunk copy looks like its original.
TEXTURE_PIXELS = 90_000
# Keypoints are taken evenly from a grid, since a narrow overlap may lie anywhere.
MOST_KEYPOINTS, GRID = 600, 10
# SIFT doubles its input, which would spend most of the time on grain.
SIFT_SCALE = 0.6
# In `texture`, the level of the background, and the levels to one standard deviation.
MIDDLE, SPREAD = 128, 40
# A SIFT descriptor is 4 × 4 histograms of 8 directions. This is their order in a mirror.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8) % 8].ravel()


@dataclass(frozen=True)
class Landmarks:
    # The lit area's outline, in pixels of the upright, full-size photo.
    outline: Array
    # Detail at even contrast, free of the lamp, the stain's strength and the exposure.
    texture: Array
    # The 3 × 3 matrix from pixels of `texture` to those of the photo.
    to_photo: Array
    # x, y, size and angle in radians, in `texture`.
    keypoints: Array
    # 128 bits each: whether each bin of the descriptor is above their median.
    descriptors: Array

    @classmethod
    def of(cls, picture: Picture) -> "Landmarks":
        (x0, y0, x1, y1), outline = picture.lighting.window, picture.lighting.outline
        if outline is None:
            outline = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
        scale = min(np.sqrt(TEXTURE_PIXELS / ((x1 - x0) * (y1 - y0))), 1)
        width, height = (max(round(side * scale), 8) for side in (x1 - x0, y1 - y0))
        green = cv2.extractChannel(picture.pixels[y0:y1, x0:x1], 1)
        full = np.divide((picture.width, picture.height), picture.pixels.shape[1::-1])
        step = full * ((x1 - x0) / width, (y1 - y0) / height)
        left, top = full * (x0, y0) + step / 2
        to_photo = np.array([[step[0], 0, left], [0, step[1], top], [0, 0, 1]])
        rim = (outline * full).round().astype(np.int32)
        corners = cv2.convexHull(cv2.approxPolyDP(rim, float(step[0]) / 2, closed=True))[:, 0]
        lit = _lit(corners, to_photo, (height, width))
        texture = _texture(cv2.resize(green, (width, height), interpolation=cv2.INTER_AREA), lit)
        return cls(corners, texture, to_photo, *_describe(texture, lit))

    @classmethod
    def none(cls, width: int, height: int) -> "Landmarks":
        """Those of a blank photo, which matches no other."""
        return cls.of(Picture(np.full((64, 64, 3), MIDDLE, np.uint8), width, height))

    @cached_property
    def lit(self) -> Array:
        return _lit(self.outline, self.to_photo, self.texture.shape)

    @cached_property
    def mirrored(self) -> "Landmarks":
        """The same photo, with its texture seen in a mirror."""
        last = self.texture.shape[1] - 1
        bits = np.unpackbits(self.descriptors, axis=1)[:, _MIRRORED]
        return replace(
            self,
            texture=np.ascontiguousarray(self.texture[:, ::-1]),
            to_photo=self.to_photo @ np.array([[-1, 0, last], [0, 1, 0], [0, 0, 1]]),
            keypoints=(self.keypoints * (-1, 1, 1, -1) + (last, 0, 0, np.pi)).astype(np.float32),
            descriptors=np.ascontiguousarray(np.packbits(bits, axis=1)),
        )

    def pack(self) -> bytes:
        texture = cv2.imencode(".jpg", self.texture, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
        file = io.BytesIO()
        np.savez(file, self.outline, texture, self.to_photo, self.keypoints, self.descriptors)
        return file.getvalue()

    @classmethod
    def unpack(cls, data: bytes) -> "Landmarks":
        outline, jpeg, *rest = np.load(io.BytesIO(data)).values()
        return cls(outline, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)), *rest)


def transform(points: Array, matrix: Array) -> Array:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def _lit(outline: Array, to_photo: Array, shape: tuple[int, ...]) -> Array:
    corners = transform(outline, np.linalg.inv(to_photo)).round().astype(np.int32)
    mask = cv2.fillConvexPoly(np.zeros(shape, np.uint8), corners, 1)
    # An eyepiece's rim is the same in every photo.
    return np.asarray(cv2.erode(mask, np.ones((5, 5), np.uint8)))


def _texture(green: Array, lit: Array) -> Array:
    """Normalise contrast locally, so that a speck of dust weighs no more than a faint cloud."""
    weight = lit.astype(np.float32)

    def blur(raster: Array, side: int) -> Array:
        return cv2.blur(cv2.blur(raster, (side, side)), (side, side))

    density = np.log(cv2.GaussianBlur(green.astype(np.float32), (0, 0), 1) + 8)
    nearby = blur(weight, 9).clip(1e-3)
    background = blur(density * weight, 9) / nearby
    # Very dark specks are capped, or each would flatten the texture far around it.
    usual = np.abs(density - background)[::3, ::3][lit[::3, ::3] > 0]
    cap = max(float(np.quantile(usual, 0.6)) if usual.size else 0, 0.01)
    for _ in range(2):
        kept = weight * (3 * cap / np.abs(density - background).clip(3 * cap)) ** 2
        background = blur(density * kept, 9) / blur(kept, 9).clip(1e-6)
    detail = (density - background).clip(-3 * cap, 3 * cap) * weight
    # The floor keeps the grain of an empty background from being raised to texture.
    even = detail / np.sqrt(blur(detail**2, 9).clip(0) / nearby + 0.004**2)
    return np.asarray((MIDDLE + SPREAD * even).clip(0, 255).round().astype(np.uint8))


def _describe(texture: Array, lit: Array) -> tuple[Array, Array]:
    small, mask = (cv2.resize(each, None, fx=SIFT_SCALE, fy=SIFT_SCALE) for each in (texture, lit))
    sift = cv2.SIFT.create(contrastThreshold=0.03, enable_precise_upscale=True)
    found, histograms = sift.detectAndCompute(small, mask)
    if not found:
        return np.empty((0, 4), np.float32), np.empty((0, 16), np.uint8)
    x, y, size, degrees, response = np.array(
        [(*each.pt, each.size, each.angle, each.response) for each in found]
    ).T
    squares = x * GRID // small.shape[1] * GRID + y * GRID // small.shape[0]
    order = np.lexsort((-response * size**0.5, squares))
    place_in_square = np.arange(len(order)) - np.searchsorted(squares[order], squares[order])
    chosen = order[np.argsort(place_in_square, kind="stable")[:MOST_KEYPOINTS]]
    places = (np.column_stack([x, y]) + 0.5) / SIFT_SCALE - 0.5
    keypoints = np.column_stack([places, size / SIFT_SCALE, np.radians(degrees)])
    bits = histograms > np.median(histograms, axis=1, keepdims=True)
    return keypoints[chosen].astype(np.float32), np.packbits(bits[chosen], axis=1)
