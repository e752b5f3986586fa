"""From a picture to its cells."""

from dataclasses import dataclass

import numpy as np

from diagnosis.vision.analysis import (
    ARTEFACT,
    CLASSES,
    INFECTED,
    UNINFECTED,
    WHITE_CELL,
    Analysis,
    Cell,
)
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.calibration import LEAST_DETECTOR_SCORE, infected_log_odds
from diagnosis.vision.crops import CELL, CROP, crop_extents, cut_cells, single_cell_crop
from diagnosis.vision.detection import CELL_SCORE, detect, estimate_cell_size, merge
from diagnosis.vision.images import Picture, decode
from diagnosis.vision.lighting import Lighting, flatten, measure_lighting
from diagnosis.vision.prefilter import plainly_healthy
from diagnosis.vision.quality import LOW_RESOLUTION, NO_RED_CELLS, Quality, measure_quality
from diagnosis.vision.runtime import Graphs, load_graphs
from diagnosis.vision.suggestions import best_guesses

# A phone photo decoded to this short side still has cells as wide as the models' own.
QUICK_SIDE = 1400
# Room for some 8,000 cells. A wider view was taken at too low a power to show a ring.
MAX_FLAT_PIXELS = 40_000_000
# A cell whose log-odds of infection lie between these is also looked at turned and mirrored.
SECOND_LOOK = (-2.5, 3.5)


@dataclass(frozen=True)
class Observation:
    """The models' raw outputs, before calibration. Boxes are in full-size pixels."""

    boxes: Boxes
    detector_scores: Array
    # One column for each of CLASSES.
    probabilities: Array
    guesses: Array
    # True for what only the infected-cell detector found.
    extra: Array
    # What the classifier was shown, and the square of the image that each crop covers.
    crops: Pixels
    squares: Boxes
    # The classifier's pooled features. They are zero for a cell that the prefilter spared it.
    features: Array
    flags: tuple[str, ...]
    quality: Quality | None = None

    @classmethod
    def empty(cls, flag: str) -> "Observation":
        scores, boxes, probabilities = np.empty(0), np.empty((0, 4)), np.empty((0, len(CLASSES)))
        crops = np.empty((0, CROP, CROP, 3), np.uint8)
        guesses, features = np.empty(0, object), np.empty((0, 0))
        return cls(
            boxes, scores, probabilities, guesses, scores > 0, crops, boxes, features, (flag,)
        )


class Analyser:
    """Not for use by two threads at once."""

    def __init__(
        self,
        bundle: Bundle,
        threads: int | None = None,
        graphs: Graphs | None = None,
        every_cell: bool = False,
    ) -> None:
        """`every_cell` does without the prefilter, to measure what that saves and costs."""
        self.bundle, self.every_cell = bundle, every_cell
        self.graphs = graphs or load_graphs(bundle, threads)

    def analyse(self, picture: Picture) -> Analysis:
        return self.decide(picture, self.observe(picture))

    def analyse_file(self, data: bytes) -> Analysis:
        """As `analyse`, but decodes at full size only if the cells are too small otherwise."""
        picture = decode(data, QUICK_SIDE)
        lighting, size = self._survey(picture)
        if picture.scale < 1 and (size is None or size < CELL * 0.9):
            return self.analyse(decode(data))
        return self.decide(picture, self._observe(picture, lighting, size))

    def classify(self, picture: Picture) -> float:
        """The chance that the one cell in the picture is infected."""
        probabilities = self.look(single_cell_crop(picture.pixels)[None])
        return round(float(self.bundle.calibration.p_single_cell(probabilities)[0]), 5)

    def observe(self, picture: Picture) -> Observation:
        return self._observe(picture, *self._survey(picture))

    def look(self, crops: Pixels) -> Array:
        """The classifier's probabilities for each crop."""
        return _softmax(self._outputs(crops)[0][:, : len(CLASSES)])

    def decide(
        self, picture: Picture, seen: Observation, p_infected: Array | None = None
    ) -> Analysis:
        """Call each cell. A site adapter's `p_infected` takes the place of the bundle's own."""
        calibration = self.bundle.calibration
        if p_infected is None:
            p_infected = calibration.p_infected(seen.probabilities, seen.detector_scores)
        probabilities = p_infected.round(5)
        labels = np.where(
            probabilities >= calibration.threshold, INFECTED, _uninfected_labels(seen.probabilities)
        )
        columns = (
            seen.boxes.round().astype(int),
            labels,
            probabilities,
            seen.detector_scores.astype(float).round(5),
            seen.probabilities[:, CLASSES.index(INFECTED)].round(5),
            np.where(np.isin(seen.guesses, calibration.suggests), seen.guesses, ""),
            seen.guesses,
        )
        order = np.lexsort(seen.boxes.T[:2])
        shown = order[(~seen.extra | (probabilities >= calibration.doubt_threshold))[order]]
        rows = zip(*(column[shown].tolist() for column in columns), strict=True)
        cells = tuple(Cell(tuple(box), *rest) for box, *rest in rows)
        return Analysis(picture.width, picture.height, self.bundle.name, cells, seen.flags)

    def _outputs(self, crops: Pixels) -> tuple[Array, Array]:
        """Give the logits and the features, averaged over four views for an uncertain cell."""
        logits, features = (each.astype(float) for each in self.graphs.classifier(crops))
        again = deserves_second_look(infected_log_odds(_softmax(logits[:, : len(CLASSES)])))
        chosen = crops[again]
        views = [chosen[:, ::-1, ::-1], chosen.swapaxes(1, 2), chosen.swapaxes(1, 2)[:, ::-1, ::-1]]
        others = self.graphs.classifier(np.concatenate(views))
        for first, more in zip((logits, features), others, strict=True):
            first[again] = (first[again] + sum(np.split(more, len(views)))) / (1 + len(views))
        return logits, features

    def _classify(self, crops: Pixels, wanted: Array) -> tuple[Array, Array, Array]:
        """Classify the `wanted` crops. The others are taken as uninfected."""
        probabilities = np.eye(len(CLASSES))[np.full(len(crops), CLASSES.index(UNINFECTED))]
        guesses = np.full(len(crops), UNINFECTED, object)
        logits, pooled = self._outputs(crops[wanted])
        classes, stages = np.split(logits, [len(CLASSES)], axis=1)
        probabilities[wanted] = _softmax(classes)
        guesses[wanted] = best_guesses(probabilities[wanted], _softmax(stages))
        features = np.zeros((len(crops), pooled.shape[1]), np.float32)
        features[wanted] = pooled
        return probabilities, guesses, features

    def _survey(self, picture: Picture) -> tuple[Lighting, float | None]:
        lighting = measure_lighting(picture.pixels)
        return lighting, estimate_cell_size(self.graphs.cells, picture.pixels, lighting)

    def _observe(
        self, picture: Picture, lighting: Lighting, size: float | None, may_rescale: bool = True
    ) -> Observation:
        if size is None:
            return Observation.empty(NO_RED_CELLS)
        x0, y0, x1, y1 = lighting.window
        if (x1 - x0) * (y1 - y0) * (CELL / size) ** 2 > MAX_FLAT_PIXELS:
            return Observation.empty(LOW_RESOLUTION)
        design = self.bundle.design
        flat = flatten(picture.pixels, lighting, CELL / size)
        cells = detect(self.graphs.cells, flat, design.all_cells_size / CELL, CELL_SCORE).distinct()
        measured = cells.typical_size()
        if measured is None:
            return Observation.empty(NO_RED_CELLS)
        if may_rescale and abs(np.log(measured / CELL)) > 0.12:
            return self._observe(picture, lighting, size * measured / CELL, may_rescale=False)

        # A cell counts if half of it shows, so that the rim neither adds cells nor takes them.
        cells = cells.wider_than(measured / 2)
        scale = design.infected_cells_size / CELL
        boxes, scores = merge(
            cells, detect(self.graphs.infected, flat, scale, LEAST_DETECTOR_SCORE)
        )
        crops = cut_cells(flat, boxes)
        extra = np.arange(len(boxes)) >= len(cells.boxes)
        plain = plainly_healthy(crops, np.pad(cells.scores, (0, extra.sum())), scores)
        probabilities, guesses, features = self._classify(crops, ~plain | self.every_cell)
        kept = ~_repeats(boxes, probabilities, extra)
        boxes, scores, probabilities, guesses, extra, crops, features = (
            a[kept] for a in (boxes, scores, probabilities, guesses, extra, crops, features)
        )
        red = (_uninfected_labels(probabilities) == UNINFECTED) & ~extra
        size *= measured / CELL
        quality = measure_quality(picture.pixels, flat, lighting, cells, crops[red], size)

        reach = crop_extents(boxes)[:, None] / 2
        on_flat = np.stack([boxes, np.hstack([centres(boxes) - reach, centres(boxes) + reach])])
        held = on_flat / (flat.shape[1::-1] * 2) * ((x1 - x0, y1 - y0) * 2) + (x0, y0) * 2
        full = held / (picture.pixels.shape[1::-1] * 2) * ((picture.width, picture.height) * 2)
        boxes, squares = full
        flags = quality.flags()
        return Observation(
            boxes, scores, probabilities, guesses, extra, crops, squares, features, flags, quality
        )


def deserves_second_look(log_odds: Array) -> Array:
    return (SECOND_LOOK[0] < log_odds) & (log_odds < SECOND_LOOK[1])


def _repeats(boxes: Boxes, probabilities: Array, extra: Array) -> Array:
    """The extra boxes that lie on an earlier, infected-looking one: one parasite counts once."""
    candidates = np.flatnonzero(extra)
    infected = np.flatnonzero(infected_log_odds(probabilities) > 0)
    ours, theirs = boxes[candidates], boxes[infected]
    touching = contain(ours, centres(theirs)) | contain(theirs, centres(ours)).T
    repeats = np.zeros(len(boxes), bool)
    repeats[candidates] = (touching & (infected[None] < candidates[:, None])).any(1)
    return repeats


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _uninfected_labels(probabilities: Array) -> Array:
    """What each object is, if it is not an infected cell."""
    white, artefact = (probabilities[:, CLASSES.index(label)] for label in (WHITE_CELL, ARTEFACT))
    return np.select([white > 0.5, artefact > 0.5], [WHITE_CELL, ARTEFACT], UNINFECTED)
