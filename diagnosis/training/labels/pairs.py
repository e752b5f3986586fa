"""What the formats with one label file for each image share."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.layout import absolute, files_under
from diagnosis.training.labels.problems import Fault
from diagnosis.training.labels.sets import LabelledSet
from diagnosis.vision.folders import is_image


def image_of(found: LabelledSet, file: Path) -> Path:
    if image := found.layout.image_like(file):
        return image
    raise Fault("No image has this file's name.")


def read_each(
    found: LabelledSet,
    files: Iterable[Path],
    read: Callable[[LabelledSet, Path], LabelledField],
    listed: Iterable[Path] | None = None,
) -> None:
    """Read each file, then report the images without one: of those `listed`, or in the folder."""
    paired = set()
    for file in files:
        with found.at(file):
            # First, so that a label file which cannot be read is not also called missing.
            if image := found.layout.image_like(file):
                paired.add(absolute(image))
            labelled = read(found, file)
            paired.add(absolute(labelled.image))
            found.add(file, labelled)

    if listed is None and found.path.is_dir():
        folders = {image.parent for image in paired}
        listed = [each for folder in sorted(folders) for each in found.layout.entries(folder)]
        images = (absolute(each) for each in files_under(found.path) if is_image(each))
        others = Counter(image.parent for image in images if image.parent not in folders)
        for folder, count in others.items():
            found.note(folder, None, f"No image here has a label file. Left out: {count}.")
    images = (absolute(each) for each in listed or () if is_image(each))
    found.report_unlabelled(image for image in dict.fromkeys(images) if image not in paired)
