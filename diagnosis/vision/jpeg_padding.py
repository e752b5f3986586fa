"""Telling a JPEG that a camera padded with zeros from one that is damaged.

libjpeg gives the same warning for both, and a strict decoder stops at its first warning. So the
padding is taken out, and what remains has to decode with no complaint.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import simplejpeg

START, END = b"\xff\xd8", b"\xff\xd9"
# The byte after 0xFF in JPEG's markers.
SEQUENTIAL_FRAMES, RESTART_INTERVAL, START_OF_SCAN = (0xC0, 0xC1), 0xDD, 0xDA
MARKER = re.compile(rb"\xff[^\x00\xff]")
END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
RESTART = re.compile(rb"\xff([\xd0-\xd7])")
# Image data can end in a few zeros of its own. Any more that decode stand for a part that is lost.
MOST_OWN_ZEROS = 16
# Some cameras leave a byte or two of anything before the end.
MOST_STRAY_BYTES = 2
MOST_SEGMENTS, MOST_SCANS = 2000, 32

# A marker with its length and content.
Segment = bytes


def require_intact(jpeg: bytes) -> None:
    """Raise ValueError unless all that is wrong with the file is padding before its markers."""
    scans = list(islice(_scans(jpeg), MOST_SCANS + 1))
    if not 1 <= len(scans) <= MOST_SCANS:
        raise ValueError("a JPEG with no scan, or too many")
    if len(scans) == 1 and RESTART.search(scans[0][1]):
        _check_intervals(*scans[0])
        return
    kept = START
    for segments, data in scans:
        kept += b"".join(segments)
        kept += _without_padding(kept, data)
    spare = _spare_bytes(kept)
    if spare is None or spare > MOST_STRAY_BYTES:
        raise ValueError("a JPEG with damaged data")


def _scans(jpeg: bytes) -> Iterator[tuple[list[Segment], bytes]]:
    """Yield each scan's data, with the segments before it that say how to decode it."""
    place, segments = len(START), []
    for _ in range(MOST_SEGMENTS):
        marker = MARKER.search(jpeg, place)
        if marker is None or marker[0] == END:
            return
        start, kind = marker.start(), marker[0][1]
        place = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        if kind < 0xE0:  # The rest is metadata.
            segments.append(jpeg[start:place])
        if kind == START_OF_SCAN and (end := END_OF_SCAN.search(jpeg, place)):
            yield segments, jpeg[place : end.start()].rstrip(b"\xff")
            place, segments = end.start(), []


def _check_intervals(segments: list[Segment], data: bytes) -> None:
    """Decode the data between each two restart markers as a small image of its own."""
    by_kind = {segment[1]: segment for segment in segments}
    frame = next((by_kind[kind] for kind in SEQUENTIAL_FRAMES if kind in by_kind), b"")
    interval = int.from_bytes(by_kind.get(RESTART_INTERVAL, b"")[4:6])
    if not (frame and interval):
        raise ValueError("restart markers that cannot be checked")
    # The size in pixels of a minimum coded unit, of which an interval has a fixed number.
    sampling = frame[11::3] if frame[9] > 1 else b"\x11"
    wide, high = 8 * max(s >> 4 for s in sampling), 8 * max(s & 15 for s in sampling)
    columns = math.ceil(int.from_bytes(frame[7:9]) / wide)
    left = columns * math.ceil(int.from_bytes(frame[5:7]) / high)
    parts = RESTART.split(data)
    in_order = all(marker[0] == 0xD0 + n % 8 for n, marker in enumerate(parts[1::2]))
    if not in_order or len(parts[::2]) != math.ceil(left / interval):
        raise ValueError("a JPEG that lacks a restart interval")
    others = b"".join(s for s in segments if s is not frame and s[1] != RESTART_INTERVAL)
    for part in parts[::2]:
        units = min(interval, left)
        left -= units
        across = math.gcd(units, columns)
        size = (units // across * high).to_bytes(2) + (across * wide).to_bytes(2)
        header = START + frame[:5] + size + frame[9:] + others
        own = _without_padding(header, part.rstrip(b"\xff"))
        # Damage shifts the codes, so that they end before or after the last byte.
        if _spare_bytes(header + own) is None or _spare_bytes(header + own[:-1]) is not None:
            raise ValueError("a JPEG with a damaged restart interval")


def _without_padding(header: bytes, data: bytes) -> bytes:
    """Keep as few of the data's last zeros as decoding needs."""
    shortest = len(data.rstrip(b"\0"))
    lengths = range(shortest, min(len(data), shortest + MOST_OWN_ZEROS))
    zeros = bisect_left(lengths, True, key=lambda n: _spare_bytes(header + data[:n]) is not None)
    return data[: shortest + zeros]


def _spare_bytes(unended: bytes) -> int | None:
    """How many bytes the decoder found left over. None if it ran out of data or met a fault."""
    try:
        colours = simplejpeg.decode_jpeg_header(unended + END)[2]
        space = "CMYK" if colours in ("CMYK", "YCCK") else "GRAY"
        simplejpeg.decode_jpeg(unended + END, space, min_width=1, min_height=1, strict=True)
    except ValueError as error:
        spare = re.search(r"(\d+) extraneous bytes before marker 0xd9", str(error))
        return int(spare[1]) if spare else None
    return 0
