"""A reading as it stands: the models' cells, with the reading's labels laid over them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from diagnosis import films
from diagnosis.models import Analysis, Field, Label, Reading, Stage, Verdict
from diagnosis.models.overlaps import unset_in
from diagnosis.review import questions, sharing, totals
from diagnosis.review.totals import FieldTotal, Totals
from diagnosis.vision.analysis import INFECTED, UNINFECTED, WHITE_CELL, Cell

UNSURE = Label.Name.UNSURE.value
REMOVED = Label.Name.REMOVED.value
LATE_STAGES = (Stage.SCHIZONT.value, Stage.GAMETOCYTE.value)
CONFIRMING = (Label.Source.REVIEWER.value, Label.Source.IMPORT.value)


class ReadCell(NamedTuple):
    field_id: int
    key: str
    box: list[int]
    name: str
    # Empty and None for a cell that a person added. Practice hides the score too.
    model_name: str
    p_infected: float | None
    stage: str = ""
    source: str = Label.Source.MODEL.value
    singly: bool = False
    how: str = ""
    author_id: int | None = None
    # Another photo shows the same cell, and counts it.
    is_shared: bool = False

    @property
    def ref(self) -> str:
        return f"{self.field_id}:{self.key}"

    @property
    def is_confirmed(self) -> bool:
        return self.source in CONFIRMING

    @property
    def is_parasite(self) -> bool:
        return self.name == INFECTED and self.is_confirmed

    @property
    def is_unsure(self) -> bool:
        return self.name == UNSURE and self.is_confirmed

    @property
    def is_proposed_finding(self) -> bool:
        return self.source == Label.Source.MICROSCOPIST and self.name in (INFECTED, UNSURE)

    @property
    def is_unjudged(self) -> bool:
        """Suspected by the models or a microscopist, and not yet judged by a reviewer."""
        suspected = self.model_name == INFECTED or self.name in (INFECTED, UNSURE)
        return suspected and not (self.is_confirmed or self.is_shared)


@dataclass(frozen=True)
class ReadField:
    field: Field
    analysis: Analysis | None
    verdict: Verdict | None
    labels: dict[str, Label]
    # The kind of reading, which decides how much of the models' answer it starts from.
    kind: str
    left_out: sharing.LeftOut = sharing.NOTHING

    @cached_property
    def film(self) -> films.Film:
        return films.FILMS[self.field.film]

    @cached_property
    def proposed(self) -> tuple[Cell, ...]:
        # Imported labels are the whole truth, whatever the models later made of the field.
        if self.analysis is None or self.kind == Reading.Kind.IMPORT:
            return ()
        return self.analysis.model_cells

    @cached_property
    def cells(self) -> dict[str, ReadCell]:
        return self._cells_at(range(len(self.proposed)))

    @cached_property
    def notable(self) -> dict[str, ReadCell]:
        """The cells that count here, but for the plain red cells that nobody labelled."""
        if self.analysis is None:
            return self.cells
        doubt, tiled = self.analysis.bundle.doubt_threshold, set(self.analysis.tiled)
        proposed = self.proposed
        cells = self._cells_at(
            index
            for index in unset_in(self.left_out.mask, len(proposed))
            if (cell := proposed[index]).label != UNINFECTED
            or index in tiled
            or cell.is_doubtful(doubt)
        )
        return {key: cell for key, cell in cells.items() if not cell.is_shared}

    def _cells_at(self, indices: Iterable[int]) -> dict[str, ReadCell]:
        """Return the models' cells at these indices, and every labelled cell."""
        keys = dict.fromkeys([*map(str, indices), *self.labels])
        return {key: self._cell(key) for key in keys}

    def _cell(self, key: str) -> ReadCell:
        if key.isdecimal() and int(key) < len(self.proposed):
            model = self.proposed[int(key)]
            name = model.label
            score: float | None = model.p_infected
            if self.kind == Reading.Kind.PRACTICE:  # The trainee gets the boxes, but no opinion.
                name, score = self._without_opinion(name), None
            cell = ReadCell(self.field.pk, key, list(model.box), name, name, score)
        else:
            cell = ReadCell(self.field.pk, key, [], "", "", None)
        if key in self.left_out:
            cell = cell._replace(is_shared=True)
        if (label := self.labels.get(key)) is None:
            return cell
        return cell._replace(
            box=label.box or cell.box,
            name=label.name,
            stage=label.stage,
            source=label.source,
            singly=label.singly,
            how=label.how,
            author_id=label.author_id,
        )

    def _without_opinion(self, name: str) -> str:
        if UNINFECTED in self.film.labels:
            return UNINFECTED if name == INFECTED else name
        # Where only suspects and white cells have boxes, the box itself is the hint.
        return name if name in self.film.reference_labels else REMOVED

    @property
    def is_rejected(self) -> bool:
        return self.verdict is not None and self.verdict.name == Verdict.Name.REJECTED

    @property
    def is_checked(self) -> bool:
        return self.verdict is not None and self.verdict.name == Verdict.Name.CHECKED

    @property
    def is_counted(self) -> bool:
        return self.field.status == Field.Status.DONE and not self.is_rejected

    @property
    def flags(self) -> list[str]:
        """The faults of its image. They do not matter if other photos count all its cells."""
        is_all_shared = 0 < self.left_out.mask.bit_count() == len(self.proposed)
        return [] if self.analysis is None or is_all_shared else self.analysis.flags

    @property
    def needs_review(self) -> bool:
        return self.verdict is None and bool(self.flags)

    @property
    def status(self) -> str:
        if self.is_rejected:
            return totals.REJECTED
        if not self.is_counted:
            return totals.WAITING if self.field.is_waiting else totals.FAILED
        return totals.CHECKED if self.is_checked else totals.FLAGGED if self.needs_review else ""

    @property
    def total(self) -> FieldTotal:
        cells = self.notable.values()
        reference = self.film.reference_labels
        own = len(self.proposed) - self.left_out.mask.bit_count()
        plain = own - sum(bool(cell.model_name) for cell in cells)
        confirmed = [cell for cell in cells if cell.is_confirmed]
        parasites = [cell for cell in confirmed if cell.is_parasite]
        if not self.is_counted:
            return FieldTotal(self.field.pk, self.status, self.film.name, set_aside=len(parasites))
        gametocytes = sum(cell.stage == Stage.GAMETOCYTE for cell in parasites)
        return FieldTotal(
            self.field.pk,
            self.status,
            self.film.name,
            reference=plain * (UNINFECTED in reference) + sum(c.name in reference for c in cells),
            asexual=len(parasites) - gametocytes,
            gametocytes=gametocytes,
            unsure=sum(cell.is_unsure for cell in confirmed),
            confirmed_singly=sum(cell.singly for cell in parasites),
            sensitivity=self.analysis.sensitivity if self.analysis else 1.0,
            suspects=self._candidates(INFECTED),
            white_cells=self._candidates(WHITE_CELL) if WHITE_CELL in reference else (),
            proposals=[c.ref for c in cells if c.is_proposed_finding],
        )

    def _candidates(self, name: str) -> list[questions.Candidate]:
        """The cells that the models gave this name, with what people have said of each."""
        found = []
        for cell in self.notable.values():
            if cell.model_name != name:
                continue
            answer = questions.YES if cell.name == name else questions.NO
            if cell.stage == Stage.GAMETOCYTE and name == INFECTED:
                answer = questions.GAMETOCYTE
            if not cell.is_confirmed:
                answer = questions.OPEN if cell.source == Label.Source.MODEL else -answer
            model = self.proposed[int(cell.key)]
            x0, y0, x1, y1 = model.box
            looks = model.p_infected, (x1 - x0) * (y1 - y0), model.suggestion in LATE_STAGES
            found.append(questions.Candidate(self.field.pk, int(cell.key), answer, *looks))
        return found


class ReviewState:
    """Loads a reading's fields and cells in a few queries. `field_ids` loads only some fields."""

    def __init__(self, reading: Reading, field_ids: Collection[int] | None = None) -> None:
        self.reading, self.slide = reading, reading.slide
        fields = Field.objects.select_related("analysis__bundle").defer("analysis__bundle__card")
        labels, verdicts = reading.labels.all(), reading.verdicts.all()
        if reading.field_ids is None:
            fields = fields.filter(slide=reading.slide_id)
        else:
            fields = fields.filter(pk__in=reading.field_ids)
        if field_ids is not None:
            fields = fields.filter(pk__in=field_ids)
            labels = labels.filter(field__in=field_ids)
            verdicts = verdicts.filter(field__in=field_ids)
        labels_of: dict[int, dict[str, Label]] = defaultdict(dict)
        for label in labels:
            labels_of[label.field_id][label.key] = label
        verdict_of = {verdict.field_id: verdict for verdict in verdicts}
        # For all of the reading's fields, whichever are loaded.
        self.left_out = sharing.left_out(reading)
        self.fields: dict[int, ReadField] = {}
        for field in fields:
            analysis, verdict = getattr(field, "analysis", None), verdict_of.get(field.pk)
            own, left_out = labels_of[field.pk], self.left_out.get(field.pk, sharing.NOTHING)
            self.fields[field.pk] = ReadField(field, analysis, verdict, own, reading.kind, left_out)

    def totals_with(self, read: ReadField) -> Totals:
        """The totals if one field were read as in another reading."""
        shares = sharing.left_out_if(
            self.reading, read.field.pk, read.labels.values(), read.is_rejected
        )
        fields = (self.fields | {read.field.pk: read}).items()
        revised = (replace(each, left_out=shares.get(pk, sharing.NOTHING)) for pk, each in fields)
        return Totals(self.reading, (each.total for each in revised))

    @cached_property
    def counted_fields(self) -> list[ReadField]:
        return [each for each in self.fields.values() if each.is_counted]

    @cached_property
    def cells(self) -> list[ReadCell]:
        return [cell for each in self.counted_fields for cell in each.cells.values()]

    @cached_property
    def notable(self) -> list[ReadCell]:
        return [cell for each in self.counted_fields for cell in each.notable.values()]

    @cached_property
    def parasites(self) -> list[ReadCell]:
        return [cell for cell in self.notable if cell.is_parasite]

    @cached_property
    def undecided(self) -> list[ReadCell]:
        return [cell for cell in self.notable if cell.ref in self.totals.undecided]

    @cached_property
    def totals(self) -> Totals:
        return Totals(self.reading, (each.total for each in self.fields.values()))

    @property
    def conditions(self) -> films.Conditions:
        return self.totals.conditions

    @property
    def finding(self) -> films.Finding:
        return self.totals.finding


def checked_cells(field: Field) -> list[ReadCell] | None:
    """Return every cell of a field that a reviewer checked whole, and None for any other field."""
    if field.checked_in is None:
        return None
    reading = field.checked_in
    labels = {label.key: label for label in reading.labels.filter(field=field)}
    left_out = sharing.left_out(reading).get(field.pk, sharing.NOTHING)
    read = ReadField(field, getattr(field, "analysis", None), None, labels, reading.kind, left_out)
    # What another photo counts was not theirs to check here, and a sample leaves suspects unjudged.
    return [
        cell._replace(name=UNSURE, stage="")
        if cell.is_unjudged or (cell.is_shared and not cell.is_confirmed)
        else cell
        for cell in read.cells.values()
        if cell.name != REMOVED
    ]
