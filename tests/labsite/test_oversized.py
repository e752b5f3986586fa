"""What is over a limit is refused by a real web server that has little memory to spare."""

import io
import resource
import struct
import zlib

import pytest
import requests
from PIL import Image

pytestmark = pytest.mark.embedded

SPARE_BYTES = 150 * 2**20
CODES = {"site": "oversized", "patient": "P1", "slide": "S1"}


def png(side):
    """Whole and valid, in a few kB: one bit a pixel, which decodes to 24 times that."""
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0),
        b"IDAT": zlib.compress(bytes((side // 8 + 1) * side), 1),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )


def claiming(kind, side):
    """A small file whose header claims to be a huge square."""
    file = io.BytesIO()
    Image.new("RGB", (333, 333)).save(file, kind, lossless=True)
    size = {
        "JPEG": lambda n: struct.pack(">HH", n, n),
        "BMP": lambda n: struct.pack("<ii", n, n),
        "TIFF": lambda n: struct.pack("<HII", 4, 1, n),
        "WEBP": lambda n: struct.pack("<BI", 0x2F, (n - 1) | (n - 1) << 14),
    }[kind]
    return file.getvalue().replace(size(333), size(side))


def in_chunks(megabytes):
    return (bytes(2**20) for _ in range(megabytes))


def upload(image):
    return {"data": CODES, "files": {"image": image}}


# For each: the arguments of the request, and the code of its refusal.
CASES = {
    "PNG": (lambda: upload(png(20_000)), "too_many_pixels"),
    "JPEG": (lambda: upload(claiming("JPEG", 16_000)), "too_many_pixels"),
    "BMP": (lambda: upload(claiming("BMP", 16_000)), "too_many_pixels"),
    "TIFF": (lambda: upload(claiming("TIFF", 16_000)), "too_many_pixels"),
    # libwebp reserves its canvas before it tells the size, and under the cap it cannot.
    "WebP": (lambda: upload(claiming("WEBP", 16_000)), "damaged"),
    "an image of 80.5 MB": (lambda: upload(bytes(161 * 2**19)), "too_many_bytes"),
    "a body of 90 MB": (lambda: {"data": bytes(90 * 2**20)}, "too_many_bytes"),
    "90 MB with no stated length": (lambda: {"data": in_chunks(90)}, "too_many_bytes"),
    "a text field of 60 MB": (
        lambda: upload(b"x") | {"data": {"patient": "x" * 60 * 2**20}},
        "too_many_bytes",
    ),
}


@pytest.fixture(scope="module")
def capped(server):
    server.run("add-site", "oversized")
    session = requests.Session()
    token = server.add_user("oversized", "oversized", "microscopist")
    session.headers["Authorization"] = f"Bearer {token}"
    web = next(p for p in server.descendants() if "labsite.processes.web" in p.cmdline())
    before = web.rlimit(resource.RLIMIT_DATA)
    web.rlimit(resource.RLIMIT_DATA, (web.memory_info().data + SPARE_BYTES, before[1]))
    yield session
    web.rlimit(resource.RLIMIT_DATA, before)


@pytest.mark.parametrize(("arguments", "code"), CASES.values(), ids=CASES)
def test_an_oversized_upload_is_refused_by_cause(server, capped, arguments, code):
    assert capped.post(f"{server.url}/api/v1/fields/", **arguments()).json()["code"] == code


def test_json_that_would_fill_the_memory_is_not_parsed(server, capped):
    body, json = b"[" + b"[]," * 20_000_000 + b"[]]", {"Content-Type": "application/json"}
    reply = capped.post(f"{server.url}/api/v1/slides/", body, headers=json)
    assert (reply.status_code, reply.json()["code"]) == (413, "too_many_bytes")
