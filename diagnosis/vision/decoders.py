"""One decoder for each family of image files. Each reads a file whole, or raises."""

import io
import logging
import math
import re
from itertools import islice

import cv2
import numpy as np
import pillow_heif
import simplejpeg
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from diagnosis.vision import jpeg_padding
from diagnosis.vision.arrays import Array

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "AVIF", "HEIF")
SIGNATURES = rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyp(avi|hei|mif1)"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A larger JPEG is decoded at a half or a quarter of its size. No other format can be.
WORKING_PIXELS = 52_000_000
# Measured peaks of memory for each pixel, from the file's bytes to the stored form.
PEAK_BYTES = {"JPEG": 7, "WEBP": 18, "BMP": 9, "AVIF": 16, "HEIF": 11}
# The byte after 0xFF in JPEG's markers.
END_OF_IMAGE, START_OF_SCAN, APP, COMMENT = 0xD9, 0xDA, 0xE0, 0xFE
METADATA = {*range(APP, APP + 16), COMMENT}

pillow_heif.register_heif_opener()
# Pillow's own limit is lower than ours, which is checked from the header.
Image.MAX_IMAGE_PIXELS = None
# Blocks this large go back to the system when freed. Smaller ones stay with each thread.
Image.core.set_block_size(64 * 2**20)
# Its warnings quote a file's tags, which may name a patient.
logging.getLogger("tifffile").disabled = True


class ImageError(ValueError):
    """The file cannot be used. The message tells its owner why, and `count` is a figure in it."""

    def __init__(self, code: str, message: str, count: int = 0) -> None:
        super().__init__(message)
        self.code, self.count = code, count


class Decoder:
    """Reads a header when it is made, and pixels on request. This one leaves both to Pillow."""

    def __init__(self, data: bytes, image: Image.Image) -> None:
        self.data, self.image = data, image
        # As stored, before any turn.
        self.width, self.height = image.size
        self.profile: bytes | None = image.info.get("icc_profile")
        self.orientation = _orientation(image)
        self.images = getattr(image, "n_frames", 1)
        self.peak_bytes = PEAK_BYTES.get(image.format or "", 12)
        self.can_reduce = False

    def read(self, reduction: int) -> Array | Image.Image:
        """Return the raster as stored."""
        self.image.load()
        return self.image


class Jpeg(Decoder):
    """libjpeg-turbo, told to stop at its first warning where others paint the rest grey."""

    def __init__(self, data: bytes, image: JpegImageFile, scan_start: int) -> None:
        super().__init__(data, image)
        self.segments = image.applist
        self.end, self.later_markers = _image_end(data, scan_start)
        # A phone's further frames are a depth map, a gain map or a preview.
        self.images = 1
        # With several scans, every coefficient is held in memory whatever size is asked for.
        one_scan = START_OF_SCAN not in self.later_markers
        if (
            one_scan
            and data[scan_start - 3 : scan_start] == bytes(3)
            and "progressive" not in image.info
        ):
            # Some phones leave out the range of coefficients. That warning would hide any other.
            self.data = b"".join([data[: scan_start - 2], b"\x3f", data[scan_start - 1 :]])
        self.can_reduce = one_scan and image.mode != "CMYK"
        self.peak_bytes = PEAK_BYTES["JPEG"] if self.can_reduce else 3 * len(image.mode) + 1

    def read(self, reduction: int) -> Array | Image.Image:
        is_cmyk = self.image.mode == "CMYK"
        try:
            pixels = simplejpeg.decode_jpeg(
                self.data,
                "CMYK" if is_cmyk else "RGB",
                min_width=math.ceil(self.width / (8 if is_cmyk else reduction)),
                min_height=math.ceil(self.height / (8 if is_cmyk else reduction)),
                strict=True,
            )
            if not is_cmyk:
                return np.asarray(pixels)
        except ValueError as error:
            # The quirks of some cameras cost no pixel.
            if "extraneous bytes" in str(error):
                jpeg_padding.require_intact(self.data[: self.end])
            elif not re.search("subsampling|unknown JFIF", str(error)):
                raise
        self.image.draft(None, (self.width // reduction, self.height // reduction))
        self.image.load()
        return self.image

    def without_metadata(self, keep_profile: bool) -> bytes | None:
        """Return the file with only what decoding needs, or None if that takes encoding again."""
        if self.later_markers & METADATA:
            return None
        parts, place = [], 0
        for name, body in self.segments:
            marker = COMMENT if name == "COM" else APP + int(name.removeprefix("APP"))
            start = self.data.index(segment := _segment(marker, body), place)
            parts.append(self.data[place:start])
            place = start + len(segment)
            # The first two say which colour space the data is in.
            if name == "APP0" and body.startswith(b"JFIF\0"):
                parts.append(_segment(marker, b"JFIF\0\1\1\0\0\1\0\1\0\0"))
            elif name == "APP14" and body.startswith(b"Adobe"):
                parts.append(_segment(marker, body[:12]))
            elif name == "APP2" and body.startswith(b"ICC_PROFILE\0") and keep_profile:
                parts.append(segment)
        if self.orientation in range(2, 9):
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = int(self.orientation or 1)
            parts.append(_segment(APP + 1, exif.tobytes()))
        return b"".join([*parts, memoryview(self.data)[place : self.end]])


class Png(Decoder):
    """libpng, which checks every checksum and keeps 16 bits where Pillow does neither."""

    def __init__(self, data: bytes, image: Image.Image) -> None:
        super().__init__(data, image)
        is_deep = data[24] == 16  # The header's bit depth.
        self.peak_bytes = 20 if is_deep else 10

    def read(self, reduction: int) -> Array:
        file = np.frombuffer(self.data, np.uint8)
        raster, kinds, blocks = cv2.imdecodeWithMetadata(file, flags=cv2.IMREAD_UNCHANGED)
        if raster is None:
            raise OSError("unreadable PNG")
        # A PNG may keep its tags after its pixels.
        for kind, block in zip(np.ravel(kinds), blocks, strict=True):
            if kind == cv2.IMAGE_METADATA_EXIF:
                (exif := Image.Exif()).load(block.tobytes())
                self.orientation = exif.get(ExifTags.Base.Orientation)
        if raster.ndim == 3:
            order = cv2.COLOR_BGR2RGB if raster.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
            cv2.cvtColor(raster, order, raster)
        return raster


class Tiff(Decoder):
    """tifffile, which knows every layout of samples and which pages are mere thumbnails."""

    MOST_PAGES = 100
    # None, Deflate twice, and PackBits. The rest is left to libtiff, in Pillow and OpenCV.
    UNPACKED_BY_TIFFFILE = (1, 8, 32946, 32773)
    COLOUR_FILTER, LINEAR_RAW, DNG_VERSION = 32803, 34892, 50706

    def __init__(self, data: bytes) -> None:
        self.data = data
        file = tifffile.TiffFile(io.BytesIO(data))
        top = [page.aspage() for page in islice(file.pages, self.MOST_PAGES)]
        below = [each for page in top for each in islice(page.pages or (), self.MOST_PAGES)]
        pages = top + [page.aspage() for page in below]
        if data[8:10] == b"CR" or any(
            page.photometric in (self.COLOUR_FILTER, self.LINEAR_RAW)
            or self.DNG_VERSION in page.tags
            for page in pages
        ):
            raise ImageError("raw", "This is a camera’s raw file. Send the photo as a JPEG.")
        self.page = page = max(pages, key=lambda page: page.imagewidth * page.imagelength)
        self.width, self.height = page.imagewidth, page.imagelength
        self.profile = page.iccprofile
        self.orientation = page.tags.valueof("Orientation")
        self.images = page.imagedepth + sum(
            other is not page and not self._is_thumbnail(other) for other in pages
        )
        # A file in one strip is held twice while it is unpacked.
        unpacked = max(page.nbytes, math.prod(page.chunks) * math.ceil(page.bitspersample / 8))
        self.peak_bytes = max(11, 3 + 2 * math.ceil(unpacked / max(self.width * self.height, 1)))
        self.can_reduce = False

    def read(self, reduction: int) -> Array | Image.Image:
        page, kinds = self.page, tifffile.PHOTOMETRIC
        parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if len(parts) < math.prod(page.chunked) or not all(
            start and length and start + length <= len(self.data) for start, length in parts
        ):
            raise OSError("a strip or tile is missing")
        is_plain = page.photometric in (kinds.RGB, kinds.MINISBLACK) and page.bitspersample % 8 == 0
        if is_plain and page.compression in self.UNPACKED_BY_TIFFFILE and page.predictor <= 2:
            return self._samples()
        if page.is_subifd:
            raise self._unsupported()
        self.orientation = None  # Both libraries below turn it.
        is_deep = page.bitspersample > 8
        if is_deep and page.planarconfig == tifffile.PLANARCONFIG.CONTIG:
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
            file = np.frombuffer(self.data, np.uint8)
            _, (raster,) = cv2.imdecodemulti(file, flags, range=(page.index, page.index + 1))
            return raster
        image = Image.open(io.BytesIO(self.data), formats=["TIFF"])
        image.seek(page.index)
        image.load()
        # Pillow keeps only the top byte of each colour, which says little of a 12-bit camera's.
        if is_deep and image.mode.startswith("RGB") and np.max(image.getextrema()[:3]) < 64:
            raise self._unsupported()
        return np.asarray(image) if is_deep and len(image.getbands()) == 1 else image

    def _samples(self) -> Array:
        page = self.page
        raster = page.asarray(squeeze=False, maxworkers=1, buffersize=2**22)
        planes, _, height, width, samples = raster.shape
        raster = np.moveaxis(raster[:, 0], 0, -2).reshape(height, width, planes * samples)
        has_alpha = any(page.extrasamples[:1])
        # Some writers call three colour planes grey.
        colours = 3 if raster.shape[2] - has_alpha >= 3 else 1
        return np.asarray(raster[..., : colours + has_alpha])

    def _unsupported(self) -> ImageError:
        message = "This kind of TIFF cannot be read. Save it without compression, or as a PNG."
        return ImageError("unsupported", message)

    def _is_thumbnail(self, other: tifffile.TiffPage) -> bool:
        scale = other.imagewidth / self.width
        same_shape = abs(other.imagelength - scale * self.height) <= 2
        return other.is_mask or (scale < 1 and other.is_reduced) or (scale <= 0.5 and same_shape)


def open_decoder(data: bytes) -> Decoder:
    """Choose by the file's content, since names mislead."""
    if data.startswith(TIFF_SIGNATURES):
        return Tiff(data)
    file = io.BytesIO(data)
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError as error:
        if re.match(SIGNATURES, data, re.DOTALL):
            raise OSError("an image with a broken header") from error
        raise
    if isinstance(image, JpegImageFile):
        # Opened again as a plain JPEG, which leaves the file at the start of its first scan.
        file.seek(0)
        image = JpegImageFile(file)
        return Jpeg(data, image, file.tell())
    return Png(data, image) if image.format == "PNG" else Decoder(data, image)


def with_comment(jpeg: bytes, comment: bytes) -> bytes:
    """Add a comment to a JPEG, after the JFIF segment that must come first."""
    place = 4 + int.from_bytes(jpeg[4:6])
    return jpeg[:place] + _segment(COMMENT, comment) + jpeg[place:]


def _image_end(jpeg: bytes, scan_start: int) -> tuple[int, set[int]]:
    """Find where a JPEG's first image ends, and the markers on the way."""
    every, seen, step = np.frombuffer(jpeg, np.uint8), set(), 2**18
    for start in range(scan_start, len(jpeg), step):
        piece = every[start : start + step + 1]
        places = np.flatnonzero(piece[:-1] == 0xFF) + 1
        markers = piece[places].tobytes()
        last = markers.find(END_OF_IMAGE)
        seen |= set(markers if last < 0 else markers[:last])
        if last >= 0:
            return start + int(places[last]) + 1, seen
    raise OSError("a JPEG with no end")


def _orientation(image: Image.Image) -> int | None:
    try:
        # The base class's method, since a PNG's own would decode the whole file.
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except SyntaxError:  # Viewers ignore broken tags too.
        return None


def _segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
