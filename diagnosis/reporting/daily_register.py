"""The daily register: each slide received on a day, with its request and its standing result."""

from datetime import date, datetime
from typing import TypedDict

from django.db.models import BooleanField, ExpressionWrapper, QuerySet
from django.utils import timezone

from diagnosis.models import Slide
from diagnosis.models.slides import blinded
from diagnosis.reporting.period import Period
from diagnosis.results import wording
from labsite.models import Site, User


class Finding(TypedDict):
    result_id: int
    outcome: str
    per_ul: int | None
    urgent: bool
    species: list[str]
    thin_only: bool
    headline: str
    tone: str
    is_amended: bool
    signed_at: datetime
    signer: str


class Line(TypedDict):
    slide_id: int
    slide: str
    received_at: datetime
    patient: str
    name: str
    age: str
    sex: str
    pregnant: bool | None
    setting: str
    ward: str
    requester: str
    case: str
    # The slide's state, or "blinded" while its findings are kept from the reader.
    state: str
    rapid_test: str
    result: Finding | None


def slides(site: Site, user: User, day: date) -> QuerySet[Slide]:
    """The day's slides in order of arrival. Withdrawn ones stay, so that no number is missing."""
    return (
        Slide.objects.visible_to(user)
        .filter(Period(day, day, site.zone).holds("created_at"), site=site)
        .exclude(state=Slide.State.IMPORTED)
        .annotate(is_blinded=ExpressionWrapper(blinded(user), BooleanField()))
        .select_related("site", "patient__identity", "result")
        .order_by("created_at", "pk")
    )


def line(slide: Slide) -> Line:
    """Describe one of `slides`."""
    is_blinded: bool = slide.is_blinded  # type: ignore[attr-defined]
    identity = None if slide.patient.is_erased else slide.patient.identity
    sampled_on = timezone.localdate(slide.collected_at or slide.created_at, slide.site.zone)
    return Line(
        slide_id=slide.pk,
        slide=slide.code,
        received_at=slide.created_at,
        patient=slide.patient.code,
        name=identity.name if identity else "",
        age=identity.age_on(sampled_on) if identity else "",
        sex=identity.sex if identity else "",
        pregnant=slide.pregnant,
        setting=slide.setting,
        ward=slide.ward,
        requester=slide.requester,
        case=slide.case,
        state="blinded" if is_blinded else slide.state,
        rapid_test="" if is_blinded else slide.rapid_test,
        result=None if is_blinded else _finding(slide),
    )


def _finding(slide: Slide) -> Finding | None:
    if (result := slide.result) is None:
        return None
    return Finding(
        result_id=result.pk,
        outcome=result.outcome,
        per_ul=result.per_ul,
        urgent=result.urgent,
        species=result.species,
        thin_only=not result.thick_outcome,
        headline=wording.headline(result.finding),
        tone=wording.tone(result.finding),
        is_amended=result.status == result.Status.AMENDED,
        signed_at=result.signed_at,
        signer=result.printed["signer"],
    )
