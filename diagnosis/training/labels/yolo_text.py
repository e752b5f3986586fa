"""YOLO: rows of `class x y width height` in shares of the upright image, and a list of names."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from diagnosis.training.labels import pairs, splits
from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.labels.frames import Frame, not_empty, read_frame
from diagnosis.training.labels.layout import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    Layout,
    absolute,
    files_under,
    is_image,
)
from diagnosis.training.labels.problems import Fault, quote
from diagnosis.training.labels.sets import LabelledSet, number, patient_of, read_text

YAML_SUFFIXES = (".yaml", ".yml")
NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
NOT_LABELS = {"classes", "readme", "license", "licence", "notice", *splits.WORDS}
# A set's list of names is at its top, which is no higher than this above labels/train/.
LEVELS_UP = 2


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name.lower().partition(".")[0] not in NOT_LABELS


def is_names_file(path: Path) -> bool:
    return path.suffix.lower() in YAML_SUFFIXES or path.name.lower() in NAME_LISTS


def names_files(folder: Path, layout: Layout) -> list[Path]:
    """Find the nearest lists of class names: data set YAML files, or else plain lists."""
    folder = absolute(folder)
    for place in (folder, *layout.named(folder, "labels"), *folder.parents[:LEVELS_UP]):
        files = [each for each in layout.entries(place) if is_names_file(each) and each.is_file()]
        described = [each for each in files if each.suffix.lower() in YAML_SUFFIXES]
        plain = [each for each in files if each not in described]
        if found := [each for each in described if b"names" in each.read_bytes()] or plain:
            return found
    return []


def read(found: LabelledSet, files: list[Path]) -> None:
    """Read `files`, or the label files of the images that the set's YAML file lists."""
    source = _names_file(found)
    with found.at(source):
        described = _load(source) if source.suffix.lower() in YAML_SUFFIXES else {}
        names = _names(described.get("names") if described else read_text(source).splitlines())
        if "download" in described:
            found.note(source, None, 'Its "download" entry is ignored: nothing is run or fetched.')
        whole = absolute(found.path) in (absolute(source), absolute(source).parent)
        images = _listed_images(found, source, described, whole)
        read_one = partial(_read_field, names=names)
        if whole and images:
            files = _labels_of(found, images)
        pairs.read_each(found, files, read_one, images if whole and images else None)


def _names_file(found: LabelledSet) -> Path:
    if found.path.is_file() and is_names_file(found.path):
        return found.path
    candidates = names_files(found.root, found.layout)
    if not candidates:
        raise Fault("YOLO labels need their class names, in a data.yaml or a classes.txt.")
    if len(candidates) > 1:
        names = " and ".join(each.name for each in candidates)
        raise Fault(f"Both {names} name classes. Give the path of the one to use.")
    return candidates[0]


def _load(file: Path) -> dict[str, Any]:
    try:
        # This loader builds only text, lists and mappings, whatever tags the file holds.
        document = yaml.load(read_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise Fault(f"The file is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(document, dict) or "names" not in document:
        raise Fault('The file has no "names" entry.')
    return document


def _names(names: Any) -> dict[float, str]:
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise Fault('"names" must be a list of class names, or map numbers to them.')
    return {number(index): name for index, name in names.items() if name.strip()}


def _entries(described: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in described.items():
        if split := splits.WORDS.get(key.lower()):
            for entry in value if isinstance(value, list) else [value]:
                if not isinstance(entry, str):
                    raise Fault(f'"{key}" must be a path or a list of paths.')
                if entry.strip() not in ("", "null", "~"):
                    yield split, entry.strip().replace("\\", "/")


def _listed_images(
    found: LabelledSet, source: Path, described: dict[str, Any], whole: bool
) -> list[Path]:
    base = described.get("path")
    homes = [source.parent, *([source.parent / base] if isinstance(base, str) else [])]
    images = []
    for split, entry in _entries(described):
        # Roboflow writes ../train/images for the folder beside the file.
        ways = dict.fromkeys([entry.removeprefix("../"), entry])
        places = (absolute(home / way) for way in ways for home in homes)
        there = [each for at in places for each in found.layout.named(at.parent, at.name)]
        if not there:
            if whole:
                found.fail(source, split, f"{quote(entry)} is missing.")
            continue
        for image in _images_at(found, there[0]):
            found.claim(image, split)
            images.append(image)
    return images


def _images_at(found: LabelledSet, place: Path) -> Iterator[Path]:
    if not place.is_file():
        yield from filter(is_image, files_under(place))
        return
    for line, name in enumerate(read_text(place).splitlines(), 1):
        image = None
        if name.strip():
            with found.at(place, line):
                image = found.layout.image_named(place, name)
        if image:
            yield image


def _labels_of(found: LabelledSet, images: list[Path]) -> list[Path]:
    """Find the label files beside the images or in labels/, but for those of unlisted images."""
    listed, files = set(map(absolute, images)), []
    for folder in dict.fromkeys(image.parent for image in images):
        for place in (folder, *found.layout.twins(folder, IMAGE_FOLDERS, LABEL_FOLDERS)):
            files += [each for each in found.layout.entries(place) if is_label_file(each)]
    wanted = []
    for file in filter(Path.is_file, dict.fromkeys(files)):
        with found.at(file):
            image = found.layout.image_like(file)
            if image is None or absolute(image) in listed:
                wanted.append(file)
    return wanted


def _read_field(found: LabelledSet, file: Path, names: dict[float, str]) -> LabelledField:
    image = pairs.image_of(found, file)
    frame, cells = read_frame(image), []
    found.is_stored_raster(file, None, frame, None)
    for line, text in enumerate(read_text(file).splitlines(), 1):
        if values := text.split():
            with found.at(file, line):
                cells.append(_cell(found, values, frame, names))
    return LabelledField(image, patient_of(image), tuple(cells))


def _cell(
    found: LabelledSet, values: list[str], frame: Frame, names: dict[float, str]
) -> LabelledCell:
    if len(values) != 5:
        hint = " A sixth is a model's confidence: these are not labels." if len(values) == 6 else ""
        raise Fault(
            "A row has 5 columns, with spaces between: class, x, y, width, height. "
            f"This one has {len(values)}.{hint}"
        )
    index, *shares = map(number, values)
    if index not in names:
        raise Fault(f"The list of names has no class {index:g}.")
    for text, share in zip(values[1:], shares, strict=True):
        if not 0 <= share <= 1:
            raise Fault(f"{quote(text)} is out of range: values are shares of the image, 0 to 1.")
    x, y, width, height = (share * side for share, side in zip(shares, frame.size * 2, strict=True))
    box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return found.cell(not_empty(box), names[index])
