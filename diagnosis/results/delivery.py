"""Getting a result to the ward: who must be told at once, and what is not delivered yet."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import notes
from diagnosis.exceptions import Conflict
from diagnosis.films import REACTIVE
from diagnosis.models import Note, Reading, Result, Slide
from diagnosis.models.results import Delivery
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

Reason = Delivery.CallReason


def start(result: Result, earlier: Result | None) -> None:
    """Open a new version's delivery, and close those of the versions that it replaces."""
    replaced = Delivery.objects.filter(result__slide=result.slide_id, closed=False)
    owed = set(replaced.to_call().values_list("call_reason", flat=True))
    replaced.update(closed=True)
    reason = _call_reason(result, earlier, owed)
    delivery = Delivery(site_id=result.site_id, result=result, call_reason=reason)
    if result.status == Result.Status.PRELIMINARY:  # It is made by telling someone.
        delivery.told, delivery.delivered_by = result.note, result.signer
        delivery.told_at = delivery.delivered_at = result.signed_at
    delivery.save()


def _call_reason(result: Result, earlier: Result | None, owed: set[str]) -> str:
    """The weightiest reason to tell the ward at once. A call that was never made is still owed."""
    has_other_species = earlier and _species(earlier) not in (set(), _species(result))
    reasons = {
        Reason.VOID: result.status == Result.Status.VOID,
        Reason.REVERSED: result.reverses_id,
        Reason.URGENT: result.urgent,
        Reason.NOT_URGENT: earlier and earlier.urgent,
        Reason.SPECIES: has_other_species,
        Reason.PERSISTING: False,
    }
    # These two are said only while they are true.
    still_owed = owed - {Reason.URGENT, *([Reason.PERSISTING] if result.per_ul == 0 else [])}
    return next((reason for reason, is_so in reasons.items() if is_so or reason in still_owed), "")


def _species(result: Result) -> set[str]:
    """What the ward would treat for."""
    return {result.finding.rapid_test} if result.outcome == REACTIVE else set(result.species)


def ask_for_call(result: Result, reason: Delivery.CallReason) -> None:
    """Put a result on the list of calls to make, unless its slide was there for this reason."""
    if not Delivery.objects.filter(result__slide=result.slide_id, call_reason=reason).exists():
        Delivery.objects.filter(result=result, call_reason="").update(call_reason=reason)


@transaction.atomic
def record_call(result: Result, user: User, told: str) -> None:
    """Record who was told of a result, which takes it off the list of calls to make."""
    require_role(user, result.site, Role.MICROSCOPIST)
    slide = Slide.objects.locked(result.slide_id)
    slide.patient.refuse_if_erased()
    if not Result.objects.standing().filter(pk=result.pk).exists():
        raise Conflict("replaced", _("This result was replaced. Give the ward the new one."))
    delivery = Delivery.objects.get_or_create(site_id=result.site_id, result=result)[0]
    if delivery.told:
        message = _("%(name)s has already recorded who was told.")
        raise Conflict("already_told", message % {"name": delivery.told.author})
    delivery.told, delivery.told_at = notes.write(slide, Note.Kind.TOLD, told, user), timezone.now()
    delivery.save(update_fields=["told", "told_at"])
    result.delivery = delivery
    after = {"result": result.pk, "note": delivery.told_id}
    audit.record("result.told", slide, site=slide.site, actor=user, after=after)


@transaction.atomic
def mark_delivered(site: Site, user: User, result_ids: Collection[int]) -> int:
    """Record that these results were handed over. Returns how many had not been yet."""
    require_role(user, site, Role.MICROSCOPIST)
    waiting = (
        Delivery.objects.visible_to(user).to_deliver().filter(site=site, result__in=result_ids)
    )
    found = list(
        waiting.select_related("result__slide").select_for_update(of=["self"]).order_by("pk")
    )
    Delivery.objects.filter(pk__in=[each.pk for each in found]).update(
        delivered_at=timezone.now(), delivered_by=user
    )
    for each in found:
        after = {"result": each.result_id}
        audit.record("result.delivered", each.result.slide, site=site, actor=user, after=after)
    return len(found)


def urgent_readings(site: Site, user: User) -> QuerySet[Reading]:
    """Urgent readings that await another reader, unless a preliminary result was urgent too."""
    waiting = Slide.objects.filter(site=site, state__in=[Slide.State.SECOND, Slide.State.THIRD])
    reported = Result.objects.filter(
        slide=OuterRef("slide"), reading__round=OuterRef("round"), urgent=True
    )
    return Reading.objects.visible_to(user).filter(
        ~Exists(reported),
        slide__in=waiting,
        round=F("slide__round"),
        kind__in=Reading.DIAGNOSTIC,
        finding__urgent=True,
    )


def close_for_erased(slides: list[Slide], **kwargs: Any) -> None:
    Delivery.objects.filter(result__slide__in=slides).update(closed=True)
