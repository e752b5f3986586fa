"""Calls the slides in a folder, each from its own folder of photos. It needs no server."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.films import FILMS, NONE_SEEN, POSITIVE, THIN
from diagnosis.reporting.validation.figures import Pair, summarise
from diagnosis.reporting.validation.reference_list import Reference
from diagnosis.vision import shared_cells
from diagnosis.vision.analysis import Analysis
from diagnosis.vision.arrays import Array
from diagnosis.vision.film_classification import observe_any
from diagnosis.vision.folders import is_image, is_litter
from diagnosis.vision.images import MAX_BYTES, ImageError
from diagnosis.vision.landmarks import Landmarks
from diagnosis.vision.photo_index import PhotoIndex
from diagnosis.vision.slide_call import Counts, SlideRule, photos_to_call

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser


class _Photo(NamedTuple):
    film: str
    flags: tuple[str, ...]
    analysis: Analysis
    landmarks: Landmarks


@dataclass
class Evaluation:
    analysers: Callable[[str], "Analyser"]
    # Empty to tell each photo's film from its picture.
    film: str = ""
    slides: list[dict[str, Any]] = field(default_factory=list)
    pairs: dict[str, list[Pair]] = field(default_factory=lambda: defaultdict(list))
    # Why each photo that could not be used was not.
    errors: dict[str, str] = field(default_factory=dict)

    def add(self, reference: Reference, photos: list[Path]) -> None:
        """Call one slide. It is left out if none of its photos shows a film."""
        analyses, films = list(self._analyse(photos)), {}
        used = photos_to_call(analyses)
        for film in dict.fromkeys(each.film for each in used):
            bundle = self.analysers(film).bundle
            rule = SlideRule.of(film, bundle.calibration.false_alarms, bundle.sensitivity)
            counted = [each for each in used if each.film == film]
            counts = Counts.total(map(Counts.of, _each_cell_once(counted)))
            outcome, per_ul = rule.call(counts)
            blood = counts.reference / FILMS[film].assumed_per_ul
            self.pairs[film].append(Pair(*reference[1:], outcome, per_ul, counts.suspects, blood))
            films[film] = {"call": outcome, "per_ul": per_ul, "photos": len(counted)}
            films[film] |= counts._asdict()
        if films:
            # The thin film's models count better, so its density comes first.
            first = sorted(films, key=lambda name: name != THIN.name)
            positive = [films[name] for name in first if films[name]["call"] == POSITIVE]
            self.slides.append(
                {
                    "slide": reference.slide,
                    "reference": reference.outcome,
                    "reference_per_ul": reference.per_ul,
                    "call": POSITIVE if positive else NONE_SEEN,
                    "per_ul": positive[0]["per_ul"] if positive else 0,
                    "flagged_photos": sum(bool(each.flags) for each in analyses),
                    "films": films,
                }
            )

    def by_film(self) -> dict[str, Any]:
        bundles = {film: self.analysers(film).bundle for film in self.pairs}
        return {
            film: {"bundle": bundle.name, **summarise(self.pairs[film], bundle.sensitivity)}
            for film, bundle in bundles.items()
        }

    def _analyse(self, photos: list[Path]) -> Iterator[_Photo]:
        for path in photos:
            try:
                with path.open("rb") as file:
                    data = file.read(MAX_BYTES + 1)
                analyser, picture, seen = observe_any(data, self.analysers, self.film)
            except (OSError, ImageError) as error:
                self.errors[str(path)] = str(error)
            else:
                found = analyser.decide(picture, seen)
                yield _Photo(found.film, found.flags, found, Landmarks.of(picture))


def _each_cell_once(photos: list[_Photo]) -> Iterator[Analysis]:
    """Give each photo's analysis without the cells that an overlapping photo shows better."""
    index = PhotoIndex[int]()
    index.add(enumerate(photo.landmarks for photo in photos))
    views = [_view(photo, number) for number, photo in enumerate(photos)]
    shared = [np.zeros(len(view.boxes), bool) for view in views]
    links: dict[int, dict[int, Array]] = defaultdict(dict)
    for ours, photo in enumerate(photos):
        found = index.overlaps(
            photo.landmarks, range(ours), ours, lambda key: photos[key].landmarks, links.__getitem__
        )
        for theirs, matrix in found.items():
            links[ours][theirs], links[theirs][ours] = matrix, np.linalg.inv(matrix)
            left_out = shared_cells.left_out(views[ours], views[theirs], matrix)
            shared[ours] |= left_out[0]
            shared[theirs] |= left_out[1]
    for photo, is_shared in zip(photos, shared, strict=True):
        yield replace(photo.analysis, cells=tuple(compress(photo.analysis.cells, ~is_shared)))


def _view(photo: _Photo, number: int) -> shared_cells.View:
    found = photo.analysis
    boxes = np.array([cell.box for cell in found.cells], np.float32).reshape(-1, 4)
    rank = (found.width * found.height, -number)
    return shared_cells.View(boxes, photo.landmarks.outline, int(bool(found.cells)), rank)


def slide_folders(folder: Path) -> dict[str, list[Path]]:
    """Map the key of each subfolder's name to its photos, at any depth."""
    found: dict[str, list[Path]] = {}
    for slide in sorted(folder.iterdir()):
        photos = [
            path
            for path in sorted(slide.rglob("*"))
            if is_image(path) and not any(map(is_litter, path.relative_to(folder).parts))
        ]
        if photos and found.setdefault(codes.key(slide.name), photos) is not photos:
            raise Refused("folder", f"Two folders are named {slide.name}, but for case or spaces.")
    return found
