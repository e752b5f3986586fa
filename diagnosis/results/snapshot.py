"""What a result says besides its figures, copied so that nothing later can change it."""

from collections import Counter
from typing import TypedDict

from diagnosis.models import Label, Stage
from diagnosis.review.state import ReadCell, ReviewState

MAX_EXAMPLES = 6


class Example(TypedDict):
    field: int
    box: list[int]
    name: str
    stage: str


class ModelAgreement(TypedDict):
    """The models against the reviewer, over the counted fields."""

    suspects: int
    confirmed: int
    dismissed: int
    # Parasites that the models had not suspected.
    missed: int


class Snapshot(TypedDict):
    # "photos" or "manual"
    method: str
    counted_fields: list[int]
    # The reason for each rejected field, by its id.
    rejected_fields: dict[str, str]
    bundles: list[str]
    sensitivity: float
    # Confirmed parasites in the photos, by stage; "" for those given none.
    stages: dict[str, int]
    examples: list[Example]
    model: ModelAgreement
    # Above zero only in a preliminary result.
    undecided: int
    # Confirmed parasites that the count leaves out.
    set_aside: int
    minimum_cells: int
    target_cells: int
    urgent_percent: float
    red_cells_measured: bool
    requester: str
    collected_at: str | None
    thick_film: str
    thick_film_per_ul: int | None
    rapid_test: str


def take(sheet: ReviewState) -> Snapshot:
    slide, site = sheet.slide, sheet.slide.site
    suspects = [cell for cell in sheet.cells if cell.model_name == Label.Name.INFECTED]
    confirmed = sum(cell.is_parasite for cell in suspects)
    return Snapshot(
        method="manual" if sheet.reading.manual_count else "photos",
        counted_fields=[each.field.pk for each in sheet.counted_fields],
        rejected_fields={
            str(pk): each.verdict.reason
            for pk, each in sheet.fields.items()
            if each.verdict and each.is_rejected
        },
        bundles=sorted({e.analysis.bundle.name for e in sheet.counted_fields if e.analysis}),
        sensitivity=sheet.sensitivity,
        stages=dict(Counter(cell.stage for cell in sheet.parasites)),
        examples=[
            Example(field=cell.field_id, box=cell.box, name=cell.name, stage=cell.stage)
            for cell in _examples(sheet)
        ],
        model=ModelAgreement(
            suspects=len(suspects),
            confirmed=confirmed,
            dismissed=sum(
                cell.is_confirmed and cell.name not in (Label.Name.INFECTED, Label.Name.UNSURE)
                for cell in suspects
            ),
            missed=len(sheet.parasites) - confirmed,
        ),
        undecided=len(sheet.undecided),
        set_aside=sheet.counts.set_aside,
        minimum_cells=site.minimum_cells,
        target_cells=site.target_cells,
        urgent_percent=site.urgent_percent,
        red_cells_measured=slide.red_cells_per_ul is not None,
        requester=slide.requester,
        collected_at=slide.collected_at.isoformat() if slide.collected_at else None,
        thick_film=slide.thick_film,
        thick_film_per_ul=slide.thick_film_per_ul,
        rapid_test=slide.rapid_test,
    )


def _examples(sheet: ReviewState) -> list[ReadCell]:
    """One of each stage, then the cells that were looked at singly; else the unsure ones."""
    ranked = sorted(sheet.parasites, key=lambda cell: (not cell.singly, -(cell.p_infected or 1)))
    by_stage = {cell.stage: cell for cell in reversed(ranked)}
    staged = [by_stage[stage] for stage in Stage.values if stage in by_stage]
    unsure = [cell for cell in sheet.cells if cell.is_confirmed and cell.name == Label.Name.UNSURE]
    chosen = staged + [cell for cell in ranked if cell not in staged]
    return (chosen or unsure)[:MAX_EXAMPLES]
