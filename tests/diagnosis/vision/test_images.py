import io
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from diagnosis.vision import decoders, images
from diagnosis.vision.decoding_budget import MemoryBudget
from diagnosis.vision.images import ImageError, decode, prepare, stored_form
from diagnosis.vision.synthetic import draw_field

FIELD = draw_field(3, red_cells=20, infected=4).pixels
# How a camera stores an upright scene, for each EXIF orientation.
STORED = {
    1: None,
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def assert_is_the_field(picture, tolerance=2.5):
    assert (picture.height, picture.width, 3) == picture.pixels.shape == FIELD.shape
    assert np.abs(picture.pixels.astype(int) - FIELD).mean() < tolerance


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def refusal(data):
    with pytest.raises(ImageError) as caught:
        decode(data)
    return caught.value


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_turned_once(orientation, kind):
    image = Image.fromarray(FIELD)
    if STORED[orientation] is not None:
        image = image.transpose(STORED[orientation])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"enc_params": {"preset": "ultrafast"}} if kind == "HEIF" else {"speed": 10}
    if kind != "TIFF":
        options["quality"] = 90
    data = saved(image, kind, exif=exif.tobytes(), **options)
    assert_is_the_field(decode(data))
    with images.decoded(stored_form(data), to_crop=True) as picture:
        assert_is_the_field(picture, tolerance=3)


@pytest.mark.parametrize(
    "options",
    [{"subsampling": n} for n in range(3)] + [{"progressive": True}, {"keep_rgb": True}],
    ids=str,
)
@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
def test_a_jpeg_has_the_pixels_that_stored_fingerprints_were_made_from(options, reduction):
    data = saved(Image.fromarray(FIELD[:333, :421]), "JPEG", **options)
    image = Image.open(io.BytesIO(data))
    image.draft(None, (421 // reduction, 333 // reduction))
    assert np.array_equal(decode(data, 333 // reduction).pixels, image)


@given(st.floats(0.01, 0.99), st.booleans())
def test_a_jpeg_cut_off_anywhere_is_refused(share, progressive):
    data = saved(Image.fromarray(FIELD), "JPEG", progressive=progressive)
    assert refusal(data[: int(len(data) * share)]).code in ("damaged", "not_an_image")


@given(st.floats(0.05, 0.95), st.sampled_from(["L", "RGB", "CMYK"]), st.booleans())
def test_a_jpeg_that_lacks_a_part_is_refused_though_it_ends_well(share, mode, from_the_middle):
    data = saved(Image.fromarray(FIELD).convert(mode), "JPEG")
    place = int(len(data) * share)
    rest = data[place + len(data) // 25 :] if from_the_middle else b"\xff\xd9"
    assert refusal(data[:place] + rest).code in ("damaged", "not_an_image")


@given(st.floats(0.05, 0.99))
def test_a_jpeg_whose_end_was_never_written_is_refused(share):
    data = saved(Image.fromarray(FIELD), "JPEG", quality=95)
    kept = data[: int(len(data) * share)]
    assert refusal(kept.ljust(len(data) - 2, b"\0") + data[-2:]).code == "damaged"


def test_the_quirks_of_cameras_are_no_damage():
    data = saved(Image.fromarray(FIELD), "JPEG", quality=92)
    padded = data[:-2] + bytes(100) + data[-2:]
    odd_scan_header = data.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1)
    for quirky in (padded, odd_scan_header, data + b"a phone's own trailer"):
        assert quirky != data
        assert prepare(quirky).fingerprint == prepare(data).fingerprint
    assert refusal(odd_scan_header[: len(data) // 2] + data[-2:]).code == "damaged"


def test_a_png_with_a_changed_byte_or_too_few_rows_is_refused():
    data = bytearray(saved(Image.fromarray(FIELD), "PNG", compress_level=0))
    data[len(data) // 2] ^= 0x40
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 20, 20, 8, 0, 0, 0, 0))
    rows = png_chunk(b"IDAT", zlib.compress(bytes(21 * 10))) + png_chunk(b"IEND", b"")
    assert refusal(bytes(data)).code == refusal(data[:8] + header + rows).code == "damaged"


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "WEBP", "HEIF", "AVIF"])
def test_a_file_of_two_images_is_refused(kind):
    first, second = Image.fromarray(FIELD[:64, :64]), Image.fromarray(FIELD[100:164, 100:164])
    error = refusal(saved(first, kind, save_all=True, append_images=[second]))
    assert (error.code, error.count) == ("many_images", 2)
    assert "holds 2 images" in str(error)


def tiff(*pages):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for raster, options in pages:
            writer.write(raster, **{"photometric": "rgb", "metadata": None, **options})
    return file.getvalue()


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"tile": (64, 64), "byteorder": ">"}], ids=str
)
@pytest.mark.parametrize(("kind", "top"), [("u1", 255), ("u2", 4095), ("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_tiff_samples_are_read_in_any_layout(layout, kind, top, options):
    raster = (FIELD * (top / 255)).astype(kind)
    raster = np.moveaxis(raster, 2, 0) if layout == "separate" else raster
    tifffile.imwrite(
        file := io.BytesIO(), raster, photometric="rgb", planarconfig=layout, **options
    )
    assert_is_the_field(decode(file.getvalue()), tolerance=0.1)


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "jpeg"])
def test_a_compressed_tiff_is_read_and_turned(compression):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = Image.fromarray(FIELD).transpose(STORED[6])
    assert_is_the_field(decode(saved(image, "TIFF", compression=compression, exif=exif)))


@pytest.mark.parametrize("options", [{}, {"subfiletype": 1}, {"subfiletype": 1, "subifds": 1}])
def test_a_thumbnail_is_never_taken_for_the_photo(options):
    assert_is_the_field(decode(tiff((FIELD[::4, ::4], options), (FIELD, {}))), tolerance=0.1)


def test_a_raw_file_is_refused():
    mosaic = (FIELD[..., 1].astype(np.uint16), {"photometric": "cfa"})
    assert refusal(tiff((FIELD[::4, ::4], {"subfiletype": 1, "subifds": 1}), mosaic)).code == "raw"


def test_two_frame_jpeg_gives_its_first_frame():
    depth_map = Image.new("RGB", FIELD.shape[1::-1], "grey")
    data = saved(
        Image.fromarray(FIELD), "MPO", save_all=True, append_images=[depth_map], quality=92
    )
    assert_is_the_field(decode(data))


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_sixteen_bit_files_are_scaled_by_the_bits_in_use(bits, suffix):
    deep = (FIELD[..., ::-1] * ((2**bits - 1) / 255)).round().astype(np.uint16)
    deep[0, 0] = 65535
    assert_is_the_field(decode(cv2.imencode(suffix, deep)[1].tobytes()), tolerance=0.1)


@pytest.mark.parametrize("kind", ["TIFF", "PNG"])
def test_sixteen_bit_grey_is_scaled_and_turned(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = Image.fromarray(np.rot90(FIELD[..., 1]).astype(np.uint16) * 16)
    picture = decode(saved(image, kind, exif=exif))
    assert (picture.height, picture.width) == FIELD.shape[:2]
    assert np.abs(picture.pixels[..., 0].astype(int) - FIELD[..., 1]).max() <= 1


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("RGBA", "PNG"),
        ("P", "PNG"),
        ("CMYK", "JPEG"),
        ("P", "TIFF"),
        ("CMYK", "TIFF"),
        ("RGBA", "TIFF"),
    ],
)
def test_other_colour_modes_become_rgb(mode, kind):
    image = Image.fromarray(FIELD)
    image = image.quantize() if mode == "P" else image.convert(mode)
    assert_is_the_field(decode(saved(image, kind, **{"quality": 92} if kind == "JPEG" else {})))


def test_what_is_transparent_is_unlit():
    assert decode(saved(Image.new("RGBA", (20, 20), (255, 0, 255, 0)), "PNG")).pixels.max() == 0


@pytest.mark.parametrize(("kind", "tolerance"), [("PNG", 0.7), ("TIFF", 0.7), ("JPEG", 1)])
def test_a_wide_gamut_profile_is_applied(kind, tolerance):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    # The profile of sRGB, with its primaries replaced by those of Display P3.
    profile = bytearray(srgb.tobytes())
    primaries = {
        b"rXYZ": (0.515, 0.241, -0.001),
        b"gXYZ": (0.292, 0.692, 0.042),
        b"bXYZ": (0.157, 0.067, 0.784),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    wide = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    image = ImageCms.profileToProfile(Image.fromarray(FIELD), srgb, wide)
    assert np.abs(np.asarray(image).astype(int) - FIELD).mean() > 1
    options = {"quality": 100, "subsampling": 0} if kind == "JPEG" else {}
    data = saved(image, kind, icc_profile=bytes(profile), **options)
    assert_is_the_field(decode(data), tolerance)
    if kind == "JPEG":
        assert np.array_equal(decode(stored_form(data)).pixels, decode(data).pixels)
        copy = Image.open(io.BytesIO(images.upright_copy(stored_form(data), "")))
        assert "icc_profile" not in copy.info
        assert np.abs(np.asarray(copy).astype(int) - FIELD).mean() < 1.5


def test_a_broken_profile_is_ignored():
    assert_is_the_field(decode(saved(Image.fromarray(FIELD), "PNG", icc_profile=b"nonsense")))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIF", "AVIF"])
def test_a_file_cut_off_is_refused(kind):
    data = saved(Image.fromarray(FIELD[:200, :200]), kind)
    assert refusal(data[: len(data) * 6 // 10]).code == "damaged"


@pytest.mark.parametrize(
    ("side", "bits", "limit"), [(20000, 8, 210), (14000, 8, 52), (7000, 16, 28)]
)
def test_too_many_pixels_are_refused_from_the_header(side, bits, limit):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, bits, 2, 0, 0, 0))
    error = refusal(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"never read"))
    assert error.code == "too_many_pixels"
    assert f" {limit} megapixels" in str(error)


def test_work_that_would_overspend_the_budget_waits():
    budget, entered = MemoryBudget(10), threading.Event()

    def work(size):
        with budget.hold(size):
            entered.set()

    with ThreadPoolExecutor() as pool:
        with budget.hold(6):
            pool.submit(work, 4).result(5)
            entered.clear()
            pool.submit(work, 5)
            assert not entered.wait(0.1)
        assert entered.wait(5)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n1 0 obj", "not_an_image"),
        (b"patient,slide\n1,2\n", "not_an_image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 99 99\n", "not_an_image"),
        (saved(Image.new("RGB", (1, 1)), "PNG"), "too_small"),
    ],
    ids=["empty", "pdf", "text", "postscript", "one pixel"],
)
def test_other_files_are_refused_by_cause(data, code):
    assert refusal(data).code == code


def test_too_many_bytes_are_refused():
    assert "80 MB" in str(refusal(bytes(images.MAX_BYTES + 1)))


@pytest.mark.parametrize("kind", ["JPEG", "progressive", "MPO", "late comment", "PNG", "WEBP"])
def test_the_stored_form_has_no_metadata_but_the_orientation(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "Ward 3"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "Ward 3"
    image = Image.fromarray(FIELD).transpose(STORED[6])
    options = {"exif": exif, "comment": "Ward 3", "xmp": b"Ward 3", "quality": 92}
    if kind == "MPO":
        options |= {"save_all": True, "append_images": [image]}
    is_jpeg = not kind.isupper()
    data = saved(image, "JPEG" if is_jpeg else kind, progressive=kind == "progressive", **options)
    if kind == "late comment":
        data = data[:-2] + b"\xff\xfe\x00\x08Ward 3" + data[-2:]
    stored = stored_form(data + b"Ward 3")
    assert b"Ward 3" not in stored
    assert set(Image.open(io.BytesIO(stored)).getexif()) <= {ExifTags.Base.Orientation}
    assert stored_form(stored) == stored == prepare(data).jpeg
    assert_is_the_field(decode(stored), tolerance=3)
    if kind in ("JPEG", "progressive", "MPO"):
        assert stored[-2000:] in data
        assert np.array_equal(decode(stored).pixels, decode(data).pixels)


def test_the_largest_are_held_reduced_and_cropped_in_full_size_coordinates(monkeypatch):
    data, box = saved(Image.fromarray(FIELD), "JPEG"), (100, 100, 220, 220)
    whole = decode(data)
    monkeypatch.setattr(decoders, "WORKING_PIXELS", whole.width * whole.height // 3)
    reduced = decode(data)
    assert (reduced.width, reduced.height) == (whole.width, whole.height)
    assert reduced.scale == pytest.approx(0.5, abs=0.01)
    assert np.abs(reduced.crop(box, 64).astype(int) - whole.crop(box, 64)).mean() < 3


def test_the_fingerprint_follows_the_pixels_alone():
    image = Image.fromarray(FIELD)
    prints = [
        decode(data).fingerprint()
        for data in (saved(image, "PNG"), saved(image, "BMP"), saved(image.rotate(180), "PNG"))
    ]
    assert prints[0] == prints[1] != prints[2]


SMALL_FILES = [
    saved(Image.fromarray(FIELD[:40, :40]), kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF")
]


@given(
    st.sampled_from(SMALL_FILES),
    st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=4),
)
def test_damage_gives_pixels_or_a_refusal_and_never_a_crash(data, changes):
    damaged = bytearray(data)
    for place, value in changes:
        damaged[int(place * len(data))] = value
    try:
        pixels = decode(bytes(damaged)).pixels
    except ImageError:
        assert damaged != data
    else:
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
