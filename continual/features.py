"""Stores what a bundle saw of each field's candidate cells, and joins it with the decisions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from django.db import IntegrityError, transaction

from continual.labels import ReviewedField, Stopped
from continual.method.samples import THICK_FIELD_CELLS, CellSample, Decided, PatientTotals
from continual.models import CellFeatures
from diagnosis.analysis import bundles, jobs
from diagnosis.films import FILMS
from diagnosis.models import Analysis, Field, Label
from diagnosis.models.bundles import THIN_FILM, BundleVersion
from diagnosis.vision.adapter import Candidates, decide_adapted, log_odds
from diagnosis.vision.arrays import Array
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.images import ImageError

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser

LEFT_OUT = -1


def note(analysis: Analysis, candidates: Candidates | None = None, **kwargs: Any) -> None:
    """Keep the features of a new analysis, so that fitting needs no photo."""
    if candidates is not None:
        _store(
            analysis.field,
            analysis.bundle.name,
            analysis.red_cells + analysis.white_cells,
            candidates,
        )


def forget(field: Field, **kwargs: Any) -> None:
    CellFeatures.objects.filter(field=field).delete()


def missing(bundle: str, field_ids: Collection[int]) -> list[int]:
    known = CellFeatures.objects.filter(bundle=bundle, field__in=field_ids)
    return sorted(set(field_ids) - set(known.values_list("field", flat=True)), reverse=True)


def readable(bundle: str, field_ids: Collection[int]) -> set[int]:
    known = CellFeatures.objects.filter(bundle=bundle, field__in=field_ids)
    return set(known.exclude(counted=None).values_list("field", flat=True))


def compute(
    analyser: "Analyser", field_ids: Collection[int], go_on: Callable[[], bool] = lambda: True
) -> bool:
    """Analyse the fields that have no features for this bundle. False if `go_on` stopped it."""
    for pk in missing(analyser.bundle.name, field_ids):
        if not go_on():
            return False
        if field := Field.objects.filter(pk=pk).first():
            _compute(analyser, field)
    return True


def ensure(bundle: BundleVersion, fields: list[ReviewedField], go_on: Callable[[], bool]) -> bool:
    """The same for a registered bundle, whose models are loaded only if they are needed."""
    ids = [field.pk for field in fields]
    return not missing(bundle.name, ids) or compute(bundles.analyser(bundle), ids, go_on)


def sample(bundle: Bundle | BundleVersion, fields: list[ReviewedField]) -> CellSample:
    """Join the bundle's candidate cells with the decisions. A field with none is left out."""
    stored = CellFeatures.objects.filter(
        bundle=bundle.name, field__in=[field.pk for field in fields]
    )
    rows = {row.field_id: row for row in stored.exclude(counted=None)}
    parasites: dict[int, float] = defaultdict(float)
    chances, counted, columns = Counter[int](), Counter[int](), []
    for field in fields:
        row, suspects = rows.get(field.pk), _open_suspects(field)
        if row is None or (suspects and field.stopped == Stopped.UNKNOWN):
            continue
        # Where the parasites ran out, a call on an unjudged suspect counts as a false alarm.
        left_out = [*field.shared_cells, *(suspects if field.stopped == Stopped.SAMPLED else ())]
        parasites[field.patient_id] += sum(each.weight for each in field.parasites)
        own = _own_share(field)
        counted[field.patient_id] += round(own * (row.counted or 0))
        chances[field.patient_id] += round(
            own * ((row.counted or 0) if bundle.film == THIN_FILM else THICK_FIELD_CELLS)
        )
        if row.cells:
            cells = np.array(row.cells)
            label_ids, decided, weights = _decide(field, cells[:, :4], left_out)
            values = np.frombuffer(row.values, "<f2").reshape(len(cells), -1)
            patients, margins = (
                np.full(len(cells), field.patient_id),
                cells[:, 4] - log_odds(bundle.threshold),
            )
            kept = decided != LEFT_OUT
            whole = (patients, label_ids, decided, margins, values, weights)
            columns.append([each[kept] for each in whole])
    totals = {pk: PatientTotals(parasites[pk], chances[pk], counted[pk]) for pk in counted}
    joined = [np.concatenate(each) for each in zip(*columns, strict=True)] or [np.empty(0)] * 6
    return CellSample(totals, *joined)


def _own_share(field: ReviewedField) -> float:
    """How much of a field no overlapping photo counts, judged by its cells."""
    shared = len(field.shared_cells)
    return 1 - shared / max(shared + len(field.other_cells) + len(field.decisions), 1)


def _open_suspects(field: ReviewedField) -> list[list]:
    return [row for row in field.other_cells if row[Analysis.LABEL_COLUMN] == Label.Name.INFECTED]


def _decide(field: ReviewedField, boxes: Array, left_out: list[list]) -> tuple[Array, Array, Array]:
    """Give each candidate's label id, decision and weight. They are paired by place."""
    from diagnosis.training.metrics.pairing import pair_off  # Loads scipy, which pages do without.

    label_ids, weights = np.zeros(len(boxes), int), np.ones(len(boxes))
    decided = np.full(len(boxes), Decided.NO_PARASITE if field.is_whole else Decided.NOT_SEEN)
    skipped = np.array([row[:4] for row in left_out], float).reshape(-1, 4)
    decided[pair_off(skipped, boxes)[0]] = LEFT_OUT
    labelled = np.array([each.box for each in field.decisions], float).reshape(-1, 4)
    for row, index in zip(*pair_off(labelled, boxes), strict=True):
        decision = field.decisions[index]
        label_ids[row], weights[row] = decision.label_id, decision.weight
        if decision.name == Label.Name.INFECTED:
            decided[row] = Decided.PARASITE_IN_BATCH if decision.in_batch else Decided.PARASITE
        elif decision.name in (Label.Name.UNSURE, Label.Name.REMOVED):
            decided[row] = LEFT_OUT
        else:
            decided[row] = Decided.NO_PARASITE
    return label_ids, decided, weights


def _compute(analyser: "Analyser", field: Field) -> None:
    try:
        _same, picture, seen = jobs.observe(field, lambda film: analyser, analyser.bundle.film)
    except (ImageError, FileNotFoundError):
        counted, candidates = None, None
    else:
        found, candidates = decide_adapted(analyser, None, picture, seen)
        reference = FILMS[analyser.bundle.film].reference_labels
        counted = sum(cell.label in reference for cell in found.cells)
    try:
        with transaction.atomic():
            _store(field, analyser.bundle.name, counted, candidates)
    except IntegrityError:
        pass  # Its patient was erased meanwhile, or another process was first.


def _store(field: Field, bundle: str, counted: int | None, cells: Candidates | None) -> None:
    stored: dict[str, Any] = {"site_id": field.site_id, "counted": counted}
    if cells:
        stored["cells"] = np.column_stack([cells.boxes.round(), cells.log_odds.round(4)]).tolist()
        stored["values"] = cells.features.astype("<f2").tobytes()
    CellFeatures.objects.update_or_create(field=field, bundle=bundle, defaults=stored)
