"""Finds the part of an image that shows the film: inside any border, caption or eyepiece rim."""

from itertools import pairwise

import cv2
import numpy as np

from diagnosis.vision.arrays import Array, Pixels

# The work is done on single pixels taken at even steps, about this many along the longer side.
THUMBNAIL = 320
LEAST_SIDE = 8
# Levels out of 255: what JPEG does to a drawn colour, the least step at a margin, and black.
SAME_COLOUR, STEP, BLACK = 4, 10, 24
# A larger step than this between neighbours is more likely print than the edge of a cell.
LETTERING = 110
# Light that fades by less than this share for each thumbnail pixel is shading, not a rim.
FADE = 0.03
# A part is lit if it has this share of the light near it, and is not too dark to show a cell.
LIT_SHARE, LEAST_LIGHT = 0.45, 12

Window = tuple[int, int, int, int]


def find_lit_area(pixels: Pixels) -> tuple[Window, Array | None]:
    """Return the lit area's bounding box, and its outline unless it fills that box."""
    left, top, right, bottom = frame = _inside_margins(pixels)
    outline = _find_outline(pixels[top:bottom, left:right])
    if outline is None:
        return frame, None
    outline = outline + (left, top)
    x0, y0 = np.maximum(np.floor(outline.min(0)), (left, top)).astype(int).tolist()
    x1, y1 = np.minimum(np.ceil(outline.max(0)), (right, bottom)).astype(int).tolist()
    return (x0, y0, x1, y1), outline


def _thumbnail(pixels: Pixels) -> tuple[Pixels, int]:
    step = max(max(pixels.shape[:2]) // THUMBNAIL, 1)
    rows = pixels[step // 2 :: step]
    return rows.take(np.arange(step // 2, pixels.shape[1], step), axis=1), step


def _brightest_channel(pixels: Pixels) -> Array:
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)


def _difference(first: Pixels, second: Pixels) -> Array:
    return _brightest_channel(cv2.absdiff(first, second))


def _inside_margins(pixels: Pixels) -> Window:
    """Cut off what a program drew round the photo: a border, a caption strip, a screen's bars."""
    sample, step = _thumbnail(pixels)
    top, left, bottom, right = 0, 0, len(sample), sample.shape[1]
    for _ in range(4):  # A bar may span the image only once its neighbours are gone.
        before = (top, left, bottom, right)
        top, bottom = np.add(top, _photo_rows(sample[top:bottom, left:right]))
        left, right = np.add(left, _photo_rows(cv2.transpose(sample[top:bottom, left:right])))
        if (top, left, bottom, right) == before:
            break
    return (
        int(left * step),
        int(top * step),
        pixels.shape[1] if right == sample.shape[1] else int(right * step),
        pixels.shape[0] if bottom == len(sample) else int(bottom * step),
    )


def _photo_rows(sample: Pixels) -> tuple[int, int]:
    """Split the rows at the margins' edges, and span every band that holds a photo."""
    if min(sample.shape[:2]) < 2 * LEAST_SIDE:
        return 0, len(sample)
    along = _difference(sample[:, 1:], sample[:, :-1])
    # Across two rows, since the one between them may be a blend.
    stepped = _difference(sample[2:], sample[:-2])[:, 1:] > STEP
    plain, black = along <= SAME_COLOUR, _brightest_channel(sample)[:, 1:] <= BLACK
    edges = np.zeros(len(sample), bool)
    for side in (slice(2, None), slice(-2)):
        straight = stepped & plain[side]
        # The rim of an eyepiece is nearly straight for a while, so black must run further.
        edges[1:-1] |= _has_run(straight & ~(black[2:] | black[:-2]), 0.3)
        edges[1:-1] |= _has_run(straight, 0.55)
    if not edges.any():
        return 0, len(sample)
    # A photo varies a little almost everywhere. What is drawn is plain, but for its lettering.
    grain = ((along > 0) & (cv2.dilate(along, _square(5)) < LETTERING) & ~black).sum(1)
    cuts = [-1, *np.flatnonzero(edges).tolist(), len(sample)]
    bands = [(above + 1, below) for above, below in pairwise(cuts) if below - above > LEAST_SIDE]
    amounts = [grain[start:end].sum() for start, end in bands]
    if not any(amounts):
        return 0, len(sample)
    # A scale line splits a photo too. Both sides of it are then as rich in grain.
    densities = [
        amount / (end - start) for amount, (start, end) in zip(amounts, bands, strict=True)
    ]
    usual = densities[int(np.argmax(amounts))]
    kept = [band for band, density in zip(bands, densities, strict=True) if density > 0.4 * usual]
    return max(kept[0][0] - 1, 0), min(kept[-1][1] + 1, len(sample))


def _has_run(marks: Array, share: float) -> Array:
    """Tell which rows are marked almost without a gap along this share of their length."""
    length = max(round(marks.shape[1] * share), LEAST_SIDE)
    sums = cv2.boxFilter(
        marks.view(np.uint8),
        cv2.CV_16U,
        (length, 1),
        normalize=False,
        borderType=cv2.BORDER_CONSTANT,
    )
    return np.asarray(sums.max(1) >= 0.9 * length)


def _find_outline(pixels: Pixels) -> Array | None:
    sample, step = _thumbnail(pixels)
    if min(sample.shape[:2]) < LEAST_SIDE:
        return None
    light = _brightest_channel(sample) * ~_painted_surround(sample)
    light = cv2.medianBlur(_without_lettering(light), 3)
    bright = float(np.percentile(light, 99))
    largest = _largest_part(light > bright / 4)
    well_lit = largest & (light > LIT_SHARE * bright)
    if well_lit.sum() < LEAST_SIDE**2:
        return None
    if _fills(_hull(largest), light):
        hull = _disc_in_glare(light, bright)
    else:
        hull = _with_dim_side(light, bright, well_lit)
    if hull is None or _fills(hull, light):
        return None
    outline = hull.astype(float)
    # Pull the rim in, past its coloured fringe.
    spokes = outline - outline.mean(0)
    outline -= spokes / np.hypot(*spokes.T)[:, None].clip(1) * 0.75
    wide_enough = np.ptp(outline, axis=0).min() > LEAST_SIDE
    return np.asarray((outline + 0.5) * step) if wide_enough else None


def _disc_in_glare(light: Array, bright: float) -> Array | None:
    """Find an eyepiece's disc by its sharp rim, where glare keeps the surround from being black."""
    for share in (LIT_SHARE, 0.6, 0.75):
        hull = _hull(_largest_part(light > share * bright))
        if not _fills(hull, light):
            least, most = _across_rim(light, hull)
            if (least < 0.75 * most).mean() > 0.7:
                return hull
    return None


def _with_dim_side(light: Array, bright: float, well_lit: Array) -> Array:
    """Outline the well-lit part, and whatever the light fades gently into."""
    hull = _hull(well_lit)
    least, most = _across_rim(light, hull)
    if ((least > 0.75 * most) & (most > 0.4 * bright) & (least < 0.6 * bright)).mean() < 0.1:
        return hull
    shaded = _largest_part(light > np.maximum(LIT_SHARE * _light_nearby(light), LEAST_LIGHT))
    wider = _hull(shaded | well_lit)
    added = _filled(wider, light) & ~_filled(hull, light)
    return wider if added.mean() > 0.01 and shaded[added].mean() > 0.8 else hull


def _across_rim(light: Array, hull: Array) -> tuple[Array, Array]:
    """Return the least and the most background light near each point of an outline."""
    background = cv2.morphologyEx(light, cv2.MORPH_CLOSE, _square(25))
    rim = cv2.polylines(np.zeros_like(light), [hull], True, 1) > 0
    return cv2.erode(background, _square(7))[rim], cv2.dilate(background, _square(7))[rim]


def _fills(hull: Array, raster: Array) -> bool:
    return bool(cv2.contourArea(hull) > 0.97 * (raster.shape[0] - 1) * (raster.shape[1] - 1))


def _without_lettering(light: Array) -> Array:
    """Black out thin, bright strokes on black, which would otherwise join the lit area."""
    solid = cv2.dilate(cv2.morphologyEx(light, cv2.MORPH_OPEN, _square(5)), _square(5))
    return np.where((solid <= BLACK) & (light > 3 * BLACK), solid, light)


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _painted_surround(sample: Pixels) -> Array:
    """Mark the plain colour round a photo that was cut out as a disc, or turned."""
    nothing = np.zeros(sample.shape[:2], bool)
    corners = sample[[0, 0, -1, -1], [0, -1, 0, -1]]
    if corners.max() <= 2 * BLACK or np.ptp(corners, axis=0).max() > SAME_COLOUR:
        return nothing
    unlike = _difference(sample, np.full_like(sample, corners[0]))
    painted = unlike <= SAME_COLOUR
    rest = cv2.morphologyEx((~painted).astype(np.uint8), cv2.MORPH_OPEN, _square(5))
    if rest.mean() < 0.2:
        return nothing
    inside = _filled(_hull(rest), rest)
    rim = inside & (cv2.erode(inside.astype(np.uint8), _square(7)) == 0)
    # A film's own background would also show between its cells, and change only gradually.
    if not rim.any() or painted[inside].mean() > 0.03 or np.quantile(unlike[rim], 0.3) < STEP:
        return nothing
    return np.asarray(cv2.erode(inside.astype(np.uint8), _square(3)) == 0)


def _light_nearby(light: Array, reduction: int = 4) -> Array:
    """Give each pixel the most light that any other has, less what may fade on the way."""
    spread = cv2.dilate(light, _square(reduction))[::reduction, ::reduction]
    nearby = spread.astype(np.float32)
    for turn in range(max(nearby.shape) // 2):
        # Taking turns, the two shapes spread about evenly in all directions.
        shape = cv2.getStructuringElement(cv2.MORPH_CROSS if turn % 2 else cv2.MORPH_RECT, (3, 3))
        nearby = np.maximum(nearby, cv2.dilate(nearby, shape) * (1 - FADE) ** reduction)
    return cv2.resize(nearby, light.shape[::-1])


def _largest_part(lit: Array) -> Array:
    # Deeply stained cells are as dark as the surround, but they are not as wide.
    wide = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    closed = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_CLOSE, wide)
    count, parts, stats, _ = cv2.connectedComponentsWithStats(closed)
    return np.asarray(parts == 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else lit)


def _hull(mask: Array) -> Array:
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return cv2.convexHull(np.vstack(contours))[:, 0]


def _filled(hull: Array, like: Array) -> Array:
    return np.asarray(cv2.fillConvexPoly(np.zeros(like.shape, np.uint8), hull, 1) > 0)
