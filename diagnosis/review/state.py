"""A reading as it stands: the models' cells with its labels laid over them, and their sum."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from diagnosis.films.parasitaemia import Counts, Finding, assess
from diagnosis.models import Analysis, Field, Label, Reading, Stage, Verdict
from diagnosis.vision.analysis import Cell

Name = Label.Name
RED_CELLS = (Name.UNINFECTED, Name.INFECTED, Name.UNSURE)
CONFIRMING = (Label.Source.REVIEWER, Label.Source.IMPORT)


@dataclass(frozen=True, slots=True)
class ReadCell:
    field_id: int
    key: str
    box: list[int]
    name: str
    # Empty and None for a cell that a person added.
    model_name: str
    p_infected: float | None
    stage: str = ""
    source: str = Label.Source.MODEL.value
    singly: bool = False

    @property
    def ref(self) -> str:
        return f"{self.field_id}:{self.key}"

    @property
    def is_confirmed(self) -> bool:
        return self.source in CONFIRMING

    @property
    def is_parasite(self) -> bool:
        return self.is_confirmed and self.name == Name.INFECTED

    @property
    def is_undecided(self) -> bool:
        """Suspected by the models or a microscopist, and not yet judged by a reviewer."""
        suspected = self.model_name == Name.INFECTED or self.name in (Name.INFECTED, Name.UNSURE)
        return suspected and not self.is_confirmed


@dataclass(frozen=True)
class ReadField:
    field: Field
    analysis: Analysis | None
    verdict: Verdict | None
    labels: dict[str, Label]
    cells: dict[str, ReadCell]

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
    def needs_review(self) -> bool:
        return self.verdict is None and self.analysis is not None and bool(self.analysis.warnings)


class ReviewState:
    """Three queries, whatever the number of fields and cells."""

    def __init__(self, reading: Reading, only: Field | None = None) -> None:
        self.reading, self.slide = reading, reading.slide
        fields = Field.objects.select_related("analysis__bundle").defer("analysis__bundle__card")
        if only:
            fields = fields.filter(pk=only.pk)
        elif reading.field_ids is None:
            fields = fields.filter(slide=reading.slide_id)
        else:
            fields = fields.filter(pk__in=reading.field_ids)
        labels: dict[int, dict[str, Label]] = defaultdict(dict)
        for label in reading.labels.filter(field=only) if only else reading.labels.all():
            labels[label.field_id][label.key] = label
        verdicts = {verdict.field_id: verdict for verdict in reading.verdicts.all()}
        self.fields: dict[int, ReadField] = {}
        for field in fields:
            analysis = getattr(field, "analysis", None)
            # Imported labels are the whole truth, whatever the models later made of the field.
            proposed = (
                analysis.model_cells if analysis and reading.kind != Reading.Kind.IMPORT else ()
            )
            cells = _lay_over(field.pk, proposed, labels[field.pk])
            self.fields[field.pk] = ReadField(
                field, analysis, verdicts.get(field.pk), labels[field.pk], cells
            )

    @cached_property
    def counted_fields(self) -> list[ReadField]:
        return [each for each in self.fields.values() if each.is_counted]

    @cached_property
    def cells(self) -> list[ReadCell]:
        return [cell for each in self.counted_fields for cell in each.cells.values()]

    @cached_property
    def parasites(self) -> list[ReadCell]:
        return [cell for cell in self.cells if cell.is_parasite]

    @cached_property
    def undecided(self) -> list[ReadCell]:
        return [cell for cell in self.cells if cell.is_undecided]

    @property
    def confirmed_singly(self) -> int:
        return sum(cell.singly for cell in self.parasites)

    @cached_property
    def counts(self) -> Counts:
        rejected = (each for each in self.fields.values() if each.is_rejected)
        set_aside = sum(cell.is_parasite for each in rejected for cell in each.cells.values())
        unsure = sum(cell.is_confirmed and cell.name == Name.UNSURE for cell in self.cells)
        if manual := self.reading.manual_count:
            return Counts(**manual, unsure=unsure, set_aside=set_aside + len(self.parasites))
        gametocytes = sum(cell.stage == Stage.GAMETOCYTE for cell in self.parasites)
        return Counts(
            red_cells=sum(cell.name in RED_CELLS for cell in self.cells),
            asexual=len(self.parasites) - gametocytes,
            gametocytes=gametocytes,
            unsure=unsure,
            set_aside=set_aside,
        )

    @cached_property
    def sensitivity(self) -> float:
        """Of the least sensitive bundle that took part. None did in a manual count."""
        analyses = [each.analysis for each in self.counted_fields if each.analysis]
        if self.reading.manual_count or not analyses:
            return 1.0
        return max(0.01, min(analysis.bundle.sensitivity for analysis in analyses))

    @cached_property
    def finding(self) -> Finding:
        return assess(
            self.counts,
            minimum_cells=self.slide.site.minimum_cells,
            urgent_percent=self.slide.site.urgent_percent,
            sensitivity=self.sensitivity,
            red_cells_per_ul=self.slide.red_cells_per_ul,
        )


def checked_cells(field: Field) -> list[ReadCell] | None:
    """The truth about a wholly checked field, to train on or export. None for any other field."""
    if field.checked_in is None:
        return None
    cells = ReviewState(field.checked_in, only=field).fields[field.pk].cells
    return [cell for cell in cells.values() if cell.name != Name.REMOVED]


def _lay_over(
    field_id: int, proposed: tuple[Cell, ...], labels: dict[str, Label]
) -> dict[str, ReadCell]:
    cells = {
        str(index): ReadCell(
            field_id, str(index), list(cell.box), cell.label, cell.label, cell.p_infected
        )
        for index, cell in enumerate(proposed)
    }
    for key, label in labels.items():
        model = cells.get(key) or ReadCell(field_id, key, [], "", "", None)
        cells[key] = ReadCell(
            field_id,
            key,
            label.box or model.box,
            label.name,
            model.model_name,
            model.p_infected,
            label.stage,
            label.source,
            label.singly,
        )
    return cells
