"""What the recipient of a referral is shown: the slide's photos and cells, but not whose it is."""

from collections import defaultdict
from dataclasses import dataclass

from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.analysis import crops
from diagnosis.analysis.views import jpeg_response, preview_response
from diagnosis.models import Field, Label, Reading, Slide
from diagnosis.referrals.models import Referral
from diagnosis.review.sampling import interleave
from diagnosis.review.state import LATE_STAGES, ReadCell, ReviewState
from diagnosis.vision import images

MOST_CELLS = 60


@dataclass(frozen=True)
class ShownCell:
    field_id: int
    field_number: int
    key: str
    caption: str


@dataclass(frozen=True)
class Evidence:
    age: str
    sex: str
    fields: list[Field]
    cells: list[ShownCell]
    cells_left_out: int


def gather(referral: Referral) -> Evidence:
    slide = referral.slide
    identity, state = slide.patient.identity, _state(slide)
    cells = [] if slide.hides_model else _in_order(state)
    return Evidence(
        age=identity.age_on(timezone.localdate(slide.taken_at, slide.site.zone)),
        sex=identity.get_sex_display(),
        fields=[each.field for each in state.fields.values() if not each.is_rejected],
        cells=[
            ShownCell(
                cell.field_id, state.fields[cell.field_id].field.number, cell.key, _caption(cell)
            )
            for cell in cells[:MOST_CELLS]
        ],
        cells_left_out=max(len(cells) - MOST_CELLS, 0),
    )


def photo(
    request: HttpRequest, referral: Referral, field_id: int, *, small: bool
) -> HttpResponseBase:
    """The whole photo or its preview. Each stands in for the other where one is missing."""
    field = get_object_or_404(Field, slide=referral.slide_id, pk=field_id)
    if small and hasattr(field, "analysis"):
        return preview_response(request, field.analysis)
    return jpeg_response(request, crops.best_file(field))


def cell(referral: Referral, field_id: int, key: str) -> HttpResponse:
    found = _state(referral.slide, [field_id]).fields.get(field_id)
    if found is None or key not in found.cells:
        raise Http404
    pixels = crops.cut(found.field, found.cells[key].box)
    return HttpResponse(images.encode(pixels), content_type="image/jpeg")


def _state(slide: Slide, field_ids: list[int] | None = None) -> ReviewState:
    """The sending site's own reading, over the photos that the slide has now."""
    if slide.state == Slide.State.SIGNED and slide.result:
        reading = slide.result.reading
    else:
        first = slide.readings.filter(kind=Reading.Kind.FIRST).order_by("round").last()
        # Nobody has opened the slide yet. No row has this id, so there are no labels.
        reading = first or Reading(pk=0, slide=slide, site=slide.site, kind=Reading.Kind.FIRST)
    reading.field_ids = None
    return ReviewState(reading, field_ids)


def _is_of_interest(cell: ReadCell) -> bool:
    suspected = (Label.Name.INFECTED, Label.Name.UNSURE)
    return cell.name != Label.Name.REMOVED and (
        cell.name in suspected or cell.model_name in suspected
    )


def _in_order(state: ReviewState) -> list[ReadCell]:
    """In each film, the sender's unsure cells come first, then their parasites, then the rest.

    The films take turns, and each has the bench's order, so that no film or photo fills the page.
    """
    places = {
        suspect.ref: place
        for each in state.totals.questions.values()
        for place, suspect in enumerate(each.best_first)
    }

    def rank(cell: ReadCell) -> tuple[int, ...]:
        return (
            cell.name != Label.Name.UNSURE,
            not cell.is_parasite,
            not cell.is_proposed_finding,
            cell.stage not in LATE_STAGES,
            places.get(cell.ref, 0),
        )

    by_film = defaultdict(list)
    for cell in sorted(filter(_is_of_interest, state.notable), key=rank):
        by_film[state.fields[cell.field_id].film].append(cell)
    return list(interleave(by_film.values()))


def _caption(cell: ReadCell) -> str:
    return _("Not decided") if cell.is_unjudged else str(Label.Name(cell.name).label)
