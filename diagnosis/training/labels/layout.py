"""Where a set keeps its files: which image goes with a label file."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote

from diagnosis.training.labels.problems import Fault, quote
from diagnosis.vision.folders import is_image, is_litter

LABEL_FOLDERS = ("labels", "annotations", "gt")
# NLM's thick films keep their labels in GT_updated/PATIENT/, and their photos in PATIENT/.
NLM_THICK_LABELS = "gt_updated"
IMAGE_FOLDERS = ("images", "jpegimages", "img")
# Label Studio puts this before the name of each file that it is given.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
DEEPEST = 16


def absolute(path: Path) -> Path:
    """Make a path absolute without following links, since sets often link to their images."""
    return Path(os.path.normpath(path.absolute()))


def fold(name: str) -> str:
    """Fold a name, so that those which Windows or macOS take for the same are equal."""
    return unicodedata.normalize("NFC", name).casefold()


def files_under(folder: Path) -> list[Path]:
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_litter(name))
        found += [Path(parent, name) for name in sorted(names) if not is_litter(name)]
    return [path for path in found if path.is_file()]


class Layout:
    """Looks files up by name, in any letter case, listing each folder once."""

    def __init__(self, images: Path | None = None) -> None:
        self.images = images
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def by_stem(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            try:
                entries = sorted(folder.iterdir())
            except (OSError, ValueError):
                entries = []
            for entry in entries:
                if not is_litter(entry.name):
                    listing[fold(entry.stem)].append(entry)
        return self._listings[folder]

    def entries(self, folder: Path) -> list[Path]:
        return [entry for alike in self.by_stem(folder).values() for entry in alike]

    def named(self, folder: Path, *names: str) -> list[Path]:
        found = []
        for name in names:
            alike = self.by_stem(folder).get(fold(PurePosixPath(name).stem), [])
            same = [entry for entry in alike if fold(entry.name) == fold(name)]
            found += [entry for entry in same if entry.name == name] or same
        return found

    def twins(self, folder: Path, these: Iterable[str], those: Iterable[str]) -> list[Path]:
        """Swap the last of `these` in a path for one of `those`: labels/val gives images/val."""
        folder = absolute(folder)
        for above in (folder, *folder.parents):
            if fold(above.name) in these:
                below = folder.relative_to(above)
                return [twin / below for twin in self.named(above.parent, *those)]
        return []

    def image_folders(self, label_file: Path) -> list[Path]:
        if self.images:
            return [self.images]
        folder = label_file.parent
        twins = self.twins(folder, LABEL_FOLDERS, IMAGE_FOLDERS)
        above = absolute(folder).parent
        if fold(above.name) == NLM_THICK_LABELS:
            twins += self.named(above.parent, folder.name)
        return [folder, *self.named(folder, *IMAGE_FOLDERS), *twins]

    def image_like(self, label_file: Path) -> Path | None:
        """Find the image that has the label file's name."""
        for folder in self.image_folders(label_file):
            alike = self.by_stem(folder).get(fold(label_file.stem), [])
            images = [entry for entry in alike if is_image(entry) and entry.is_file()]
            images = [image for image in images if image.stem == label_file.stem] or images
            if len(images) > 1:
                names = " and ".join(quote(image.name) for image in images)
                raise Fault(f"It could belong to {names}. Remove or rename one.")
            if images:
                return images[0]
        return None

    def image_named(self, label_file: Path, name: str) -> Path:
        """Find the image that a label file names, perhaps by its path on another computer."""
        folders = self.image_folders(label_file)
        if not self.images:
            # COCO keeps the images of annotations/instances_val2017.json in val2017/.
            own = label_file.stem.removeprefix("instances_")
            below = [each for folder in folders for each in self.named(folder, own)]
            folders = [*below, *folders, *self.named(absolute(label_file).parent.parent, own)]
        for path in _ways_to_write(name):
            beside = [label_file.parent] if path.parent.name and not self.images else []
            for folder in (*beside, *folders):
                images = self.named(folder / path.parent, path.name)
                if image := next(filter(Path.is_file, images), None):
                    return image
        raise Fault(f"The image {quote(name)} is missing.")


def _ways_to_write(name: str) -> Iterator[PurePosixPath]:
    """Yield a path, then ever shorter ends of it, then its name as it was before Label Studio."""
    written = name.strip().replace("\\", "/")
    for text in dict.fromkeys([written, unquote(written.rpartition("?d=")[2])]):
        path = PurePosixPath(text)
        is_absolute = path.is_absolute() or bool(PureWindowsPath(text).drive)
        parts = path.parts[is_absolute:][-DEEPEST:]
        yield from (PurePosixPath(*parts[start:]) for start in range(len(parts)))
    yield PurePosixPath(UPLOAD_PREFIX.sub("", path.name))
