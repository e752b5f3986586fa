"""Which of a set's fields it holds out, by the names of its folders, files and lists."""

import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from diagnosis.training.labels.layout import Layout, absolute, fold
from diagnosis.vision.folders import is_image

TRAIN, VALIDATION, TEST = "train", "validation", "test"
WORDS = {
    **dict.fromkeys(("train", "training", "trainset", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "valset"), VALIDATION),
    **dict.fromkeys(("test", "testing", "testset"), TEST),
}
FILLERS = {"annotations", "coco", "data", "dev", "images", "labels", "obj", "set", "split"}
# How many folders are looked at above those inside the set: /home/test/ says nothing of a set.
REACH = 3


def held_out(claims: Iterable[str]) -> str:
    """Combine what a set says of a field: test if anything says so, validation if all does."""
    said = set(claims) - {""}
    if TEST in said:
        return TEST
    return VALIDATION if said == {VALIDATION} else ""


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.casefold())


def of_file_name(path: Path) -> str:
    """Return the split that a file is named for, as in test.json and instances_test2017.json."""
    said = [WORDS[word] for word in _words(path.stem) if word in WORDS]
    return held_out(said) or (TRAIN if said else "")


def of_folder_name(name: str) -> str:
    """Return the split that a folder is named for, as in test, test2017 and test_images."""
    return WORDS.get(" ".join(word for word in _words(name) if word not in FILLERS), "")


def of_folders(path: Path, root: Path) -> str:
    """Return the split of the nearest folder above a file that is named for one."""
    path, root = absolute(path), absolute(root)
    inside = len(path.parts) - len(root.parts) - 1 if path.is_relative_to(root) else 0
    said = (of_folder_name(folder.name) for folder in path.parents[: inside + REACH])
    return next(filter(None, said), "")


def of_lists(folder: Path, layout: Layout) -> dict[str, list[str]]:
    """Read the train.txt, val.txt and test.txt of VOC and Darknet sets, by image stem."""
    said: dict[str, list[str]] = {}
    for home in (absolute(folder), *absolute(folder).parents[:1]):
        for place in (home, home / "ImageSets" / "Main"):
            for word, split in WORDS.items():
                for file in filter(Path.is_file, layout.named(place, f"{word}.txt")):
                    for line in file.read_text("utf-8-sig", errors="replace").splitlines():
                        name = Path(PureWindowsPath(line.strip()).name)
                        stem = name.stem if is_image(name) else name.name
                        said.setdefault(fold(stem), []).append(split)
    return said
