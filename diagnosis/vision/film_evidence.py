"""One quick look at a photo, before either film's models run: which film, and how enlarged.

The network ships with the release and belongs to no bundle, so a bundle that a site has learnt
cannot change how films are told.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import cut_square
from diagnosis.vision.bundle import STARTER
from diagnosis.vision.images import Picture
from diagnosis.vision.lighting import CELL_DENSITY, WHITE, flatten
from diagnosis.vision.runtime import Graph, load_small_graph

MODEL = STARTER / "film" / "film.onnx"
NEITHER = "neither"
# The network's first outputs. The mean and the log of the spread of log(cells across) follow.
FILMS = (THIN, THICK, NEITHER)
# It is shown the whole lit area, and its middle enlarged ZOOM times.
VIEW, ZOOM = 96, 3.5


@dataclass(frozen=True)
class FilmEvidence:
    # One for each of FILMS.
    probabilities: dict[str, float]
    # In a thick film, how many white cells would fit along the lit area's longer side, and the
    # factor by which that may be wrong.
    cells_across: float
    spread: float

    @classmethod
    def of(cls, outputs: Array) -> "FilmEvidence":
        powers = np.exp(outputs[: len(FILMS)] - outputs[: len(FILMS)].max())
        across, spread = np.exp(outputs[len(FILMS) :]).tolist()
        probabilities = dict(zip(FILMS, (powers / powers.sum()).tolist(), strict=True))
        return cls(probabilities, across, float(np.exp(min(spread, 5))))


def weigh_films(picture: Picture, graph: Graph | None = None) -> FilmEvidence:
    views = cut_views(even_light(picture, VIEW * ZOOM / picture.lighting.longer_side))
    return FilmEvidence.of((graph or _shipped_graph())(np.stack(views)[None])[0])


def cut_views(flat: Pixels) -> list[Pixels]:
    x, y = flat.shape[1] / 2, flat.shape[0] / 2
    return [cut_square(flat, x, y, extent, VIEW, WHITE) for extent in (VIEW * ZOOM, VIEW)]


def even_light(picture: Picture, scale: float) -> Pixels:
    """The lit area on an even background, with its stain as strong as it was photographed."""
    return flatten(picture.pixels, replace(picture.lighting, density=CELL_DENSITY), scale)


@cache
def _shipped_graph() -> Graph:
    return load_small_graph(MODEL)
