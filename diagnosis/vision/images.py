"""The one entry point for pixels: file bytes in, an upright sRGB raster out."""

import hashlib
import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageCms, UnidentifiedImageError

from diagnosis.vision import decoders
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import cut_square
from diagnosis.vision.decoders import Decoder, Jpeg
from diagnosis.vision.decoders import ImageError as ImageError
from diagnosis.vision.decoding_budget import MemoryBudget
from diagnosis.vision.lighting import Lighting, measure_lighting

MAX_BYTES = 80 * 1024 * 1024
MAX_PIXELS = 210_000_000
MIN_SIDE = 16
# JPEG, which fields are stored as, holds no more.
MAX_SIDE = 65_000
# The EXIF orientations that swap the axes, and those that then mirror each axis.
SWAPPED, MIRRORED_X, MIRRORED_Y = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)
COPY_OF = b"Smearlab copy of "
# Colours are converted this many pixels at a time, so that no step copies the whole raster.
STRIP_PIXELS = 2**20

# For all that one process decodes at once. A file that alone needs more is refused.
budget = MemoryBudget(575 * 10**6)


@dataclass(frozen=True)
class Picture:
    """An upright sRGB raster. `width` and `height` are its full size; `pixels` may be reduced."""

    pixels: Pixels
    width: int
    height: int

    @classmethod
    def of(cls, pixels: Pixels) -> "Picture":
        return cls(pixels, pixels.shape[1], pixels.shape[0])

    @property
    def scale(self) -> float:
        """Held pixels for each full-size pixel."""
        return float(self.pixels.shape[1] / self.width)

    @cached_property
    def lighting(self) -> Lighting:
        return measure_lighting(self.pixels)

    def crop(self, box: Sequence[float], side: int = 192, context: float = 1.5) -> Pixels:
        """Cut a square of `side` pixels round a box given in full-size coordinates."""
        x0, y0, x1, y1 = (value * self.scale for value in box)
        extent = max(x1 - x0, y1 - y0) * context
        return cut_square(self.pixels, (x0 + x1) / 2, (y0 + y1) / 2, extent, side, fill=0)

    def fingerprint(self) -> str:
        """Hash the pixels, which are the same whatever the file's name and metadata."""
        digest = hashlib.sha256(repr(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Photo:
    """A file that was read whole, in its stored form. The size is the upright one."""

    jpeg: bytes
    fingerprint: str
    width: int
    height: int
    # The fingerprint of the photo that this is an `upright_copy` of, or "".
    copy_of: str = ""

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.jpeg).hexdigest()


def decode(data: bytes, enough: int | None = None) -> Picture:
    """Decode a file. A JPEG may come reduced, for speed, down to a short side of `enough`."""
    with decoded(data, enough) as picture:
        return picture


@contextmanager
def decoded(data: bytes, enough: int | None = None, *, to_crop: bool = False) -> Iterator[Picture]:
    """As `decode`, but count the picture against the memory budget until the block ends.

    With `to_crop`, it is turned upright as a view, which costs nothing but is slow to read whole.
    """
    decoder = _open(data)
    reduction = _reduction(decoder, enough)
    with budget.hold(decoder.width * decoder.height * decoder.peak_bytes // reduction**2):
        with _refusing_damage():
            picture = _read(decoder, reduction, to_crop)
        del decoder
        yield picture


def encode(pixels: Pixels, quality: int = 95) -> bytes:
    """Write a JPEG with no metadata. Colour keeps full resolution, as a chromatin dot is tiny."""
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, "RGB", "444", False))


def stored_form(data: bytes) -> bytes:
    """Return the JPEG that a file is stored and analysed as.

    A JPEG keeps its compressed data, its orientation and any colour profile, and loses all other
    metadata. Another format is turned upright, converted to sRGB and encoded.
    """
    if jpeg := _without_metadata(data):
        return jpeg
    with decoded(data) as picture:
        return encode(picture.pixels)


def prepare(data: bytes) -> Photo:
    """Check a file by decoding it whole, and return its stored form and fingerprint."""
    jpeg = _without_metadata(data)
    with decoded(jpeg or data) as picture:
        jpeg = jpeg or encode(picture.pixels)
        named = re.search(COPY_OF + b"([0-9a-f]{64})", data[:1024])
        copy_of = named[1].decode() if named else ""
        return Photo(jpeg, picture.fingerprint(), picture.width, picture.height, copy_of)


def read_header(data: bytes) -> tuple[int, int, int]:
    """Return the width and height as stored, and the EXIF orientation."""
    decoder = _open(data)
    if isinstance(decoder, decoders.Png) and b"eXIf" in data:
        with _refusing_damage():
            decoder.read(1)
    orientation = decoder.orientation if decoder.orientation in range(9) else 1
    return decoder.width, decoder.height, int(orientation or 1)


def upright_copy(stored: bytes, fingerprint: str) -> bytes:
    """Return a stored form as a JPEG that needs no tag, for programs that ignore them.

    If that takes encoding again, a comment names the original, so that it is known if sent back.
    """
    decoder = _open(stored)
    if decoder.orientation is None and not decoder.profile:
        return stored
    with decoded(stored) as picture:
        return decoders.with_comment(encode(picture.pixels), COPY_OF + fingerprint.encode())


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise ImageError(
            "not_an_image",
            "The file is not an image. Send a JPEG, HEIC, AVIF, PNG, TIFF, WebP or BMP photo.",
        ) from error
    except Exception as error:  # Each decoder has its own ways to fail on broken bytes.
        raise ImageError(
            "damaged", "The image is damaged or was cut off. Send the whole file again."
        ) from error


def _open(data: bytes) -> Decoder:
    """Read a file's header, and refuse it if it is past a limit."""
    if not data:
        raise ImageError("empty", "The file is empty.")
    if len(data) > MAX_BYTES:
        raise ImageError("too_many_bytes", f"The file is over the limit of {MAX_BYTES >> 20} MB.")
    with _refusing_damage():
        decoder = decoders.open_decoder(data)
    if decoder.images > 1:
        message = f"The file holds {decoder.images} images. Send each as a file of its own."
        raise ImageError("many_images", message, decoder.images)
    _require_size(decoder, MAX_PIXELS)
    if not decoder.can_reduce:
        _require_size(decoder, min(decoders.WORKING_PIXELS, budget.total // decoder.peak_bytes))
    return decoder


def _require_size(decoder: Decoder, most_pixels: int) -> None:
    sides = decoder.width, decoder.height
    size = f"The image is {decoder.width}×{decoder.height} pixels"
    if math.prod(sides) > most_pixels or max(sides) > MAX_SIDE:
        megapixels = most_pixels // 10**6
        raise ImageError(
            "too_many_pixels",
            f"{size}, over the limit for its format of {megapixels} megapixels "
            f"and {MAX_SIDE} pixels a side.",
            megapixels,
        )
    if min(sides) < MIN_SIDE:
        raise ImageError("too_small", f"{size}, under the least of {MIN_SIDE} a side.")


def _without_metadata(data: bytes) -> bytes | None:
    decoder = _open(data)
    if not isinstance(decoder, Jpeg):
        return None
    with _refusing_damage():
        keep_profile = _into_srgb(decoder.profile, "RGB") is not None
        jpeg = None if decoder.image.mode == "CMYK" else decoder.without_metadata(keep_profile)
    if jpeg is None:
        _require_size(decoder, decoders.WORKING_PIXELS)  # It is encoded again, at full size.
    return jpeg


def _reduction(decoder: Decoder, enough: int | None) -> int:
    """Choose 1, 2, 4 or 8: the most that `enough` allows, and the least that memory needs."""
    if not isinstance(decoder, Jpeg):
        return 1
    allowed = min(decoder.width, decoder.height) // enough if enough else 1
    needed = math.sqrt(decoder.width * decoder.height / decoders.WORKING_PIXELS)
    powers = (1, 2, 4, 8)
    return max(min(n for n in powers if n >= needed), *(n for n in powers if n <= max(allowed, 1)))


def _read(decoder: Decoder, reduction: int, as_view: bool) -> Picture:
    raster = decoder.read(reduction)
    if isinstance(raster, Image.Image):
        pixels = _from_pillow(raster, decoder.profile)
        raster.close()
    else:
        pixels = _from_array(raster, decoder.profile)
    # A decoder may have turned it already.
    size = pixels.shape[1::-1] if reduction == 1 else (decoder.width, decoder.height)
    del raster
    if decoder.orientation in SWAPPED:
        pixels, size = pixels.swapaxes(0, 1) if as_view else cv2.transpose(pixels), size[::-1]
    across, down = (decoder.orientation in each for each in (MIRRORED_X, MIRRORED_Y))
    if as_view:
        pixels = pixels[:: -1 if down else 1, :: -1 if across else 1]
    elif across or down:
        cv2.flip(pixels, -1 if across and down else int(across), pixels)
    return Picture(pixels, *size)


def _strips(width: int, height: int) -> list[slice]:
    rows = max(STRIP_PIXELS // width, 1)
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]


def _from_pillow(image: Image.Image, profile: bytes | None) -> Pixels:
    transform = _into_srgb(profile, "CMYK" if image.mode == "CMYK" else "RGB")
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for rows in _strips(*image.size):
        pixels[rows] = _srgb(image.crop((0, rows.start, image.width, rows.stop)), transform)
    return pixels


def _from_array(raster: Array, profile: bytes | None) -> Pixels:
    """Convert grey or RGB samples of any depth, with or without alpha."""
    transform = _into_srgb(profile, "RGB")
    raster = raster.reshape(*raster.shape[:2], -1)
    height, width, channels = raster.shape
    is_deep = raster.dtype != np.uint8
    if channels == 3 and not is_deep and not transform:
        return np.ascontiguousarray(raster)
    colours = raster[..., : 3 if channels >= 3 else 1]
    scale = 255 / _white_level(colours) if is_deep else 1
    pixels = np.empty((height, width, 3), np.uint8)
    for rows in _strips(width, height):
        strip = cv2.convertScaleAbs(colours[rows].clip(0), alpha=scale) if is_deep else raster[rows]
        pixels[rows] = _srgb(
            Image.fromarray(strip.squeeze(2) if strip.shape[2:] == (1,) else strip), transform
        )
    return pixels


def _white_level(deep: Array) -> float:
    """Find the top of the bits in use, since a 12-bit camera's top byte is near black."""
    # A percentile, so that one hot pixel does not decide.
    peak = float(np.percentile(deep[::4, ::4], 99.9))
    return next((top for top in (1, 255, 1023, 4095, 16383, 65535) if peak <= top), peak)


def _srgb(image: Image.Image, transform: ImageCms.ImageCmsTransform | None) -> Pixels:
    if image.has_transparency_data:
        # What is transparent was not lit, like the surround of an eyepiece.
        backdrop = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


def _into_srgb(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    if not profile:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        return transform if _changes_colours(transform, mode) else None
    except (OSError, ImageCms.PyCMSError):
        return None  # Viewers ignore a broken or grey profile too, so the user saw these colours.


def _changes_colours(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """Tell whether a profile differs from sRGB. Its name is no guide to that."""
    swatch = Image.fromarray(np.array([[[200, 90, 120], [40, 160, 60], [70, 70, 220]]], np.uint8))
    return (
        mode != "RGB" or np.abs(np.array(transform.apply(swatch), int) - np.array(swatch)).max() > 1
    )
