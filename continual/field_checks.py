"""The queue of fields to check whole. Signing needs no such field, and learning needs many."""

import random
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual.method import selection
from continual.models import FieldCheck, SitePolicy
from diagnosis import rounds
from diagnosis.exceptions import Conflict, Refused
from diagnosis.films.parasitaemia import findings_agree
from diagnosis.models import Field, Label, Patient, Reading, Result, Slide, Verdict
from diagnosis.models.slides import blinded
from diagnosis.quality import rereading
from diagnosis.quality.models import CrossCheck
from diagnosis.results import amendments
from diagnosis.review import readings
from diagnosis.review.state import ReadField, ReviewState
from labsite.access import require_role
from labsite.models import Role, Site, User

# Keeps the queue from growing for ever at a site that checks few.
OFFER_LIFE = timedelta(days=30)
# After this long, another reviewer may take over a check that was started and left.
CLAIM_LIFE = timedelta(hours=1)
lottery: random.Random = random.SystemRandom()


def offer(result: Result, **kwargs: Any) -> None:
    """A training patient's least confident field, and a random one of some patients."""
    site, slide = result.site, result.slide
    if result.status != Result.Status.FINAL:
        # An amendment takes back what was checked, so those fields wait again.
        FieldCheck.objects.filter(field__slide=slide).update(offered_at=timezone.now())
        return
    if site.is_demo or result.snapshot["method"] != "photos":
        return
    counted = Field.objects.filter(pk__in=result.snapshot["counted_fields"])
    fields = list(counted.select_related("analysis__bundle").defer("analysis__bundle__card"))
    policy, trains = SitePolicy.of(site), slide.patient.split == Patient.Split.TRAIN
    if not fields or (trains and not policy.takes_part):
        return
    picks = {}
    if trains and (unchecked := [field for field in fields if not field.checked_in_id]):
        picks[min(unchecked, key=_confidence)] = False
    if not trains or lottery.random() < policy.random_share:
        picks[lottery.choice(fields)] = True
    for field, at_random in picks.items():
        FieldCheck.objects.get_or_create(site=site, field=field, defaults={"at_random": at_random})


def waiting(site: Site) -> QuerySet[FieldCheck]:
    checks = FieldCheck.objects.filter(
        site=site,
        dropped=False,
        offered_at__gt=timezone.now() - OFFER_LIFE,
        field__checked_in=None,
        field__rejection="",
        field__slide__state=Slide.State.SIGNED,
        field__slide__patient__identity__isnull=False,
    )
    if SitePolicy.of(site).takes_part:
        return checks
    return checks.exclude(field__slide__patient__split=Patient.Split.TRAIN)


def available(site: Site, user: User) -> QuerySet[FieldCheck]:
    """The checks that `user` may open: the random ones first, since the gate needs them."""
    free = (
        Q(reading=None)
        | Q(reading__reader=user)
        | Q(reading__finished_at__isnull=False)
        | Q(reading__created_at__lte=timezone.now() - CLAIM_LIFE)
    )
    # Seeing the labels would unfit a reviewer for the slide's cross-check, unless they signed it.
    kept_blind = CrossCheck.objects.filter(site=site, state=CrossCheck.State.WAITING).exclude(
        result__signer=user
    )
    return (
        waiting(site)
        .filter(free, ~blinded(user, "field__slide__"))
        .exclude(field__slide__in=kept_blind.values("slide"))
        .order_by("-at_random", "-offered_at", "pk")
    )


def open_next(site: Site, user: User, slide_id: int | None = None) -> Reading | None:
    """The check that `user` has open, or else the next. None when there is none for them."""
    require_role(user, site, Role.REVIEWER)
    checks = available(site, user)
    if slide_id is not None:
        checks = checks.filter(field__slide=slide_id)
    own = checks.filter(reading__reader=user, reading__finished_at=None)
    while check := own.first() or checks.first():
        if reading := _claim(check, user):
            return reading
    return None


def conclude(reading: Reading, **kwargs: Any) -> None:
    """Runs inside the signature, which a refusal takes back."""
    if reading.kind != Reading.Kind.FIELD_CHECK:
        return
    slide, check = reading.slide, FieldCheck.objects.filter(reading=reading).first()
    if not (check and slide.result and slide.state == Slide.State.SIGNED) or (
        slide.round != reading.round
    ):
        raise Conflict("slide_changed", _("The slide was reopened, so this check is out of date."))
    read = ReviewState(reading).fields[check.field_id]
    if read.is_checked:
        Field.objects.filter(pk=check.field_id).update(checked_in=reading)
    elif read.is_rejected:
        FieldCheck.objects.filter(pk=check.pk).update(dropped=True)
    else:
        raise Refused("not_checked", _("Look at every cell, then mark the field “Wholly checked”."))
    if _changes_result(slide.result, read):
        amendments.ask_for(slide, reading.finished_by)
        slide.refresh_from_db()
        _copy(reading, rounds.first_reading(slide), check.field_id, with_verdict=True)


def forget_moved(field: Field, **kwargs: Any) -> None:
    rereading.close(Reading.objects.filter(full_check__field=field))
    FieldCheck.objects.filter(field=field).delete()


@transaction.atomic
def _claim(check: FieldCheck, user: User) -> Reading | None:
    slide = Slide.objects.locked(check.field.slide_id)
    if not slide.result or not available(slide.site, user).filter(pk=check.pk).exists():
        return None  # Someone was quicker.
    earlier = Reading.objects.filter(full_check=check)
    if own := earlier.filter(reader=user, finished_at=None, round=F("slide__round")).first():
        return own
    rereading.close(earlier)
    check.reading = readings.start(slide, Reading.Kind.FIELD_CHECK, user, [check.field_id])
    check.save(update_fields=["reading"])
    _copy(slide.result.reading, check.reading, check.field_id, with_verdict=False)
    # The slide's signature already vouches for those that were accepted in bulk.
    check.reading.labels.filter(name=Label.Name.INFECTED).update(singly=True)
    return check.reading


def _changes_result(result: Result, read: ReadField) -> bool:
    """Whether the slide, with this field as it is now read, has another finding."""
    signed, revised = ReviewState(result.reading), ReviewState(result.reading)
    if read.is_rejected and not any(cell.is_parasite for cell in read.cells.values()):
        # A field too poor to learn from is no news about the patient, unless it held the parasites.
        before = signed.fields[read.field.pk].cells.values()
        if not any(cell.is_parasite for cell in before):
            return False
    revised.fields[read.field.pk] = read
    return not findings_agree(signed.finding, revised.finding)


def _copy(source: Reading, target: Reading, field_id: int, *, with_verdict: bool) -> None:
    models: tuple[type[Label | Verdict], ...] = (Label, Verdict) if with_verdict else (Label,)
    for model in models:
        model.objects.filter(reading=target, field=field_id).delete()
        for row in model.objects.filter(reading=source, field=field_id):
            row.pk, row.reading = None, target
            row.save(force_insert=True)


def _confidence(field: Field) -> float:
    return selection.confidence(field.analysis.model_cells, field.analysis.bundle.threshold)
