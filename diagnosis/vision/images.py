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
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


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
    turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (
        5,
        6,
        7,
        8,
    )
    return (image.height, image.width) if turned else image.size


def _upright_srgb(image: Image.Image, data: bytes, enough: int | None) -> Pixels:
    profile = image.info.get("icc_profile")
    reduction = max(_needed_reduction(image), min(image.size) // enough if enough else 1)
    image.draft(None, (image.width // reduction, image.height // reduction))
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
    return np.asarray(_to_srgb(image, profile))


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


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            transform = ImageCms.buildTransform(
                source, ImageCms.createProfile("sRGB"), image.mode, "RGB"
            )
            if _changes_colours(transform, image.mode):
                image = transform.apply(image)
        except (OSError, ImageCms.PyCMSError):
            pass  # Viewers ignore a broken or grey profile too, so the user saw these colours.
    return image if image.mode == "RGB" else image.convert("RGB")


def _changes_colours(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """Spares converting what is sRGB already. A profile's name is no guide to that."""
    swatch = Image.fromarray(np.array([[[200, 90, 120], [40, 160, 60], [70, 70, 220]]], np.uint8))
    return (
        mode != "RGB" or np.abs(np.array(transform.apply(swatch), int) - np.array(swatch)).max() > 1
    )
