"""A site's blind study: its models are fixed, and hidden on each new slide until it is signed."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import changes, runs
from continual.models import NetworkPolicy, RefitRequest
from diagnosis import rounds
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict
from diagnosis.models import BlindStudy, Field, Outcome, Result, Slide, SlideCall
from diagnosis.models.slides import blinded
from labsite import audit
from labsite.models import Site, User


@transaction.atomic
def start(site: Site, user: User) -> None:
    changes.require_admin(user, site)
    NetworkPolicy.locked()
    if BlindStudy.running(site.pk):
        raise Conflict("study", _("A blind study is already running."))
    for film in bundles.films():
        bundles.keep_starter(deployments.serving(site.pk, film).bundle)  # To outlive an upgrade.
        changes.drop_proposal(site, film)
    runs.cancel_all(runs.in_progress().filter(site=site), user)
    audit.record("study.started", BlindStudy.objects.create(site=site), site=site, actor=user)


@transaction.atomic
def end(site: Site, user: User) -> None:
    """End the study. Its unsigned slides leave it, and show their suspects."""
    changes.require_admin(user, site)
    NetworkPolicy.locked()
    study = BlindStudy.running(site.pk)
    if study is None:
        raise Conflict("study", _("No blind study is running."))
    study.ended_at = timezone.now()
    study.save(update_fields=["ended_at"])
    for pk in study.slides.filter(result=None).order_by("pk").values_list("pk", flat=True):
        slide = Slide.objects.locked(pk)
        # One that awaits another reader was read blind, and ends so.
        if slide.result_id is None and slide.state not in (Slide.State.SECOND, Slide.State.THIRD):
            _leave(slide)
    audit.record("study.ended", study, site=site, actor=user)
    # Any patient that an adapter knows may have been amended meanwhile.
    adapters = (deployments.serving(site.pk, film).adapter for film in bundles.films())
    known = {patient for each in adapters if each for patient in each.patients}
    RefitRequest.objects.bulk_create(RefitRequest(site=site, changed_patient=pk) for pk in known)
    RefitRequest.send(site.pk)


def enrol(instance: Slide, raw: bool, **kwargs: Any) -> None:
    """Put a slide that is being registered in the running study."""
    if instance.pk is None and not raw and instance.state != Slide.State.IMPORTED:
        instance.study = BlindStudy.running(instance.site_id)


def reveal(result: Result, **kwargs: Any) -> None:
    """Show a signed slide's count of suspects. A rapid test or a paper result is no blind read."""
    if result.slide.study_id and result.status == Result.Status.FINAL:
        slide = Slide.objects.get(pk=result.slide_id)
        if result.is_rapid_test or result.is_from_paper:
            _leave(slide)
        else:
            rounds.recount(slide)


def needing_second_look(site: Site, user: User) -> QuerySet[Slide]:
    """Select the slides that the model called positive and the blind reading did not.

    Nobody has seen their suspects until a new round begins.
    """
    studies = list(BlindStudy.objects.filter(site=site).values_list("pk", flat=True))
    positive_call = SlideCall.objects.filter(slide=OuterRef("pk"), outcome=Outcome.POSITIVE)
    as_signed = Slide.objects.filter(study__in=studies, round=F("result__reading__round"))
    disputed = as_signed.filter(Exists(positive_call), ~blinded(user))
    return disputed.exclude(result__outcome=Outcome.POSITIVE).order_by("-pk")


def on_field_moved(field: Field, previous_slide: Slide, **kwargs: Any) -> None:
    """A photo whose suspects were shown ends the blindness, and brings marks that must be seen."""
    slide = Slide.objects.get(pk=field.slide_id)
    was_shown = not previous_slide.study_id or previous_slide.results.exists()
    if slide.hides_model and was_shown:
        _leave(slide)


def _leave(slide: Slide) -> None:
    slide.study = None
    slide.save(update_fields=["study"])
    slide.readings.filter(finished_at=None).update(field_ids=None)
    rounds.recount(slide)
