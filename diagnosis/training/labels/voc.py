"""Pascal VOC: one XML file for each image."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from diagnosis.training.labels.fields import UNSURE, LabelledCell, LabelledField
from diagnosis.training.labels.frames import Frame, not_empty, read_frame
from diagnosis.training.labels.pairs import image_of
from diagnosis.training.labels.problems import Fault
from diagnosis.training.labels.sets import LabelledSet, number, patient_of, read_bytes
from diagnosis.vision.analysis import RED_CELL_LABELS


class _Builder(TreeBuilder):
    """Notes the line of each element, and drops namespaces and letter case from tags."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}
        self.reader = DefusedXMLParser(target=self)

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        element = super().start(tag, attributes)
        self.lines[element] = self.reader.parser.CurrentLineNumber
        return element

    def end(self, tag: str, /) -> Element:
        element = super().end(tag)
        element.tag = tag.rpartition("}")[2].lower()
        return element


def read(found: LabelledSet, file: Path) -> LabelledField:
    root, lines = _parse(file)
    # Files are often renamed in pairs, and <filename> is then out of date.
    name = _text(root, "filename")
    if name and not found.layout.image_like(file):
        image = found.layout.image_named(file, name)
    else:
        image = image_of(found, file)
    frame = read_frame(image)
    width, height = (number(_text(root, f"size/{side}") or "0") for side in ("width", "height"))
    stated = (width, height) if width and height else None
    stored = found.is_stored_raster(file, None, frame, stated)
    cells = []
    for element in root.iter("object"):
        with found.at(file, lines[element]):
            cells.append(_cell(found, file, element, frame, stored))
    return LabelledField(image, patient_of(image), tuple(cells))


def _parse(file: Path) -> tuple[Element, dict[Element, int]]:
    builder, data = _Builder(), read_bytes(file)
    try:
        builder.reader.feed(data)
        root = builder.reader.close()
    except DefusedXmlException as error:
        raise Fault("The file declares XML entities, which are not allowed.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise Fault(f"The file is not valid XML: {error}.") from error
    if root.tag != "annotation":
        raise Fault("It is not Pascal VOC: its outermost element is not <annotation>.")
    return root, builder.lines


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _only(element: Element, path: str) -> str:
    if len(element.findall(path)) != 1 or not (text := _text(element, path)):
        raise Fault(f"The object needs exactly one <{path.rpartition('/')[2]}>, with a value.")
    return text


def _cell(
    found: LabelledSet, file: Path, element: Element, frame: Frame, stored: bool
) -> LabelledCell:
    corners = ("xmin", "ymin", "xmax", "ymax")
    x0, y0, x1, y1 = (number(_only(element, f"bndbox/{corner}")) for corner in corners)
    box = frame.place(not_empty((x0, y0, x1, y1)), stored=stored)
    # Makerere University's files have <label> where the standard has <name>.
    tag = "label" if element.find("name") is None and _text(element, "label") else "name"
    cell = found.cell(box, _only(element, tag))
    given = element.findall("attributes/attribute")
    cell = found.qualified(
        file, cell, {_text(each, "name"): _text(each, "value") for each in given}
    )
    if cell.label in RED_CELL_LABELS and _text(element, "difficult").lower() in ("1", "true"):
        return replace(cell, label=UNSURE, stage="")
    return cell
