"""An image's size and orientation, from its header, and the way from stored to upright."""

from dataclasses import dataclass
from pathlib import Path

from diagnosis.training.labels.problems import Fault, quote
from diagnosis.vision import images
from diagnosis.vision.images import MIRRORED_X, MIRRORED_Y, SWAPPED

Corners = tuple[float, float, float, float]


@dataclass(frozen=True)
class Frame:
    """An image's upright size, and how it is stored."""

    width: int
    height: int
    orientation: int = 1

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def stored_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation in SWAPPED else self.size

    def upright(self, stored: Corners) -> Corners:
        x0, y0, x1, y1 = stored
        if self.orientation in SWAPPED:
            x0, y0, x1, y1 = y0, x0, y1, x1
        if self.orientation in MIRRORED_X:
            x0, x1 = self.width - x1, self.width - x0
        if self.orientation in MIRRORED_Y:
            y0, y1 = self.height - y1, self.height - y0
        return x0, y0, x1, y1

    def place(self, box: Corners, *, stored: bool = False) -> Corners:
        """Turn a box upright. It may overhang the edge, as a cell does, but not its centre."""
        width, height = self.stored_size if stored else self.size
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        if not (0 <= x <= width and 0 <= y <= height):
            raise Fault(f"The cell at {x:g}, {y:g} lies outside the {width}×{height} image.")
        if box[2] - box[0] > 2 * width or box[3] - box[1] > 2 * height:
            raise Fault(f"The box is far larger than the {width}×{height} image.")
        return self.upright(box) if stored else box


def read_frame(path: Path) -> Frame:
    try:
        with path.open("rb") as file:
            width, height, orientation = images.read_header(file.read(images.MAX_BYTES + 1))
    except images.ImageError as error:
        raise Fault(f"{quote(path.name)}: {error}") from error
    return Frame(*((height, width) if orientation in SWAPPED else (width, height)), orientation)


def not_empty(box: Corners) -> Corners:
    if box[2] <= box[0] or box[3] <= box[1]:
        size = f"{box[2] - box[0]:g}×{box[3] - box[1]:g}"
        raise Fault(f"The box is empty: it measures {size}. Redraw it or delete it.")
    return box
