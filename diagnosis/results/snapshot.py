"""What a result says besides its figures, copied so that nothing later can change it."""

from collections import Counter
from typing import Any, NotRequired, TypedDict

from django.utils import timezone

from diagnosis.films import PHOTOS, THIN, Finding
from diagnosis.models import Label, Stage
from diagnosis.review.state import ReadCell, ReviewState
from labsite.models import Site, User

MAX_EXAMPLES = 6


class Example(TypedDict):
    field: int
    box: list[int]
    name: str
    stage: str
    film: NotRequired[str]


class ModelAgreement(TypedDict):
    """The models against the reviewer, over the counted fields."""

    fields: NotRequired[int]
    suspects: int
    confirmed: int
    dismissed: int
    # Parasites that the models had not suspected.
    missed: int


class OtherReader(TypedDict):
    reading: int
    # The id of a note.
    comment: int | None
    # Their `Finding` as a dict, if it has parasites or a doubt and does not stand.
    overruled: dict[str, Any] | None
    # Given with an overruled finding, or where they name a species that the result does not.
    species: list[str]


class Snapshot(TypedDict):
    """The keys that are not required are missing from what 0.2.0 and earlier signed."""

    # "photos", or "manual" if the reading rests on counts at the microscope alone. It is
    # "rapid_test" for one that is reported alone.
    method: str
    counted_fields: list[int]
    # The reason for each rejected field, by its id.
    rejected_fields: dict[str, str]
    bundles: list[str]
    sensitivity: float
    # Confirmed parasites in the photos, by stage; "" for those given none.
    stages: dict[str, int]
    examples: list[Example]
    # Of the thin film's photos, and then of each film that has counted photos.
    model: ModelAgreement
    model_by_film: NotRequired[dict[str, ModelAgreement]]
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
    rapid_test: str
    # The site adapters that took part beside the bundles.
    adapters: NotRequired[list[str]]
    # The best suspects that were shown after the eye had found no parasite.
    second_look: NotRequired[int]
    minimum_fields: NotRequired[int]
    # The measured count, or None.
    white_cells_per_ul: NotRequired[int | None]
    # The stages that the reader named for each species.
    species_stages: NotRequired[dict[str, list[str]]]
    setting: NotRequired[str]
    ward: NotRequired[str]
    order_number: NotRequired[str]
    pregnant: NotRequired[bool | None]
    other_readers: NotRequired[list[OtherReader]]


class Printed(TypedDict):
    """The names and settings that a result prints, as they were when it was signed."""

    signer: str
    cosigner: str
    site: str
    address: str
    telephone: str
    time_zone: str
    repeat_smear_hours: int
    # Who copied the result from the paper register, and when.
    entered_by: NotRequired[str]
    entered_at: NotRequired[str]


def printed(site: Site, signer: User, cosigner: User | None) -> Printed:
    return Printed(
        signer=_name(signer),
        cosigner=_name(cosigner) if cosigner else "",
        site=site.name,
        address=site.address,
        telephone=site.telephone,
        time_zone=site.time_zone,
        repeat_smear_hours=site.repeat_smear_hours,
    )


def entered_now(person: User) -> dict[str, str]:
    return {"entered_by": _name(person), "entered_at": timezone.now().isoformat()}


def _name(person: User) -> str:
    """The full name, or the username if the name has no letter in it."""
    return person.full_name if any(map(str.isalpha, person.full_name)) else person.username


def take(state: ReviewState, finding: Finding) -> Snapshot:
    slide, site = state.slide, state.slide.site
    reading = state.reading
    analyses = [each.analysis for each in state.counted_fields if each.analysis]
    methods = {count.method for _film, count in finding.films}
    by_eye = methods and PHOTOS not in methods
    return Snapshot(
        method="rapid_test" if finding.rapid_test else "manual" if by_eye else "photos",
        counted_fields=[each.field.pk for each in state.counted_fields],
        rejected_fields={
            str(pk): each.verdict.reason
            for pk, each in state.fields.items()
            if each.verdict and each.is_rejected
        },
        bundles=sorted({each.bundle.name for each in analyses}),
        sensitivity=state.totals.sensitivity,
        stages=dict(Counter(cell.stage for cell in state.parasites)),
        examples=[
            Example(
                field=cell.field_id,
                box=cell.box,
                name=cell.name,
                stage=cell.stage,
                film=_film_of(cell, state),
            )
            for cell in _examples(state)
        ],
        model=_agreement(state, THIN.name),
        model_by_film={
            film: _agreement(state, film)
            for film in {each.field.film for each in state.counted_fields}
        },
        undecided=state.totals.left_open,
        set_aside=state.totals.sum("set_aside"),
        minimum_cells=site.minimum_cells,
        target_cells=site.target_cells,
        urgent_percent=site.urgent_percent,
        red_cells_measured=slide.red_cells_per_ul is not None,
        requester=slide.requester,
        collected_at=slide.collected_at.isoformat() if slide.collected_at else None,
        rapid_test=slide.rapid_test,
        adapters=sorted({each.adapter_name for each in analyses if each.adapter_name}),
        second_look=len(state.totals.second_look),
        minimum_fields=site.negative_fields,
        white_cells_per_ul=slide.white_cells_per_ul,
        species_stages={
            name: reading.stages[name] for name in reading.species if name in reading.stages
        },
        setting=slide.setting,
        ward=slide.ward,
        order_number=slide.order_number,
        pregnant=slide.pregnant,
    )


def _agreement(state: ReviewState, film: str) -> ModelAgreement:
    cells = [cell for cell in state.notable if _film_of(cell, state) == film]
    suspects = [cell for cell in cells if cell.model_name == Label.Name.INFECTED]
    confirmed = sum(cell.is_parasite for cell in suspects)
    return ModelAgreement(
        fields=sum(each.field.film == film for each in state.counted_fields),
        suspects=len(suspects),
        confirmed=confirmed,
        dismissed=sum(
            cell.is_confirmed and cell.name not in (Label.Name.INFECTED, Label.Name.UNSURE)
            for cell in suspects
        ),
        missed=sum(cell.is_parasite for cell in cells) - confirmed,
    )


def _film_of(cell: ReadCell, state: ReviewState) -> str:
    return state.fields[cell.field_id].field.film


def _examples(state: ReviewState) -> list[ReadCell]:
    """One of each stage and film, then those confirmed singly. With no parasite, unsure cells."""
    ranked = sorted(state.parasites, key=lambda cell: (not cell.singly, -(cell.p_infected or 1)))
    by_stage = {cell.stage: cell for cell in reversed(ranked)}
    staged = [by_stage[stage] for stage in Stage.values if stage in by_stage]
    by_film = {_film_of(cell, state): cell for cell in reversed(staged + ranked)}
    staged += [cell for cell in by_film.values() if cell not in staged]
    unsure = [
        cell for cell in state.notable if cell.is_confirmed and cell.name == Label.Name.UNSURE
    ]
    chosen = staged + [cell for cell in ranked if cell not in staged]
    return (chosen or unsure)[:MAX_EXAMPLES]
