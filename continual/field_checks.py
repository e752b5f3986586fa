"""The random audit: a few fields of signed slides, in which a reviewer checks every cell.

Reviewed cells alone cannot show what the models missed. `sensitivity` counts that from these.
"""

import random
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual.models import FieldCheck, RefitRequest, SitePolicy
from diagnosis import films, rounds
from diagnosis.exceptions import Conflict
from diagnosis.models import Field, Label, Outcome, Reading, Result, Slide, Verdict
from diagnosis.models.slides import blinded
from diagnosis.quality import rereading
from diagnosis.quality.models import CrossCheck
from diagnosis.results import amendments
from diagnosis.review import readings
from diagnosis.review.state import ReadField, ReviewState
from labsite import clock
from labsite.access import require_role
from labsite.models import Role, Site, User

# Keeps the queue from growing for ever at a site that checks few.
OFFER_LIFE = timedelta(days=30)
# After this long, another reviewer may take over a check that was started and left.
CLAIM_LIFE = timedelta(hours=1)
# A slide without parasites can show no miss, so it is drawn this much less often.
NEGATIVE_SHARE = 0.1
lottery: random.Random = random.SystemRandom()


def offer(result: Result, **kwargs: Any) -> None:
    """Draw a field of a newly signed slide for a check, now and then."""
    if result.status == Result.Status.VOID:
        return
    if result.status != Result.Status.FINAL:
        _follow_amendment(result)
        return
    site, counted = result.site, result.snapshot["counted_fields"]
    if site.is_demo or result.snapshot["method"] != "photos" or not counted:
        return
    chance = SitePolicy.of(site).random_share
    chance *= 1 if result.outcome == Outcome.POSITIVE else NEGATIVE_SHARE
    if lottery.random() < chance:
        values = {"weight": len(counted) / chance}
        FieldCheck.objects.get_or_create(
            site=site, field_id=lottery.choice(counted), defaults=values
        )


def drawn_fields(site: Site) -> list[int]:
    return list(FieldCheck.objects.filter(site=site, dropped=False).values_list("field", flat=True))


def waiting(site: Site) -> QuerySet[FieldCheck]:
    return FieldCheck.objects.filter(
        site=site,
        at_random=True,
        dropped=False,
        offered_at__gt=timezone.now() - OFFER_LIFE,
        field__checked_in=None,
        field__rejection="",
        field__slide__state=Slide.State.SIGNED,
        field__slide__patient__identity__isnull=False,
    )


def available(site: Site, user: User) -> QuerySet[FieldCheck]:
    """Select the checks that `user` may open, the newest first."""
    free = (
        Q(reading=None)
        | Q(reading__reader=user)
        | Q(reading__finished_at__isnull=False)
        | Q(reading__created_at__lte=timezone.now() - CLAIM_LIFE)
        | Q(reading__created_at__gt=timezone.now() + clock.SLACK)  # The clock was set back.
    )
    # Seeing the labels would unfit a reviewer for the slide's cross-check, unless they signed it.
    slide = OuterRef("field__slide")
    kept_blind = CrossCheck.objects.filter(slide=slide, state=CrossCheck.State.WAITING).exclude(
        result__signer=user
    )
    reads_blind = Slide.objects.filter(blinded(user), pk=slide)
    # Given NOT IN, PostgreSQL would go through every field.
    checks = waiting(site).filter(free, ~Exists(kept_blind), ~Exists(reads_blind))
    return checks.order_by("-offered_at", "pk")


def open_next(site: Site, user: User, slide_id: int | None = None) -> Reading | None:
    """Give the check that `user` has open, or else the next. None when there is none for them."""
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
    """Record a finished check. This runs inside the signature, which a refusal takes back."""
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
        FieldCheck.objects.filter(pk=check.pk).update(parasites=None)
        RefitRequest.send(reading.site_id)
    else:
        FieldCheck.objects.filter(pk=check.pk).update(dropped=True)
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
        return None  # Another reviewer has taken it.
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
    signed = ReviewState(result.reading)
    if read.is_rejected and not any(cell.is_parasite for cell in read.cells.values()):
        # A field too poor to learn from is no news about the patient, unless it held the parasites.
        before = signed.fields[read.field.pk].cells.values()
        if not any(cell.is_parasite for cell in before):
            return False
    revised = signed.totals_with(read)
    old, new = (films.Opinion(state.finding, []) for state in (signed, revised))
    # These are the same photos, so a changed urgency or a new gametocyte is not chance.
    is_news = films.adds_to(old.finding, new.finding) or films.adds_to(new.finding, old.finding)
    return is_news or not films.compare(old, new).agrees


def _copy(source: Reading, target: Reading, field_id: int, *, with_verdict: bool) -> None:
    models: tuple[type[Label | Verdict], ...] = (Label, Verdict) if with_verdict else (Label,)
    for model in models:
        model.objects.filter(reading=target, field=field_id).delete()
        for row in model.objects.filter(reading=source, field=field_id):
            row.pk, row.reading = None, target
            row.save(force_insert=True)


def _follow_amendment(result: Result) -> None:
    """Keep each finished check whose field the amendment left alone. The others wait again."""
    checks = FieldCheck.objects.filter(field__slide=result.slide_id)
    checks.update(offered_at=timezone.now(), parasites=None)
    finished = checks.filter(dropped=False, reading__finding__isnull=False)
    for check in finished.filter(field__checked_in=None, field__rejection=""):
        assert check.reading
        then = result.slide.results.filter(signed_at__lte=check.reading.finished_at).latest("pk")
        now = _labels(result.reading_id, check.field_id)
        if now in (_labels(each, check.field_id) for each in (then.reading_id, check.reading.pk)):
            Field.objects.filter(pk=check.field_id).update(checked_in=check.reading)


def _labels(reading_id: int, field_id: int) -> list[tuple[Any, ...]]:
    labels = Label.objects.filter(reading=reading_id, field=field_id).order_by("key")
    return list(labels.values_list("key", "name", "stage", "box"))
