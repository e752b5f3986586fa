"""A labelled set as its readers gather it: the fields that are sound, and every problem."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from diagnosis.training.labels import attributes, classes, splits
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.labels.frames import Corners, Frame
from diagnosis.training.labels.hosts import join_to_hosts
from diagnosis.training.labels.layout import Layout, absolute, fold
from diagnosis.training.labels.problems import Fault, Place, Problem, explain, quote

MAX_JSON_BYTES = 256 * 1024 * 1024
# Of any other file, which describes one image or lists names.
MAX_TEXT_BYTES = 8 * 1024 * 1024
PATIENT_IN_NAME = re.compile(r"(patient-[^_]+)_")
# How Roboflow, other augmenting scripts and file managers name the copies of a photo.
ROBOFLOW_COPY = re.compile(r"(.+?)(?:[_-](jpe?g|png|tiff?|bmp|webp))?\.rf\.\w+\.\w+", re.IGNORECASE)
COPY_MARK = re.compile(
    r"([ _-]+(aug(mented)?|[hv]?flip(ped)?|rot(ated?)?|mirror(ed)?|copy|copie)[ _-]?\d{0,4}){1,5}"
    r"(?=\.\w+$)",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Options:
    # One of `reading.FORMATS`, for a folder that holds several.
    format: str = ""
    # Where the images are, if not in one of the usual places.
    images: Path | None = None
    # A set's own class names, each with the known name that it means.
    classes: Mapping[str, str] = field(default_factory=dict)
    skip_unlabelled: bool = False
    ignored_attributes: Sequence[str] = ()


class LabelledSet:
    """A set's fields, the `problems` that forbid using it, and `notes` on what was assumed."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.root = path if path.is_dir() else path.parent
        self.layout = Layout(options.images)
        self.format = ""
        self.problems: list[Problem] = []
        self.notes: list[Problem] = []
        self._fields: dict[Path, LabelledField] = {}
        self._claims: dict[Path, list[str]] = defaultdict(list)
        self._lists: dict[Path, dict[str, list[str]]] = {}
        self._vocabulary = classes.vocabulary(options.classes)
        self._passed_over = set(map(classes.plain, options.ignored_attributes))
        self._noted: set[str] = set()
        self._meanings: dict[str, tuple[str, str]] = {}

    @property
    def fields(self) -> list[LabelledField]:
        return list(self._fields.values())

    def split_of(self, labelled: LabelledField) -> str:
        """Return `splits.TEST` or `splits.VALIDATION` if the set holds a field out, else ""."""
        return splits.held_out(self._claims[self._photo_of(labelled.image)])

    def _photo_of(self, image: Path) -> Path:
        """Name a photo so that its copies share the name, and so one side of the split."""
        original = original_name(image)
        is_copy = ROBOFLOW_COPY.fullmatch(image.name)  # Its original may be in any folder.
        return Path(original) if is_copy else absolute(image).with_name(original)

    def claim(self, image: Path, split: str) -> None:
        self._claims[self._photo_of(image)].append(split)

    def add(self, source: Path, labelled: LabelledField, split: str = "") -> None:
        image, cells = labelled.image, join_to_hosts(labelled.cells)
        if len(cells) < len(labelled.cells):
            self.note(image, None, "A parasite's box inside a red cell's counts as that one cell.")
            labelled = replace(labelled, cells=cells)
        if source.parent not in self._lists:
            self._lists[source.parent] = splits.of_lists(source.parent, self.layout)
        listed = self._lists[source.parent].get(fold(image.stem), [])
        by_folder = [splits.of_folders(path, self.root) for path in (source, image)]
        self._claims[self._photo_of(image)] += [split, *listed, *by_folder]
        earlier = self._fields.setdefault(absolute(image), labelled)
        if (earlier.cells, earlier.patient) != (labelled.cells, labelled.patient):
            raise Fault(f"{quote(image.name)} is labelled twice, in different ways.")

    def fail(self, file: Path, place: Place, message: str) -> None:
        self.problems.append(Problem(file, place, message))

    def note(self, file: Path, place: Place, message: str) -> None:
        self.notes.append(Problem(file, place, message))

    @contextmanager
    def at(self, file: Path, place: Place = None) -> Iterator[None]:
        """List a fault that the block raises, and go on after the block."""
        try:
            yield
        except (Fault, ValidationError) as error:
            self.fail(file, place, explain(error))
        except OSError as error:
            self.fail(Path(error.filename or file), None, f"{error.strerror}.")

    def cell(self, box: Corners, name: str) -> LabelledCell:
        if name not in self._meanings:
            if (meaning := self._vocabulary.get(classes.plain(name))) is None:
                known = ", ".join(classes.EXPORTED)
                raise Fault(f"The class {quote(name)} is unknown. The classes are: {known}.")
            self._meanings[name] = meaning
        return LabelledCell(box, *self._meanings[name])

    def qualified(
        self, file: Path, cell: LabelledCell, given: Mapping[str, object]
    ) -> LabelledCell:
        """Apply a box's attributes, and name once each that is not read."""
        for name, value in given.items():
            if classes.plain(name) in self._passed_over:
                continue
            if changed := attributes.apply(cell, name, value, self._vocabulary):
                cell = changed
            elif name not in self._noted:
                self._noted.add(name)
                self.note(file, None, f"The attribute {quote(name)} is not read.")
        return cell

    def is_stored_raster(
        self, file: Path, place: Place, frame: Frame, stated: tuple[float, float] | None
    ) -> bool:
        """Tell whether boxes drawn on an image of the `stated` size ignore its orientation."""
        if stated not in (None, frame.size, frame.stored_size):
            raise Fault(
                "The labels are for an image of {:g}×{:g}, but the image is {}×{}. "
                "Was it resized or turned?".format(*stated or (), *frame.size)
            )
        if frame.orientation != 1 and (stated is None or frame.size == frame.stored_size):
            self.note(
                file,
                place,
                f"The image has EXIF orientation {frame.orientation}. "
                "Its boxes are taken to be on the upright image.",
            )
        return stated not in (None, frame.size)

    def report_unlabelled(self, images: Iterable[Path]) -> None:
        for image in images:
            if self.options.skip_unlabelled:
                self.note(image, None, "It has no label file, and is left out.")
            else:
                self.fail(image, None, "It has no label file. Label it, or leave it out.")


def patient_of(image: Path) -> str:
    """Name the patient where a format has no place for one: `patient-17_a.jpg` is patient-17's."""
    named = PATIENT_IN_NAME.match(image.name)
    return named[1] if named else original_name(image)


def original_name(image: Path) -> str:
    """Return the name of the photo that an image is an augmented copy of, or else its own."""
    if copy := ROBOFLOW_COPY.fullmatch(image.name):
        return f"{copy[1]}.{copy[2] or 'jpg'}"
    return COPY_MARK.sub("", image.name)


def number(text: str) -> float:
    if not NUMBER.fullmatch(text.strip()) or not math.isfinite(value := float(text.strip())):
        fix = " Write decimals with a point." if "," in text else ""
        raise Fault(f"{quote(text)} is not a number.{fix}")
    return value


def read_bytes(file: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    if file.stat().st_size > limit:
        raise Fault(f"The file is over the limit of {limit >> 20} MB.")
    return file.read_bytes()


def read_text(file: Path, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        return read_bytes(file, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Fault("The file is not UTF-8 text. Save it as UTF-8.") from error


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_bytes(file, MAX_JSON_BYTES))
    except UnicodeDecodeError as error:
        raise Fault("The file is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise Fault(f"The file is not valid JSON: {error}.") from error
