"""Reads single-cell images from class folders, on disk or in a tar archive."""

import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from diagnosis.training.labels.fields import CLASS_NAMES, LabelError
from diagnosis.vision.analysis import INFECTED, RED_CELL_LABELS
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.images import ImageError, decode

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"}


@dataclass(frozen=True)
class SingleCell:
    name: str
    infected: bool
    data: bytes

    @property
    def patient(self) -> str:
        """NLM's names start with `C<number>`; any other name is a patient of its own."""
        match = re.match(r"C\d+", self.name)
        return match[0] if match else self.name

    def pixels(self) -> Pixels:
        try:
            return decode(self.data).pixels
        except ImageError as error:
            raise LabelError(f"{self.name}: {error}") from error


def read_single_cells(source: Path, unopened: list[str] | None = None) -> list[SingleCell]:
    """A file that cannot be opened is an error, unless `unopened` is given to note it in."""
    cells = []
    for path, data in _image_files(source, unopened):
        label = CLASS_NAMES.get(path.parent.name.casefold())
        if label not in RED_CELL_LABELS:
            raise LabelError(f"{path}: its folder must be named Parasitized or Uninfected.")
        cells.append(SingleCell(path.name, label == INFECTED, data))
    if not cells:
        raise LabelError(f"{source}: no images in Parasitized and Uninfected folders.")
    return sorted(cells, key=lambda cell: cell.name)


def _image_files(source: Path, unopened: list[str] | None) -> Iterator[tuple[PurePath, bytes]]:
    if source.is_dir():
        for path in filter(_is_image, sorted(source.rglob("*"))):
            try:
                yield path, path.read_bytes()
            except OSError as error:
                if unopened is None:
                    raise LabelError(f"{path}: {error.strerror}.") from error
                unopened.append(f"{path.name}: {error.strerror}.")
        return
    try:
        with tarfile.open(source) as archive:
            for member in archive:
                if _is_image(PurePath(member.name)) and (file := archive.extractfile(member)):
                    yield PurePath(member.name), file.read()
    except (OSError, EOFError, tarfile.TarError) as error:
        raise LabelError(f"{source}: not a folder or a whole tar archive.") from error


def _is_image(path: PurePath) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
