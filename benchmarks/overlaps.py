"""Whether overlapping photos count each cell once, and different ones are ever taken for the same.

    python -m benchmarks.overlaps thin DATA/scan/thin-film.webp
    python -m benchmarks.overlaps thick DATA/thick/rwanda/test.json
    python -m benchmarks.overlaps cost DATA/scan/thin-film.webp
    python -m benchmarks.overlaps sets --sheet matches.jpg DATA/sites/* DATA/thick/*

The scans are composed: a simulated stage moves over a large picture of a thin film, or over four
thick-film fields laid side by side. They go through the worker's own code and a real database.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.damage import as_recorded
from benchmarks.harness.rig import rigged
from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.reading import read_fields
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.folders import is_image
from diagnosis.vision.images import decode
from diagnosis.vision.landmarks import Landmarks
from diagnosis.vision.photo_index import PhotoIndex

OVERLAPS = (0, 0.05, 0.1, 0.3, 0.7, 0.9)
rng = np.random.default_rng(0)


def path(area: tuple[int, int], frame: tuple[int, int], overlap: float) -> list[tuple[int, int]]:
    """Go along the top row, come back along the bottom one, and end between the two."""
    right, bottom = np.subtract(area, frame).tolist()
    along = [*range(0, right, round(frame[0] * (1 - overlap))), right]
    rows = [(x, 0) for x in along] + [(x, bottom) for x in reversed(along)]
    return [*rows, (right // 3, bottom // 2)]


def frames(film: Pixels, corners: list[tuple[int, int]], size: tuple[int, int]) -> Iterator[bytes]:
    for x, y in corners:
        light = np.float32(rng.uniform(0.9, 1))
        yield as_recorded(film[y : y + size[1], x : x + size[0]] * light, rng)


def scan(code: str, film: str, photos: Iterator[bytes]) -> tuple[object, list[float]]:
    """Return the slide, and the processor time that each photo took."""
    from diagnosis.analysis import jobs
    from diagnosis.intake.photos import receive
    from labsite.models import Site, User

    site, user, seconds = Site.objects.get(), User.objects.get(), []
    for data in photos:
        field = receive(site, user, patient="P", slide=code, data=data, film=film).field
        started = time.process_time()
        jobs.analyse_field(field.pk)
        seconds.append(time.process_time() - started)
    field.slide.refresh_from_db()
    return field.slide, seconds


def counts(slide: object) -> Array:
    """Reference cells and suspects: each once, and summed over the photos."""
    from diagnosis.analysis.overlaps import own_counts

    fields = list(slide.fields.select_related("analysis"))
    once = np.sum([each[:2] for each in own_counts(fields).values()], axis=0)
    summed = np.sum([own_counts([each])[each.pk][:2] for each in fields], axis=0)
    return np.array([once, summed])


def thin(options: argparse.Namespace) -> None:
    film, size = decode(options.paths[0].read_bytes()).pixels, (1280, 720)
    print_heading(["Overlap", "Frames", "Red cells", "As one photo", "Summed"])
    for overlap in OVERLAPS:
        area = tuple(round(side * (2 - overlap)) for side in size)
        area = (max(area[0], 2000), area[1])
        corners = path(area, size, overlap)
        whole = counts(scan(f"whole-{overlap}", "thin", frames(film, [(0, 0)], area))[0])
        once, summed = counts(scan(f"scan-{overlap}", "thin", frames(film, corners, size))[0])
        print_row([f"{overlap:.0%}", len(corners), once[0], whole[0, 0], summed[0]])


def thick(options: argparse.Namespace) -> None:
    photos = [decode(each.image.read_bytes()).pixels for each in read_fields(options.paths[0])]
    size = photos[0].shape[1::-1]
    fours = np.array(
        [each for each in photos if each.shape == photos[0].shape][: 4 * options.films]
    )
    films = [
        np.vstack([np.hstack(four[:2]), np.hstack(four[2:])])
        for four in np.split(fours, options.films)
    ]
    print_heading(["Overlap along a row", "Frames", "White cells", "Suspects", "Summed"])
    for overlap in (None, *OVERLAPS[2:]):
        corners = path(films[0].shape[1::-1], size, overlap or 0)[: -1 if overlap is None else None]
        slides = [
            scan(f"{overlap}-{number}", "thick", frames(film, corners, size))[0]
            for number, film in enumerate(films)
        ]
        once, summed = sum(map(counts, slides))
        name = "The fields as stills" if overlap is None else f"{overlap:.0%}"
        print_row([name, len(corners) * len(films), *once, " and ".join(map(str, summed))])


def cost(options: argparse.Namespace) -> None:
    """200 frames of 1080 lines in rows of ten, each overlapping over a hundred others."""
    from diagnosis import rounds
    from diagnosis.review import sharing
    from diagnosis.review.state import ReviewState

    film, size = decode(options.paths[0].read_bytes()).pixels, (1920, 1080)
    xs, ys = (
        np.linspace(0, len(film) - side, n, dtype=int)
        for side, n in zip(size, (10, 20), strict=True)
    )
    corners = [(x, y) for row, y in enumerate(ys) for x in xs[:: -1 if row % 2 else 1]]
    slide, seconds = scan("scan", "thin", frames(film, corners, size))
    early, late = (1000 * statistics.median(part) for part in (seconds[5:15], seconds[-10:]))
    print(f"Processor time for a frame: {early:.0f} ms near the 10th, {late:.0f} near the 200th.")
    whole = counts(scan("whole", "thin", frames(film, [(0, 0)], film.shape[1::-1]))[0])
    print(f"Red cells: {slide.red_cells}, and {whole[0, 0]} as one photo.")
    reading = rounds.first_reading(slide)
    for name, load in (
        ("Sharing", sharing.left_out),
        ("All totals", lambda r: ReviewState(r).totals),
    ):
        started = time.process_time()
        load(reading)
        print(f"{name} of its reading: {1000 * (time.process_time() - started):.0f} ms")


def sets(options: argparse.Namespace) -> None:
    """Match each folder's photos as if they were one slide's. The sheet shows every match."""
    strips = []
    print_heading(["Folder", "Pairs", "Matched"])
    for folder in options.paths:
        index, photos, matched = PhotoIndex[int](), [], 0
        for number, file in enumerate(sorted(filter(is_image, folder.rglob("*.*")))):
            ours = Landmarks.of(decode(file.read_bytes(), 700))
            found = index.overlaps(ours, range(number), number, photos.__getitem__, lambda key: {})
            strips += [laid_over(ours, photos[other], matrix) for other, matrix in found.items()]
            matched += len(found)
            photos.append(ours)
            index.add([(number, ours)])
        print_row([folder.name, len(photos) * (len(photos) - 1) // 2, matched])
    if strips and options.sheet:
        strips += [np.zeros_like(strips[0])] * (-len(strips) % 12)
        cv2.imwrite(
            options.sheet,
            np.vstack([np.hstack(row) for row in np.split(np.array(strips), len(strips) // 12)]),
        )


def laid_over(ours: Landmarks, theirs: Landmarks, matrix: Array) -> Pixels:
    """One photo in green and the other in magenta, so that what they share is grey."""
    between = np.linalg.inv(theirs.to_photo) @ matrix @ ours.to_photo
    moved = cv2.warpAffine(ours.texture, between[:2], theirs.texture.shape[::-1])
    return cv2.resize(
        np.dstack([moved, theirs.texture, moved]), (160, 120), None, 0, 0, cv2.INTER_AREA
    )


def main() -> None:
    measures = {each.__name__: each for each in (thin, thick, cost, sets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--films", type=int, default=6, help="how many thick films to compose")
    parser.add_argument("--sheet", help="where to save a picture of the matches")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.measure == "sets":
        return sets(options)
    with tempfile.TemporaryDirectory() as disk, rigged("embedded", Path(disk), Path(disk)) as rig:
        rig.add_person("ada", "lab")
        measures[options.measure](options)


if __name__ == "__main__":
    main()
