"""Which entries of the audit trail a person may read, and which are about a slide or a patient."""

from datetime import date, timedelta
from typing import Any

from django.db.models import CharField, Model, Q, QuerySet
from django.db.models.functions import Cast
from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Forbidden
from diagnosis.models import Field, Patient, Reading, Result, Slide
from diagnosis.models.slides import blinded, cross_checking
from diagnosis.patients import search
from labsite.access import require_role
from labsite.models import AuditEntry, Role, Site, User

Entries = QuerySet[AuditEntry]

# The records whose entries tell of their slide. A cross-check's own entries are left unlinked,
# so that nobody learns from the trail which slide it is of.
PARTS_OF_A_SLIDE: tuple[type[Model], ...] = (Field, Reading, Result)
# A search stops at this many patients, and this many slides.
MOST_MATCHES = 200
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(9000, 1, 1)


def trail(
    site: Site,
    user: User,
    *,
    q: str = "",
    action: str = "",
    person: str = "",
    since: date | None = None,
    until: date | None = None,
    before: int | None = None,
) -> Entries:
    """The site's entries that its admin may read, newest first. Days are the site's own."""
    require_role(user, site, Role.ADMIN)
    lookups = {
        "action": action,
        "actor__username": User.normalize_username(person),
        # Clamped, since the first and last days cannot be put into every time zone.
        "at__gte": since and site.start_of(max(since, FIRST_DAY)),
        "at__lt": until and site.start_of(min(max(until, FIRST_DAY), LAST_DAY) + timedelta(1)),
        "pk__lt": before,
    }
    entries = _readable(site, user).filter(**{key: each for key, each in lookups.items() if each})
    return _matching(entries, site, user, q) if q else entries


def of_slide(slide: Slide, user: User) -> Entries:
    """All that was done to the slide and to its patient's details, oldest first."""
    require_role(user, slide.site, Role.MICROSCOPIST)
    if slide.is_blinded_for(user):
        raise Forbidden("blinded", _("This history is hidden from you, to keep a reading blind."))
    parts = [*_about_slides([slide.pk]), _about(Patient.objects.filter(pk=slide.patient_id))]
    if slide.last_field_number > slide.fields.count():
        parts.append(_about_former_fields(slide))
    return _among(_readable(slide.site, user), parts).order_by("id")


def _matching(entries: Entries, site: Site, user: User, text: str) -> Entries:
    """Those about the slide with this code, or else about the patients that `text` finds."""
    slides = Slide.objects.filter(~cross_checking(user), site=site).order_by("-pk")
    if exact := list(slides.filter(code_key=codes.key(text)).values_list("pk", flat=True)):
        return _among(entries, _about_slides(exact))
    found = search.find(site, user, text).values_list("patient", flat=True)
    patients = list(found[:MOST_MATCHES])
    theirs = list(slides.filter(patient__in=patients).values_list("pk", flat=True)[:MOST_MATCHES])
    parts = [*_about_slides(theirs), _about(Patient.objects.filter(pk__in=patients))]
    return _among(entries, parts)


def blind_slides(site: Site, user: User) -> list[int]:
    """The slides that `user` reads blind, or may yet be asked to."""
    open_readings = Reading.objects.filter(site=site, reader=user, finished_at=None)
    waiting = Slide.objects.filter(site=site, state__in=[Slide.State.SECOND, Slide.State.THIRD])
    ids = [*open_readings.values_list("slide", flat=True), *waiting.values_list("pk", flat=True)]
    return list(Slide.objects.filter(blinded(user), pk__in=ids).values_list("pk", flat=True))


def _readable(site: Site, user: User) -> Entries:
    """The site's entries, less those that could unblind `user` by even their action's name."""
    entries = AuditEntry.objects.filter(site=site).select_related("actor")
    if blind := blind_slides(site, user):
        entries = entries.exclude(pk__in=_ids(_about_slides(blind)))
    # Others' work in progress, wherever someone may still have to read the slide blind.
    readings = Reading.objects.filter(site=site)
    in_progress = [readings.filter(kind__in=Reading.BLIND, finished_at=None)]
    if site.second_reader:
        open_slides = Slide.objects.filter(site=site, state=Slide.State.OPEN, result=None)
        in_progress.append(readings.filter(slide__in=open_slides))
    return entries.exclude(pk__in=_ids([_about(each).exclude(actor=user) for each in in_progress]))


def _about_slides(ids: list[int]) -> list[Entries]:
    parts = (model._default_manager.filter(slide__in=ids) for model in PARTS_OF_A_SLIDE)
    return [_about(Slide.objects.filter(pk__in=ids)), *map(_about, parts)]


def _about_former_fields(slide: Slide) -> Entries:
    """The entries of photos that were moved away or erased, which only name the slide inside."""
    names_it = Q(before__slide=slide.pk) | Q(after__slide=slide.pk)
    found = AuditEntry.objects.filter(target_type=Field._meta.label_lower).order_by()
    if slide.patient.is_erased:
        return found.filter(names_it, site=slide.site)
    moves = AuditEntry.objects.filter(names_it, site=slide.site, action="field.moved")
    return found.filter(names_it, target_id__in=list(moves.values_list("target_id", flat=True)))


def _about(records: QuerySet[Any]) -> Entries:
    ids = records.order_by().annotate(text_id=Cast("pk", CharField())).values("text_id")
    return AuditEntry.objects.filter(target_type=records.model._meta.label_lower, target_id__in=ids)


def _among(entries: Entries, parts: list[Entries]) -> Entries:
    return entries.filter(pk__in=_ids(parts))


def _ids(parts: list[Entries]) -> QuerySet[Any]:
    """The ids in any part. UNION uses the index of targets, where OR would read every entry."""
    first, *others = (part.order_by().values("pk") for part in parts)
    return first.union(*others, all=True) if others else first
