"""Sending a referral, answering it and ending it. Each is recorded in the sending site's trail."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import lifecycle, notes
from diagnosis.exceptions import Conflict, Refused
from diagnosis.films import Finding
from diagnosis.models import Note, Reading, Result, Slide
from diagnosis.models.results import Outcome
from diagnosis.referrals.models import Referral
from diagnosis.results import wording
from labsite import access, audit
from labsite.models import Membership, Role, User

State = Referral.State


@transaction.atomic
def refer(slide: Slide, user: User, *, recipient: int, question: str) -> Referral:
    """Send a referral. `recipient` is the id of one of `access.possible_recipients`."""
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(lifecycle.Operation.REFER, slide, user)
    if slide.referrals.filter(ended_at=None).exists():
        raise Conflict("already_referred", _("This slide is already waiting for an opinion."))
    membership = access.possible_recipients(slide.site).filter(pk=recipient).first()
    if membership is None:
        raise Refused("recipient", _("This person does not take referrals."))
    referral = Referral.objects.create(
        site=slide.site,
        slide=slide,
        referred_by=user,
        question=notes.write(slide, Note.Kind.REFERRAL, question, user),
        recipient=membership.user,
        recipient_site=membership.site,
    )
    where = {"person": membership.user.username, "site": membership.site.name}
    _record("sent", referral, user, **where, note=referral.question_id)
    return referral


@transaction.atomic
def record_opening(referral: Referral, user: User) -> None:
    """Tell the sending site, once, that the recipient has seen the slide."""
    if Referral.objects.filter(pk=referral.pk, opened_at=None).update(opened_at=timezone.now()):
        _record("opened", referral, user)


@transaction.atomic
def answer(
    referral: Referral,
    user: User,
    *,
    outcome: str,
    species: Sequence[str] = (),
    per_ul: int | None = None,
    comment: str = "",
) -> Referral:
    """Store the recipient's opinion, which ends their access to the slide."""
    slide = Slide.objects.locked(referral.slide_id)
    if not Referral.objects.shared_with(user).filter(pk=referral.pk).exists():
        raise Http404
    if outcome == Outcome.POSITIVE and not species:
        raise Refused("species", _("Choose the species, or “Species not determined”."))
    if outcome != Outcome.POSITIVE and (species or per_ul):
        raise Refused("outcome", _("A species or a count needs “Parasites seen”."))
    referral.refresh_from_db()
    referral.outcome, referral.species, referral.per_ul = outcome, sorted(set(species)), per_ul
    if comment.strip():
        referral.comment = notes.write(slide, Note.Kind.COMMENT, comment, user)
    referral.state, referral.ended_at = State.ANSWERED, timezone.now()
    referral.save()
    opinion = {"outcome": outcome, "species": referral.species, "per_ul": per_ul}
    _record("answered", referral, user, **opinion, note=referral.comment_id)
    return referral


@transaction.atomic
def withdraw(referral: Referral, user: User) -> None:
    access.require_role(user, referral.site, Role.REVIEWER)
    Slide.objects.locked(referral.slide_id)
    waiting = Referral.objects.filter(pk=referral.pk, ended_at=None)
    if not waiting.update(state=State.WITHDRAWN, ended_at=timezone.now()):
        raise Conflict("ended", _("This referral was already answered or taken back."))
    _record("withdrawn", referral, user)


@transaction.atomic
def mark_read(referral: Referral, user: User) -> None:
    access.require_role(user, referral.site, Role.REVIEWER)
    if Referral.objects.unread().filter(pk=referral.pk).update(read_at=timezone.now()):
        _record("read", referral, user)


def end_unanswerable(instance: Membership, **kwargs: Any) -> None:
    """End the referrals that a person can no longer open, and tell the sites that sent them."""
    user = instance.user
    waiting = Referral.objects.filter(recipient=user, ended_at=None)
    for referral in waiting.exclude(pk__in=Referral.objects.shared_with(user)):
        waiting.filter(pk=referral.pk).update(state=State.LAPSED, ended_at=timezone.now())
        _record("lapsed", referral, None)


def end_after_void(result: Result, **kwargs: Any) -> None:
    if result.status == Result.Status.VOID:
        end_after_erasure([result.slide])


def tell_third_reader(reading: Reading, finding: Finding, **kwargs: Any) -> str | None:
    """The third reader reads blind, but has the last word: they hear of an opinion that differs."""
    if reading.kind != Reading.Kind.THIRD or not finding.counts:
        return None
    opinion = Referral.objects.filter(slide=reading.slide_id, state=State.ANSWERED).first()
    if opinion is None or not opinion.contradicts(finding.outcome, reading.species):
        return None
    words = [opinion.get_outcome_display(), wording.species(opinion.species)]
    values = {"name": opinion.recipient, "opinion": " · ".join(filter(None, words))}
    return _("The slide was referred to %(name)s, whose opinion is: %(opinion)s.") % values


def end_after_erasure(slides: Sequence[Slide], **kwargs: Any) -> None:
    theirs, now = Referral.objects.filter(slide__in=slides), timezone.now()
    theirs.filter(ended_at=None).update(state=State.WITHDRAWN, ended_at=now)
    theirs.unread().update(read_at=now)


def _record(verb: str, referral: Referral, user: User | None, **after: Any) -> None:
    audit.record(f"referral.{verb}", referral.slide, site=referral.site, actor=user, after=after)
