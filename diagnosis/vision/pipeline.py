"""Analyses a picture: finds its objects, classifies them, and calls each one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from diagnosis.vision.analysis import (
    ARTEFACT,
    CLASSES,
    INFECTED,
    THICK,
    THIN,
    UNINFECTED,
    WHITE_CELL,
    Analysis,
    Cell,
)
from diagnosis.vision.arrays import Array, Boxes, Pixels
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.calibration import LEAST_DETECTOR_SCORE, infected_log_odds, raise_in_grain
from diagnosis.vision.crops import (
    CELL,
    CROP,
    crop_extents,
    cut_cells,
    single_cell_crop,
    thick_crop_extents,
)
from diagnosis.vision.detection import (
    CellsTooSmall,
    Detections,
    FlatField,
    NoCells,
    add_stained_objects,
    detect,
    find_cells,
    lobes,
    merge,
)
from diagnosis.vision.film_evidence import NEITHER, FilmEvidence, weigh_films
from diagnosis.vision.images import Picture, decode, stored_form
from diagnosis.vision.prefilter import plainly_healthy
from diagnosis.vision.quality import (
    LOW_RESOLUTION,
    NO_RED_CELLS,
    NOT_THIN_SMEAR,
    Quality,
    measure_quality,
)
from diagnosis.vision.runtime import Graphs, load_graphs
from diagnosis.vision.stained_objects import find_stained_objects
from diagnosis.vision.suggestions import best_guesses
from diagnosis.vision.thick_field import find_white_cells
from diagnosis.vision.thick_objects import CANDIDATE_SCORE, find_thick_objects, raise_in_crowds
from diagnosis.vision.thick_quality import (
    NOT_THICK_FILM,
    NOTHING_STAINED,
    ThickQuality,
    measure_thick_quality,
)

# A phone photo decoded to this short side still has cells as wide as the models' own.
QUICK_SIDE = 1400
# With narrower cells it is decoded again, whole. The thick film's models learnt on 32 pixels.
LEAST_CELL_SIZES = {THIN: 0.9 * CELL, THICK: 0.8 * CELL}
# A cell whose log-odds of infection lie between these gets test-time augmentation (TTA): its
# logits are averaged over four turned and mirrored views. Thick films gain nothing by it.
TTA_LOG_ODDS = (-1.5, 2.5)
# At most this many stained objects are raised to doubtful, so that dirt cannot fill the gallery.
MOST_UNEXPLAINED = 3
# What a photo is flagged when it is read as a film that it is less likely than this to show.
WRONG_FILM, LEAST_FILM_CHANCE = {THIN: NOT_THIN_SMEAR, THICK: NOT_THICK_FILM}, 0.2
# Print or cloth gives hundreds of weak "cells". None counts where the film classifier is this sure
# of neither film, and the cells' median score is under this. A real film's is over 0.8.
SURELY_NO_FILM, WEAK_CELLS = 0.8, 0.65


@dataclass(frozen=True)
class Glance:
    """What is known of a file before either film's models run."""

    stored: bytes
    # A large JPEG is decoded at reduced size.
    picture: Picture
    evidence: FilmEvidence

    @classmethod
    def at(cls, data: bytes) -> "Glance":
        stored = stored_form(data)
        picture = decode(stored, QUICK_SIDE)
        return cls(stored, picture, weigh_films(picture))


@dataclass(frozen=True)
class Observation:
    """The models' raw outputs, before calibration. Boxes are in full-size pixels."""

    boxes: Boxes
    detector_scores: Array
    # One column for each of CLASSES.
    probabilities: Array
    guesses: Array
    # True for what the cell detector did not find.
    extra: Array
    # True for what holds a patch of deep stain that is larger than a platelet.
    stained: Array
    # What the classifier was shown, and the square of the image that each crop covers.
    crops: Pixels
    squares: Boxes
    # The classifier's pooled features. They are zero for a cell that the prefilter spared it.
    features: Array
    flags: tuple[str, ...]
    quality: Quality | ThickQuality | None = None

    @classmethod
    def empty(cls, flag: str) -> "Observation":
        boxes, none = np.empty((0, 4)), np.empty(0, bool)
        return cls(
            boxes=boxes,
            detector_scores=np.empty(0),
            probabilities=np.empty((0, len(CLASSES))),
            guesses=np.empty(0, object),
            extra=none,
            stained=none,
            crops=np.empty((0, CROP, CROP, 3), np.uint8),
            squares=boxes,
            features=np.empty((0, 0)),
            flags=(flag,),
        )


class Analyser:
    """Runs one bundle's models. Not for use by two threads at once."""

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
        self._second_thread = None if threads == 1 else ThreadPoolExecutor(1)

    def analyse_file(self, data: bytes) -> Analysis:
        return self.decide(*self.observe_file(data))

    def observe_file(self, file: bytes | Glance) -> tuple[Picture, Observation]:
        """Decode a file and run the models. Every command and the server read files this way.

        A reduced picture in which the cells are too small is decoded again, whole.
        """
        glance = file if isinstance(file, Glance) else Glance.at(file)
        picture = glance.picture
        seen = self.observe(picture, glance.evidence)
        least = LEAST_CELL_SIZES[self.bundle.film]
        if picture.scale < 1 and (not seen.quality or seen.quality.cell_size < least):
            picture = decode(glance.stored)
            seen = self.observe(picture, glance.evidence)
        return picture, seen

    def analyse(self, picture: Picture) -> Analysis:
        """Analyse pixels that came from no file. For a file, use `analyse_file`."""
        return self.decide(picture, self.observe(picture))

    def observe(self, picture: Picture, evidence: FilmEvidence | None = None) -> Observation:
        evidence, film = evidence or weigh_films(picture), self.bundle.film
        seen = (self._observe_thin if film == THIN else self._observe_thick)(picture, evidence)
        said = {NO_RED_CELLS, NOTHING_STAINED, WRONG_FILM[film]} & set(seen.flags)
        if said or evidence.probabilities[film] >= LEAST_FILM_CHANCE:
            return seen
        return replace(seen, flags=(WRONG_FILM[film], *seen.flags))

    def classify(self, picture: Picture) -> float:
        """The probability that the one cell in the picture is infected."""
        probabilities = self.look(single_cell_crop(picture.pixels)[None])
        return round(float(self.bundle.calibration.p_single_cell(probabilities)[0]), 5)

    def look(self, crops: Pixels) -> Array:
        """The classifier's probabilities for each crop."""
        return _softmax(self._outputs(crops)[0][:, : len(CLASSES)])

    def decide(
        self, picture: Picture, seen: Observation, p_infected: Array | None = None
    ) -> Analysis:
        """Call each cell. A site adapter's `p_infected` takes the place of the bundle's own."""
        calibration = self.bundle.calibration
        own = calibration.p_infected(seen.probabilities, seen.detector_scores).round(5)
        scores = own.copy() if p_infected is None else p_infected.round(5)
        labels = np.where(scores >= calibration.threshold, INFECTED, _other_labels(seen))
        # Chosen by the bundle's own scores, so that an adapter hides none of them.
        raised = _unexplained(seen, own, calibration.doubt_threshold)
        least = min(calibration.doubt_threshold, calibration.threshold - 1e-5)
        scores[raised] = np.maximum(scores[raised], least)
        columns = (
            seen.boxes.round().astype(int),
            labels,
            scores,
            seen.detector_scores.astype(float).round(5),
            seen.probabilities[:, CLASSES.index(INFECTED)].round(5),
            np.where(np.isin(seen.guesses, calibration.suggests), seen.guesses, ""),
            seen.guesses,
        )
        white = seen.stained & (labels == WHITE_CELL)
        kept = ~seen.extra | white | (scores >= calibration.doubt_threshold)
        order = np.lexsort(seen.boxes.T[:2])
        rows = zip(*(column[order[kept[order]]].tolist() for column in columns), strict=True)
        cells = tuple(Cell(tuple(box), *rest) for box, *rest in rows)
        bundle, size, quality = self.bundle, (picture.width, picture.height), seen.quality
        white = round(quality.cell_size / picture.scale) if isinstance(quality, ThickQuality) else 0
        return Analysis(*size, bundle.name, cells, seen.flags, bundle.film, white)

    def needs_tta(self, log_odds: Array) -> Array:
        unsure = (TTA_LOG_ODDS[0] < log_odds) & (log_odds < TTA_LOG_ODDS[1])
        return unsure & (self.bundle.film == THIN)

    def _start_detecting(self, field: FlatField, least_score: float) -> Callable[[], Detections]:
        """Start the parasite detector, and give the function that waits for its boxes."""
        scale = self.bundle.design.infected_cells_size / CELL
        work = partial(detect, self.graphs.infected, field.pixels, scale, least_score)
        return self._second_thread.submit(work).result if self._second_thread else work

    def _observe_thick(self, picture: Picture, evidence: FilmEvidence) -> Observation:
        design = self.bundle.design
        field = find_white_cells(self.graphs.cells, picture, design.all_cells_size, evidence)
        detecting = self._start_detecting(field, CANDIDATE_SCORE)
        quality = measure_thick_quality(field)
        found = find_thick_objects(field, detecting, self.look)
        boxes, extents = found.boxes, thick_crop_extents(found.boxes)
        crops = cut_cells(field.pixels, boxes, extents)
        probabilities, _, features = self._classify(crops, np.ones(len(boxes), bool))
        after_white = np.arange(len(boxes)) - found.white_cells
        scores, specks = found.scores.copy(), after_white >= found.possible_white_cells
        scores[specks] = raise_in_crowds(scores[specks], probabilities[specks])
        return Observation(
            boxes=field.to_image(boxes),
            detector_scores=scores,
            probabilities=probabilities,
            # In the thick films that the models saw, species and stage go with the slide.
            guesses=np.full(len(boxes), "", object),
            extra=after_white >= 0,
            stained=(after_white >= 0) & (after_white < found.possible_white_cells),
            crops=crops,
            squares=field.to_image(_squares(boxes, extents)),
            features=features,
            flags=quality.flags(),
            quality=quality,
        )

    def _observe_thin(self, picture: Picture, evidence: FilmEvidence) -> Observation:
        try:
            field = find_cells(self.graphs.cells, picture, self.bundle.design.all_cells_size)
        except CellsTooSmall:
            return Observation.empty(LOW_RESOLUTION)
        except NoCells:
            return Observation.empty(NO_RED_CELLS)
        is_no_film = evidence.probabilities[NEITHER] >= SURELY_NO_FILM
        if is_no_film and np.median(field.cells.scores) < WEAK_CELLS:
            return Observation.empty(NO_RED_CELLS)
        return self._observe(field)

    def _observe(self, field: FlatField) -> Observation:
        flat, cells = field.pixels, field.cells
        detecting = self._start_detecting(field, LEAST_DETECTOR_SCORE)
        objects, cell_crops = find_stained_objects(flat), cut_cells(flat, cells.boxes)
        quality = measure_quality(field, cell_crops)
        infected = detecting()
        found, stained = add_stained_objects(merge(cells, infected), objects, infected)
        boxes, scores = found.boxes, found.scores
        extra = np.arange(len(boxes)) >= len(cells.boxes)
        crops = np.concatenate([cell_crops, cut_cells(flat, boxes[extra])])
        plain = plainly_healthy(crops, np.pad(cells.scores, (0, extra.sum())), scores) & ~stained
        probabilities, guesses, features = self._classify(crops, ~plain | self.every_cell)

        red = (_classifier_labels(probabilities) == UNINFECTED) & ~extra
        quality = replace(quality, red_cells=int(red.sum()))
        squares = _squares(boxes, crop_extents(boxes))
        kept = ~_repeats(boxes, probabilities, extra)
        if self.bundle.design.corrects_grain:
            scores = raise_in_grain(scores, quality.grain)
        return Observation(
            boxes=field.to_image(boxes[kept]),
            detector_scores=scores[kept],
            probabilities=probabilities[kept],
            guesses=guesses[kept],
            extra=extra[kept],
            stained=stained[kept],
            crops=crops[kept],
            squares=field.to_image(squares[kept]),
            features=features[kept],
            flags=quality.flags(),
            quality=quality,
        )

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

    def _outputs(self, crops: Pixels) -> tuple[Array, Array]:
        """Give the logits and the features, averaged over four views for an uncertain cell."""
        logits, features = (each.astype(float) for each in self.graphs.classifier(crops))
        again = self.needs_tta(infected_log_odds(_softmax(logits[:, : len(CLASSES)])))
        chosen = crops[again]
        views = [chosen[:, ::-1, ::-1], chosen.swapaxes(1, 2), chosen.swapaxes(1, 2)[:, ::-1, ::-1]]
        others = self.graphs.classifier(np.concatenate(views))
        for first, more in zip((logits, features), others, strict=True):
            first[again] = (first[again] + sum(np.split(more, len(views)))) / (1 + len(views))
        return logits, features


def _unexplained(seen: Observation, p_infected: Array, doubt_threshold: float) -> Array:
    """Indices of the stained objects that are called neither a likely parasite nor a white cell.

    The models may never have met their like, so a person sees the likeliest few.
    """
    not_white = _other_labels(seen) != WHITE_CELL
    indices = np.flatnonzero(seen.stained & not_white & (p_infected < doubt_threshold))
    likelihood = seen.probabilities[indices, CLASSES.index(INFECTED)]
    return indices[np.argsort(-likelihood, kind="stable")[:MOST_UNEXPLAINED]]


def _repeats(boxes: Boxes, probabilities: Array, extra: Array) -> Array:
    """The extra boxes on an earlier white or infected-looking one, and a white cell's lobes."""
    candidates = np.flatnonzero(extra)
    white = _classifier_labels(probabilities) == WHITE_CELL
    known = np.flatnonzero(white | (infected_log_odds(probabilities) > 0))
    ours, theirs = boxes[candidates], boxes[known]
    touching = contain(ours, centres(theirs)) | contain(theirs, centres(ours)).T
    repeats = np.zeros(len(boxes), bool)
    repeats[candidates] = (touching & (known[None] < candidates[:, None])).any(1)
    repeats[white & ~repeats] = lobes(boxes[white & ~repeats])
    return repeats


def _squares(boxes: Boxes, extents: Array) -> Boxes:
    reach = extents[:, None] / 2
    return np.hstack([centres(boxes) - reach, centres(boxes) + reach])


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _classifier_labels(probabilities: Array) -> Array:
    """What the classifier takes each object for, if it is not an infected cell."""
    white, artefact = (probabilities[:, CLASSES.index(label)] for label in (WHITE_CELL, ARTEFACT))
    return np.select([white > 0.5, artefact > 0.5], [WHITE_CELL, ARTEFACT], UNINFECTED)


def _other_labels(seen: Observation) -> Array:
    """Each object's label if it is no suspect. Stain that lies in no cell is not a red cell."""
    if isinstance(seen.quality, ThickQuality):
        return np.where(seen.extra, ARTEFACT, WHITE_CELL)
    labels = _classifier_labels(seen.probabilities)
    return np.where(seen.extra & seen.stained & (labels == UNINFECTED), ARTEFACT, labels)
