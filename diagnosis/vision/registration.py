"""Image registration: finds where two photos show the same part of a film.

Keypoints or cross-correlation propose a fit, and the textures must then agree nearly everywhere.
Dust, a reticle or a caption is in every photo of a camera, but covers only a part of each.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from diagnosis.vision.arrays import Array
from diagnosis.vision.landmarks import MIDDLE, Landmarks, transform

# Of a descriptor's 128 bits.
MOST_DIFFERING_BITS = 30
# Lengths are in pixels of the texture.
TOLERANCE = 2.5
LEAST_MATCHES = 4
# With this many matches, a second fit allows for the distortion of the eyepiece.
MATCHES_TO_BEND = 18
MOST_ZOOM = 4
# The textures are correlated in windows of this side, and the poorest 30% are set aside.
WINDOW, POOREST = 13, 0.3
# The least correlation for each amount of shared detail, since a few round cells line up by
# chance. The limits lie above every pair of different fields in the training sets.
DETAIL, LEAST_CORRELATION = (1000, 1600, 2900, 6400), (0.9, 0.72, 0.55, 0.42)


class _Fit(NamedTuple):
    # The 2 × 3 matrix from our texture to theirs.
    matrix: Array
    # Coefficients of a quadratic from their texture to ours, where the matrix is not enough.
    bend: Array | None = None


def register(ours: Landmarks, theirs: Landmarks) -> Array | None:
    """Return the 3 × 3 matrix from our photo's pixels to theirs, or None if they share nothing."""
    return _first_true(ours, theirs, _keypoint_fits(ours, theirs))


def register_shift(ours: Landmarks, theirs: Landmarks) -> Array | None:
    """As `register`, where only the stage moved. It finds a strip too narrow for keypoints."""
    return _first_true(ours, theirs, _shifts(ours, theirs))


def turns(ours: Array, theirs: Array) -> Array:
    """The zoom and rotation that each pair of keypoints implies, as a complex factor."""
    return np.asarray(theirs[:, 2] / ours[:, 2] * np.exp(1j * (theirs[:, 3] - ours[:, 3])))


def places(keypoints: Array) -> Array:
    return np.asarray(keypoints[:, 0] + 1j * keypoints[:, 1])


def _first_true(ours: Landmarks, theirs: Landmarks, fits: Iterator[_Fit]) -> Array | None:
    for fit in fits:
        if _textures_agree(ours, theirs, fit):
            between = np.vstack([fit.matrix, (0, 0, 1)])
            return np.asarray(theirs.to_photo @ between @ np.linalg.inv(ours.to_photo))
    return None


def _keypoint_fits(ours: Landmarks, theirs: Landmarks) -> Iterator[_Fit]:
    if min(len(ours.keypoints), len(theirs.keypoints)) < LEAST_MATCHES:
        return
    bits, nearest = cv2.batchDistance(
        ours.descriptors, theirs.descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=1
    )
    best = np.argsort(bits[:, 0], kind="stable")[:200]
    best = best[bits[best, 0] <= MOST_DIFFERING_BITS]
    here, there = ours.keypoints[best], theirs.keypoints[nearest[best, 0]]
    agree = _agreeing(here, there)
    for _ in range(2):  # The first fit may be that of the dust.
        if agree.sum(1).max(initial=0) < LEAST_MATCHES:
            return
        group = agree[agree.sum(1).argmax()].copy()
        matrix, inliers = cv2.estimateAffinePartial2D(
            here[group, :2], there[group, :2], ransacReprojThreshold=TOLERANCE, maxIters=200
        )
        if matrix is not None and inliers.sum() >= LEAST_MATCHES:
            errors = np.hypot(*(transform(here[:, :2], matrix) - there[:, :2]).T)
            if 1 / MOST_ZOOM < np.hypot(*matrix[0, :2]) < MOST_ZOOM:
                yield _Fit(matrix)
                if (near := errors < 3 * TOLERANCE).sum() >= MATCHES_TO_BEND:
                    yield _bent_fit(here[near, :2], there[near, :2])
            group = errors < TOLERANCE
        agree[group] = agree[:, group] = False


def _agreeing(ours: Array, theirs: Array) -> Array:
    """Tell, for every two pairs of matched keypoints, whether they imply much the same fit."""
    here, there = places(ours), places(theirs)
    expected = turns(ours, theirs)[:, None] * (here - here[:, None])
    agree = np.abs(there - there[:, None] - expected) < TOLERANCE + 0.2 * np.abs(expected)
    return np.asarray(agree & agree.T)


def _bent_fit(here: Array, there: Array) -> _Fit:
    affine = np.column_stack([here, np.ones(len(here))])
    return _Fit(_robust_fit(affine, there).T, _robust_fit(_terms(*there.T), here))


def _robust_fit(terms: Array, targets: Array) -> Array:
    weights = np.ones((len(terms), 1))
    for _ in range(3):
        solution = np.linalg.lstsq(terms * weights, targets * weights)[0]
        weights = 1 / np.hypot(*(terms @ solution - targets).T).clip(1)[:, None]
    return np.asarray(solution)


def _terms(x: Array, y: Array) -> Array:
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _shifts(ours: Landmarks, theirs: Landmarks) -> Iterator[_Fit]:
    """Yield the shift at which the textures' cross-correlation is least likely to be chance."""
    if np.abs(ours.to_photo[:2, :2] - theirs.to_photo[:2, :2]).max() > 0.02 * ours.to_photo[1, 1]:
        return
    halves = [_halved(each) for each in (ours, theirs)]
    shape = [cv2.getOptimalDFTSize(int(n)) for n in np.add(*(half[0].shape for half in halves))]
    sums, areas = (_cross_correlation(a, b, shape) for a, b in zip(*halves, strict=True))
    scores = sums / np.sqrt(areas.clip(WINDOW**2))
    scores[np.ix_(range(-2, 3), range(-2, 3))] = 0  # What is fixed to the camera.
    y, x = np.unravel_index(scores.argmax(), shape)
    # The peak's centre of mass places it within a pixel. A negative shift lies at the far end.
    around = scores[np.ix_(np.arange(y - 1, y + 2) % shape[0], np.arange(x - 1, x + 2) % shape[1])]
    mass = cv2.moments((around - around.min()) ** 2 + 1e-6)
    peak = np.array([x - 1 + mass["m10"] / mass["m00"], y - 1 + mass["m01"] / mass["m00"]])
    shift = np.where(peak < halves[1][0].shape[::-1], peak, peak - shape[::-1])
    yield _Fit(np.column_stack([np.eye(2), 2 * shift]))


def _halved(photo: Landmarks) -> list[Array]:
    rasters = _centred(photo.texture), photo.lit.astype(np.float32)
    return [cv2.resize(each, None, fx=0.5, fy=0.5) for each in rasters]


def _centred(texture: Array) -> Array:
    return texture.astype(np.float32) - MIDDLE


def _cross_correlation(ours: Array, theirs: Array, shape: list[int]) -> Array:
    here, there = (
        cv2.dft(np.pad(each, [(0, more) for more in np.subtract(shape, each.shape)]))
        for each in (ours, theirs)
    )
    product = cv2.mulSpectrums(there, here, 0, conjB=True)
    return np.asarray(cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT))


def _textures_agree(ours: Landmarks, theirs: Landmarks, fit: _Fit) -> bool:
    if (aligned := _aligned(ours, theirs, fit)) is None:
        return False
    here, there, both = aligned
    detail = both.sum() * min(_fineness(here), _fineness(there))
    if detail < DETAIL[0]:
        return False

    def local(product: Array) -> Array:
        return np.asarray(cv2.blur(product * both, (WINDOW, WINDOW))[::2, ::2][both[::2, ::2] > 0])

    correlations = local(here * there) / np.sqrt((local(here**2) * local(there**2)).clip(1))
    if np.quantile(correlations, POOREST) >= np.interp(detail, DETAIL, LEAST_CORRELATION):
        return True
    # The bare glass of a sparse film shows only grain, so try the windows that hold more.
    structure = np.maximum(*(local(cv2.blur(each, (5, 5)) ** 2) for each in (here, there)))
    holds = structure >= np.quantile(structure, 0.95) / 3
    # If the stage did not move, dust agrees too. Then next to nothing else may differ.
    middle = np.array(ours.texture.shape[::-1]) / 2
    is_still = np.hypot(*(transform(middle, fit.matrix) - middle)) < 2 * WINDOW
    poorest = np.quantile(correlations[holds], 0.02 if is_still else POOREST / 2)
    return bool(detail * holds.mean() >= DETAIL[1] and poorest >= LEAST_CORRELATION[1])


def _aligned(ours: Landmarks, theirs: Landmarks, fit: _Fit) -> tuple[Array, Array, Array] | None:
    """Lay our texture over the part of theirs that it covers, with a mask of what both show."""
    size = theirs.texture.shape[::-1]
    both = cv2.warpAffine(ours.lit, fit.matrix, size, flags=cv2.INTER_NEAREST) & theirs.lit
    left, top, width, height = cv2.boundingRect(both)
    if min(width, height) < 2:
        return None
    part = np.s_[top : top + height, left : left + width]
    # The photo that shows the film larger has detail that the other lacks.
    zoom = np.hypot(*fit.matrix[0, :2])
    here, there = _softened(ours.texture, 1 / zoom), _softened(theirs.texture, zoom)
    if fit.bend is None:
        here = cv2.warpAffine(here, fit.matrix, size, borderMode=cv2.BORDER_REPLICATE)[part]
    else:
        y, x = np.mgrid[part].astype(np.float32)
        sources = _terms(x, y) @ fit.bend.astype(np.float32)
        here = cv2.remap(here, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR)
    return here, there[part], both[part]


def _softened(texture: Array, zoom: float) -> Array:
    raster = _centred(texture)
    return cv2.GaussianBlur(raster, (0, 0), np.sqrt(zoom**2 - 1)) if zoom > 1.1 else raster


def _fineness(raster: Array) -> float:
    """Roughly, how many independent samples of the texture a pixel is worth."""
    steps = sum(np.mean(np.diff(raster, axis=axis) ** 2) for axis in (0, 1))
    return float(steps / max(np.mean(raster**2), 1))
