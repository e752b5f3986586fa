"""The daily register: each slide received on a day, with its request and its standing result."""

from datetime import date, datetime
from typing import TypedDict

from django.db.models import BooleanField, ExpressionWrapper, QuerySet
from django.utils import timezone

from diagnosis.models import Slide
from diagnosis.models.slides import blinded, cross_checking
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
    # Who copied it from the paper register, if anyone did.
    entered_by: str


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
    """The day's slides in order of arrival. None is left out, so that no number is missing."""
    return (
        Slide.objects.restrict(user)
        .filter(Period(day, day, site).holds("created_at"), site=site)
        .exclude(state=Slide.State.IMPORTED)
        .annotate(is_blinded=ExpressionWrapper(blinded(user), BooleanField()))
        .annotate(is_anonymous=ExpressionWrapper(cross_checking(user), BooleanField()))
        .select_related("site", "patient__identity", "result__subject")
        .order_by("created_at", "pk")
    )


def line(slide: Slide) -> Line:
    """Describe one of `slides`, with the details that were signed once it has a result."""
    is_blinded: bool = slide.is_blinded  # type: ignore[attr-defined]
    # A cross-checker is not told whose slide they read.
    is_anonymous: bool = slide.is_anonymous  # type: ignore[attr-defined]
    names = ("pregnant", "setting", "ward", "requester", "rapid_test")
    request = {name: getattr(Slide() if is_anonymous else slide, name) for name in names}
    person = None if is_anonymous or slide.patient.is_erased else slide.patient.identity
    age = person.age_on(timezone.localdate(slide.taken_at, slide.site.zone)) if person else ""
    if person and (result := slide.result):
        request |= {name: result.snapshot[name] for name in names if name in result.snapshot}
        result.slide = slide  # Spares a query.
        person, age = getattr(result, "subject", None), wording.age(result)
    return Line(
        slide_id=slide.pk,
        slide=slide.code,
        received_at=slide.created_at,
        patient="" if is_anonymous else slide.patient.code,
        name=person.name if person else "",
        age=age,
        sex=person.sex if person else "",
        pregnant=request["pregnant"],
        setting=request["setting"],
        ward=request["ward"],
        requester=request["requester"],
        case="" if is_anonymous else slide.case,
        state="blinded" if is_blinded else slide.state,
        rapid_test="" if is_blinded else request["rapid_test"],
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
        thin_only=bool(result.thin_outcome) and not result.thick_outcome,
        headline=wording.headline(result.finding),
        tone=wording.tone(result.finding),
        is_amended=result.status == result.Status.AMENDED,
        signed_at=result.signed_at,
        signer=result.printed["signer"],
        entered_by=result.printed.get("entered_by", ""),
    )
