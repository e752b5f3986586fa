"""Pictures of cells. The worker cuts the likely ones once, into a file of tiles for each field."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
from django.http import Http404

from diagnosis import storage
from diagnosis.models import Analysis, Field
from diagnosis.vision import analysis as vision
from diagnosis.vision import images
from diagnosis.vision.analysis import INFECTED, UNINFECTED, WHITE_CELL, Cell
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.boxes import resize
from diagnosis.vision.images import Picture
from labsite.outages import is_outage

SIDE = 192
# A tile is this many times as wide as its cell or, in a thick film, at least as a white cell.
CONTEXT = 1.5
# A file of tiles is their JPEGs, one after another, so that any can be sent without decoding.
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
# Up to release 0.3.0 it was one picture, with this many tiles in a row.
SHEET_COLUMNS = 8
# The bench cuts any further cells from the photo itself.
MAX_TILES = 400
# So that even a clean slide has cells to look at.
RUNNERS_UP = 2
# With cells this wide, a pixel covers about 0.13 µm: half of what an oil objective can resolve.
SHARP_CELL = 56
PREVIEW_SIDE = 800
THUMBNAIL_SIDE = 200
# No parasite can be seen in a thumbnail, and a scanned slide keeps hundreds of them for good.
THUMBNAIL_QUALITY = 75


class PictureUnavailable(Http404, FileNotFoundError):
    """A stored picture is lost or damaged. A page or the API answers 404."""


def choose(cells: Sequence[Cell], doubt_threshold: float) -> list[int]:
    """List the cells to tile: suspects and doubtful cells, runners-up, then white cells."""
    ranked = sorted(range(len(cells)), key=lambda index: -cells[index].p_infected)
    is_likely = [cell.label == INFECTED or cell.is_doubtful(doubt_threshold) for cell in cells]
    likely, rest = [i for i in ranked if is_likely[i]], [i for i in ranked if not is_likely[i]]
    runners_up = [i for i in rest if cells[i].label == UNINFECTED][:RUNNERS_UP]
    return (likely + runners_up + [i for i in rest if cells[i].label == WHITE_CELL])[:MAX_TILES]


def shows_all_detail(picture: Picture, found: vision.Analysis) -> bool:
    """Tell whether tiles from the analysed picture are as sharp as those from the whole photo."""
    width = found.white_cell_width or np.median([c.box[2] - c.box[0] for c in found.cells])
    return bool(picture.scale == 1 or width * picture.scale >= SHARP_CELL)


def tile(picture: Picture, boxes: Iterable[Sequence[int]], white_cell_width: int) -> bytes:
    """Make the file of tiles for these boxes."""
    return b"".join(images.encode(_around(picture, box, white_cell_width)) for box in boxes)


def preview(picture: Picture) -> bytes:
    return images.encode(_reduced(picture, PREVIEW_SIDE))


def thumbnail_of(picture: Picture) -> bytes:
    return images.encode(_reduced(picture, THUMBNAIL_SIDE), THUMBNAIL_QUALITY)


def read_photo(field: Field) -> bytes:
    """Return the stored photo, to analyse. FileNotFoundError if it is lost or was deleted."""
    return storage.read(field.image.name)


def open_picture(field: Field) -> Picture:
    return _at_full_size(field, images.decode(read_photo(field)))


def open_to_crop(field: Field) -> Picture:
    """Decode the photo at full size, for sharp tiles. The models may see it reduced."""
    with images.decoded(read_photo(field), to_crop=True) as picture:
        return _at_full_size(field, picture)


def open_preview(field: Field) -> Picture:
    with _decoded(field.analysis.preview.name, to_crop=False) as picture:
        return _at_full_size(field, picture)


def tiled_boxes(analysis: Analysis) -> list[tuple[int, ...]]:
    return [analysis.model_cells[index].box for index in analysis.tiled]


def cut(field: Field, box: Sequence[int]) -> Pixels:
    """Return one cell: from the tiles where it is among them, which spares decoding the photo."""
    analysis = getattr(field, "analysis", None)
    if analysis and tuple(box) in (boxes := tiled_boxes(analysis)):
        with suppress(PictureUnavailable), _reading():
            found = stored_tiles(analysis)[boxes.index(tuple(box))]
            return images.decode(found).pixels if isinstance(found, bytes) else found
    with _photo_to_crop(field) as picture:
        return _around(picture, box, analysis.white_cell_width if analysis else 0)


def tiles_of(analysis: Analysis, indices: Iterable[int]) -> dict[int, bytes]:
    """Give the JPEG of each of these cells that has a tile. Lost tiles are cut again."""
    wanted = [index for index in indices if index in analysis.tiled]
    if not wanted:
        return {}
    try:
        stored = dict(zip(analysis.tiled, stored_tiles(analysis), strict=True))
    except PictureUnavailable:
        with _photo_to_crop(analysis.field) as picture:
            cells, width = analysis.model_cells, analysis.white_cell_width
            stored = {index: _around(picture, cells[index].box, width) for index in wanted}
    return {
        index: found if isinstance(found := stored[index], bytes) else images.encode(found)
        for index in wanted
    }


def stored_tiles(analysis: Analysis) -> Sequence[bytes | Pixels]:
    """Read the tiles, in the order of `tiled`: as JPEGs, or as pixels from an older sheet."""
    with _reading():
        data, count = storage.read(analysis.tiles.name), len(analysis.tiled)
        if not (data.startswith(JPEG_START) and data.endswith(JPEG_END)):
            raise PictureUnavailable
        parts = data[2:-2].split(JPEG_END + JPEG_START)
        if len(parts) == count:
            return [JPEG_START + part + JPEG_END for part in parts]
        with images.decoded(data, to_crop=True) as sheet:
            tiles = [sheet.pixels[_window(place)].copy() for place in range(count)]
    if any(each.shape[:2] != (SIDE, SIDE) for each in tiles):
        raise PictureUnavailable
    return tiles


def remake_preview(field: Field) -> bytes:
    with _decoded(field.image.name, PREVIEW_SIDE, to_crop=False) as picture:
        return preview(picture)


def thumbnail(analysis: Analysis) -> bytes:
    """Reduce the preview or, if that is lost, the photo."""
    for name in (analysis.preview.name, analysis.field.image.name):
        with suppress(PictureUnavailable), _decoded(name, THUMBNAIL_SIDE // 2, False) as picture:
            return thumbnail_of(picture)
    raise PictureUnavailable


def upright_photo(field: Field) -> bytes:
    """Return the photo as a JPEG that is upright and sRGB without the help of any tag."""
    with _reading():
        return images.upright_copy(read_photo(field), field.fingerprint)


def best_file(field: Field) -> str:
    """Name the photo's file, or its preview's once the photo was deleted to free the disk."""
    return (field.analysis.preview if field.photo_deleted_at else field.image).name or ""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, images.ImageError) as error:
        if isinstance(error, OSError) and is_outage(error):
            raise
        raise PictureUnavailable from error


@contextmanager
def _decoded(
    name: str | None, enough: int | None = None, to_crop: bool = True
) -> Iterator[Picture]:
    with _reading(), images.decoded(storage.read(name), enough, to_crop=to_crop) as picture:
        yield picture


@contextmanager
def _photo_to_crop(field: Field) -> Iterator[Picture]:
    with _decoded(best_file(field)) as picture:
        yield _at_full_size(field, picture)


def _reduced(picture: Picture, long_side: int) -> Pixels:
    scale = min(long_side / max(picture.pixels.shape), 1)
    height, width = (max(round(side * scale), 1) for side in picture.pixels.shape[:2])
    return resize(picture.pixels, width, height)


def _at_full_size(field: Field, picture: Picture) -> Picture:
    """Give a picture the field's coordinates. The largest photos were once stored reduced."""
    return replace(picture, width=field.width, height=field.height)


def _around(picture: Picture, box: Sequence[int], white_cell_width: int) -> Pixels:
    """Cut a tile. `squareAround` in the bench's pictures.js must give the same square."""
    width = max(box[2] - box[0], box[3] - box[1], 1)
    return np.ascontiguousarray(picture.crop(box, SIDE, CONTEXT * max(white_cell_width / width, 1)))


def _window(place: int) -> tuple[slice, slice]:
    row, column = divmod(place, SHEET_COLUMNS)
    return slice(row * SIDE, (row + 1) * SIDE), slice(column * SIDE, (column + 1) * SIDE)
