"""The one entry point for pixels: file bytes in, an upright sRGB raster out."""

import hashlib
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from diagnosis.vision.arrays import Pixels
from diagnosis.vision.boxes import cut_square

MAX_BYTES = 80 * 1024 * 1024
MAX_PIXELS = 210_000_000
MIN_SIDE = 16
# JPEG, which fields are stored as, holds no more.
MAX_SIDE = 65_000
# Larger photos are decoded at a half, a third... of their size.
WORKING_PIXELS = 52_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIF")
# What each EXIF orientation asks for: a turn, and then a flip as OpenCV numbers them.
QUARTER_TURNS = {
    **dict.fromkeys((5, 6), cv2.ROTATE_90_CLOCKWISE),
    **dict.fromkeys((7, 8), cv2.ROTATE_90_COUNTERCLOCKWISE),
}
FLIPS = {2: 1, 3: -1, 4: 0, 5: 1, 7: 1}
# Despite their names, these flags only reduce.
JPEG_REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}

pillow_heif.register_heif_opener()
# Pillow's own limit is lower than ours, which `_open` checks from the header.
Image.MAX_IMAGE_PIXELS = None


class ImageError(ValueError):
    """The file cannot be used, and the message tells its owner why."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Picture:
    """`width` and `height` are the upright full size; `pixels` may be a reduced copy."""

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

    def crop(self, box: Sequence[float], side: int = 192, context: float = 1.5) -> Pixels:
        """A square of `side` pixels round a box given in full-size coordinates."""
        x0, y0, x1, y1 = (value * self.scale for value in box)
        extent = max(x1 - x0, y1 - y0) * context
        return cut_square(self.pixels, (x0 + x1) / 2, (y0 + y1) / 2, extent, side, fill=0)

    def fingerprint(self) -> str:
        """Equal for the same pixels, whatever the file's name and metadata."""
        digest = hashlib.sha256(repr(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        return digest.hexdigest()


def decode(data: bytes, enough: int | None = None) -> Picture:
    """Decode a file. A JPEG may come reduced, for speed, down to a short side of `enough`."""
    try:
        image = _open(data)
        width, height = _upright_size(image)
        return Picture(_upright_srgb(image, data, enough), width, height)
    except ImageError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError(
            "not_an_image",
            "The file is not an image. Send a JPEG, HEIC, PNG, TIFF, WebP or BMP photo.",
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # Each decoder has its own ways to fail on broken bytes.
        raise ImageError(
            "damaged", "The image is damaged or was cut off. Send the whole file again."
        ) from error


def encode(pixels: Pixels) -> bytes:
    """A JPEG with no metadata. Colour keeps full resolution, as a chromatin dot is tiny."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 95]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    written, data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    if not written:
        raise OSError("The picture could not be written as a JPEG.")
    return data.tobytes()


def _open(data: bytes) -> Image.Image:
    if not data:
        raise ImageError("empty", "The file is empty.")
    if len(data) > MAX_BYTES:
        raise ImageError("too_many_bytes", f"The file is over the limit of {MAX_BYTES >> 20} MB.")
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    size = f"The image is {image.width}×{image.height} pixels"
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise ImageError(
            "too_many_pixels",
            f"{size}, over the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side.",
        )
    if min(image.size) < MIN_SIDE:
        raise ImageError("too_small", f"{size}, under the least of {MIN_SIDE} a side.")
    return image


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow reports a TIFF's size already turned.
    turned = image.format != "TIFF" and _orientation(image) in QUARTER_TURNS
    return (image.height, image.width) if turned else image.size


def _upright_srgb(image: Image.Image, data: bytes, enough: int | None) -> Pixels:
    profile, width = image.info.get("icc_profile"), image.width
    reduction = max(_needed_reduction(image), min(image.size) // enough if enough else 1)
    image.draft(None, (image.width // reduction, image.height // reduction))
    is_jpeg = isinstance(image, JpegImageFile) and image.mode == "RGB"
    if is_jpeg and _needed_reduction(image) == 1 and not _into_srgb(profile, "RGB"):
        return _turned(
            _plain_jpeg(data, 2 ** round(math.log2(width / image.width))), _orientation(image)
        )
    if _is_deep(image, data):
        image = _eight_bit(image, data)
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        # What is transparent was not lit, like the surround of an eyepiece.
        backdrop = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if (reduction := _needed_reduction(image)) > 1:
        image = image.reduce(reduction)
    if transform := _into_srgb(profile, image.mode):
        image = transform.apply(image)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _plain_jpeg(data: bytes, reduction: int) -> Pixels:
    """The very pixels that Pillow gives, without its three copies of them."""
    flags = JPEG_REDUCTIONS[reduction] | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise OSError("unreadable JPEG")
    return pixels


def _orientation(image: Image.Image) -> int | None:
    return image.getexif().get(ExifTags.Base.Orientation)


def _turned(pixels: Pixels, orientation: int | None) -> Pixels:
    """OpenCV does this in under half of Pillow's time."""
    if orientation in QUARTER_TURNS:
        pixels = cv2.rotate(pixels, QUARTER_TURNS[orientation])
    return cv2.flip(pixels, FLIPS[orientation]) if orientation in FLIPS else pixels


def _needed_reduction(image: Image.Image) -> int:
    return math.ceil(math.sqrt(image.width * image.height / WORKING_PIXELS))


def _is_deep(image: Image.Image, data: bytes) -> bool:
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8)
    return image.format == "PNG" and data[24] == 16  # The header's bit depth.


def _eight_bit(image: Image.Image, data: bytes) -> Image.Image:
    """Scale by the bits in use. Pillow would keep the top byte: near black for 12-bit cameras."""
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    deep = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if deep is None:
        raise OSError("unreadable 16-bit image")
    # A percentile, so that one hot pixel does not decide.
    peak = float(np.percentile(deep[::4, ::4], 99.9))
    tops = (1, 255, 1023, 4095, 16383, 65535)
    top = next((top for top in tops if peak <= top), peak)
    result = Image.fromarray(cv2.convertScaleAbs(deep, alpha=255 / top)[..., ::-1])
    if image.format != "TIFF":  # OpenCV turns a TIFF whatever it is told.
        result.info["exif"] = image.getexif().tobytes()
    return result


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
    """Spares converting what is sRGB already. A profile's name is no guide to that."""
    swatch = Image.fromarray(np.array([[[200, 90, 120], [40, 160, 60], [70, 70, 220]]], np.uint8))
    return (
        mode != "RGB" or np.abs(np.array(transform.apply(swatch), int) - np.array(swatch)).max() > 1
    )
