"""Reads labelled fields from a file or a folder, in whichever format they are."""

from pathlib import Path

from diagnosis.training.labels import box_table, coco, counted, nlm, pairs, splits, voc, yolo_text
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.layout import files_under
from diagnosis.training.labels.problems import Fault, raise_any
from diagnosis.training.labels.sets import LabelledSet, Options, read_json

FORMATS = {"coco": "COCO", "yolo": "YOLO", "voc": "Pascal VOC", "nlm": "NLM", "csv": "CSV"}
COUNTED = "Counted fields"
# How much of a file in a folder is read to tell what it is.
GLANCE = 65536


def read_fields(path: Path, *, with_test: bool = True) -> list[LabelledField]:
    """Return all of a set's fields, or raise a `LabelError` that lists its problems.

    To train, pass `with_test=False`: a folder may hold the set's test fields too.
    """
    found = read_set(path)
    raise_any(found.problems)
    return [each for each in found.fields if with_test or found.split_of(each) != splits.TEST]


def holds_fields(path: Path) -> bool:
    """Tell whether a path holds fields, and not class folders or an archive of single cells."""
    if not path.is_dir():
        return bool(_format_of_file(path))
    files = files_under(path)
    return any(_format_in_folder(file) in ("coco", "voc", "nlm", "csv") for file in files) or (
        any(map(yolo_text.is_label_file, files)) and _has_names(LabelledSet(path, Options()))
    )


def read_set(path: Path, options: Options | None = None) -> LabelledSet:
    """Read all that can be read. The caller must look at the set's `problems`."""
    found = LabelledSet(path, options or Options())
    with found.at(path):
        name, files = _choose(found)
        found.format = FORMATS[name]
        if name == "yolo":
            yolo_text.read(found, files)
        elif name == "coco":
            for file in files:
                _read_json(found, file)
        elif name == "csv":
            for file in files:
                with found.at(file):
                    box_table.read(found, file)
        else:
            pairs.read_each(found, files, voc.read if name == "voc" else nlm.read)
    if not found.fields and not found.problems:
        found.fail(path, None, "It lists no field.")
    return found


def _read_json(found: LabelledSet, file: Path) -> None:
    with found.at(file):
        document = read_json(file)
        if isinstance(document, list):
            found.format = COUNTED
            counted.read(found, file, document)
        else:
            coco.read(found, file, document)


def _choose(found: LabelledSet) -> tuple[str, list[Path]]:
    """Find the set's format, and its label files."""
    path, asked = found.path, found.options.format
    if not path.is_dir():
        if not path.is_file():
            raise Fault("There is no such file or folder.")
        if not (name := asked or _format_of_file(path)):
            raise Fault("Give a folder, or a JSON, YAML, XML, CSV or text file. Unpack an archive.")
        if not yolo_text.is_names_file(path):
            return name, [path]
        asked = name
    by_format: dict[str, list[Path]] = {name: [] for name in FORMATS}
    for file in files_under(found.root):
        if name := _format_in_folder(file):
            by_format[name].append(file)
    if asked:
        return asked, by_format[asked]
    present = [name for name, files in by_format.items() if files]
    if "yolo" in present and len(present) > 1 and not _has_names(found):
        present.remove("yolo")  # Any text file passes for YOLO's.
    if "csv" in present and len(present) > 1:
        present.remove("csv")  # Scripts often leave a table of the same boxes beside them.
    if not present:
        raise Fault("It holds no COCO, YOLO, Pascal VOC, NLM or CSV label file.")
    if len(present) > 1:
        formats = " and ".join(FORMATS[name] for name in present)
        raise Fault(f"It holds {formats} labels. Give the file or folder of one of them.")
    return present[0], by_format[present[0]]


def _has_names(found: LabelledSet) -> bool:
    return bool(yolo_text.names_files(found.root, found.layout))


def _glance(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(GLANCE)
    except OSError:
        return b""  # Its reader says why.


def _format_of_file(file: Path) -> str:
    if yolo_text.is_names_file(file):
        return "yolo"
    if file.suffix.lower() == ".txt":
        return "nlm" if nlm.SIGNATURE.search(_glance(file)) else "yolo"
    return {".json": "coco", ".xml": "voc", ".csv": "csv"}.get(file.suffix.lower(), "")


def _format_in_folder(file: Path) -> str:
    """As `_format_of_file`, but passing over the notes and settings that tools leave in a set."""
    name = _format_of_file(file)
    if name == "csv":
        return name if box_table.is_box_table(_glance(file)) else ""
    if name == "coco":
        start = _glance(file)
        keys = (b'"images"', b'"annotations"', b'"red_cells"')
        return name if splits.of_file_name(file) or any(key in start for key in keys) else ""
    return name if name == "voc" or yolo_text.is_label_file(file) else ""
