"""Refits each site's adapter when its labels change, and puts it in use if it does better."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Count, Max, Min
from django.utils import timezone

from continual import audits, changes, features, labels
from continual.method.samples import CellSample
from continual.models import (
    CellFeatures,
    NetworkPolicy,
    Proposal,
    RefitRequest,
    SitePolicy,
    SiteStatus,
)
from diagnosis.analysis import bundles, deployments
from diagnosis.models import Analysis, BundleVersion, Field, Patient, Result, Slide
from diagnosis.models.bundles import Deployment, SiteAdapter
from diagnosis.vision.adapter import Adapter, log_odds
from labsite import jobs
from labsite.db import locks
from labsite.models import Site

if TYPE_CHECKING:
    from continual.method.adapter_fitting import Fit

logger = logging.getLogger(__name__)

Cause, Outcome = Deployment.Cause, SiteStatus.Outcome
TURN_SECONDS = 3
# A site with many patients is refitted once it has this share more, or after LONGEST_WAIT.
GROWTH = 0.1
LONGEST_WAIT = timedelta(hours=1)


def request(site_id: int, changed_patient: int | None = None) -> None:
    """Ask for a refit. `changed_patient` is one whose earlier labels may no longer hold."""
    RefitRequest.objects.create(site_id=site_id, changed_patient=changed_patient)
    jobs.send("worker.train_when_due")


def on_result(instance: Result, created: bool, **kwargs: Any) -> None:
    if created and instance.status != Result.Status.PRELIMINARY:
        is_first = instance.status == Result.Status.FINAL
        request(instance.site_id, None if is_first else instance.patient_id)


def on_analysis(analysis: Analysis, **kwargs: Any) -> None:
    if analysis.field.checked_in_id:  # An imported field has its labels before its analysis.
        request(analysis.site_id)


def on_field_moved(previous_slide: Slide, **kwargs: Any) -> None:
    if previous_slide.result_id:
        request(previous_slide.site_id, previous_slide.patient_id)


def on_erasure(slides: list[Slide], **kwargs: Any) -> None:
    for slide in slides[:1]:
        request(slide.site_id, slide.patient_id)


def refit_due() -> None:
    """Take one turn at the sites that wait. Old photos are analysed only while no new one waits."""
    end = time.monotonic() + TURN_SECONDS
    waiting = Field.objects.filter(status=Field.Status.QUEUED, priority=Field.Priority.PATIENT)
    with suppress(BlockingIOError), locks.hold("adapting", wait=False):
        for site in _due_sites():
            if time.monotonic() > end:
                break
            try:
                refit(site, lambda: time.monotonic() < end and not waiting.exists())
            except Exception:  # One site's trouble must not stop the others' learning.
                logger.exception("Site %d could not be refitted, and will be tried again", site.pk)
        if time.monotonic() > end:
            jobs.send("worker.train_when_due")


def refit_now(site: Site) -> None:
    with locks.hold("adapting"):
        while not refit(site):
            pass


def refit(site: Site, go_on: Callable[[], bool] = lambda: True) -> bool:
    """Fit, judge and deploy. False if it has to be done again, as when `go_on` stopped it."""
    requests = dict(RefitRequest.objects.filter(site=site).values_list("pk", "changed_patient"))
    windows = {film: labels.window(site, film) for film in bundles.films()}
    known = set(SiteStatus.objects.filter(site=site).values_list("film", flat=True))
    for film, window in windows.items():
        if window or film in known or deployments.latest(site.pk, film):
            if not _refit_film(site, film, window, set(requests.values()), go_on):
                return False
            audits.measure(site, film)
    if any(requests.values()):
        _forget_erased(site)
    RefitRequest.objects.filter(pk__in=requests).delete()
    _prune(site, [pk for window in windows.values() for pk in window])
    return True


def _refit_film(
    site: Site, film: str, window: list[int], changed: set[int | None], go_on: Callable[[], bool]
) -> bool:
    last, bundle = deployments.latest(site.pk, film), deployments.wanted_bundle(site.pk, film)
    fields = labels.load(window)
    takes_part = SitePolicy.of(site).takes_part
    live = deployments.serving(site.pk, film).adapter
    if not takes_part:  # Its adapter is only kept up, on the patients that it already knows.
        fields = [each for each in fields if live and each.patient_id in live.patients]
    # With no parasite there is nothing to fit, so old photos are not analysed again.
    has_parasites = any(field.parasites for field in fields)
    wanted = [field.pk for field in fields] if has_parasites else []
    if features.missing(bundle.name, wanted) and not features.compute(
        bundles.analyser(bundle), wanted, go_on
    ):
        return False
    sample = features.sample(bundle, fields)
    plan = _Plan(site, bundle, sample, live, changed)
    with transaction.atomic():
        NetworkPolicy.locked()
        if (deployments.latest(site.pk, film), deployments.wanted_bundle(site.pk, film)) != (
            last,
            bundle,
        ):
            return False
        plan.carry_out()
        counts = {
            "patients": len({field.patient_id for field in fields}),
            "decisions": sum(len(field.decisions) for field in fields),
            "parasites": sum(len(field.parasites) for field in fields),
        }
        SiteStatus.objects.update_or_create(
            site=site,
            film=film,
            defaults={"outcome": plan.outcome, "checked_at": timezone.now(), **counts},
        )
    return True


def fit(sample: CellSample, bundle_threshold: float) -> "Fit":
    from continual.method import adapter_fitting  # Loads scipy, which pages do without.

    return adapter_fitting.fit(sample, float(log_odds(bundle_threshold)))


def save(site: Site, bundle: BundleVersion, sample: CellSample, found: "Fit") -> SiteAdapter | None:
    """Store a fit's adapter, if it has one, with the counts that it was judged by."""
    if found.adapter is None:
        return None
    return SiteAdapter.objects.create(
        site=site,
        bundle=bundle,
        parameters=found.adapter.as_json(),
        patients=sorted(sample.totals),
        evidence={
            "decisions": sample.decisions,
            "alone": asdict(sample.calls(sample.margins)),
            "adapted": asdict(sample.calls(found.held_out)),
        },
    )


class _Plan:
    """Works out, with no lock held, what a new fit means for the adapter in use."""

    def __init__(
        self,
        site: Site,
        bundle: BundleVersion,
        sample: CellSample,
        live: SiteAdapter | None,
        changed_patients: set[int | None],
    ) -> None:
        self.site, self.bundle, self.sample, self.live = site, bundle, sample, live
        self.fit = fit(sample, bundle.threshold)
        self.outcome = Outcome(self.fit.outcome)
        self.cause: Deployment.Cause | None = Cause.ADAPTED if self.fit.adapter else None
        self.correction: tuple[CellSample, Fit] | None = None
        if live and live.bundle_id != bundle.pk:
            self.cause = Cause.NEW_BUNDLE
        elif live:
            self._compare_with(live, is_outdated=bool(changed_patients & set(live.patients)))

    def _compare_with(self, live: SiteAdapter, *, is_outdated: bool) -> None:
        """The adapter in use can be judged fairly only on the patients that came after it."""
        from continual.method.adapter_fitting import is_worse

        policy = SitePolicy.of(self.site)
        if is_outdated:
            self.cause = Cause.ADAPTED if self.fit.adapter else Cause.WITHDRAWN
            if policy.approve_changes:
                # Labels that were taken back must go at once, and newer ones wait for approval.
                known = self.sample.only(live.patients)
                self.correction = known, fit(known, self.bundle.threshold)
                self.cause = self.cause if self.fit.adapter and self._is_news(live) else None
            return
        newer = self.sample.totals.keys() - set(live.patients)
        unseen, rows = self.sample.only(newer), self.sample.rows_of(newer)
        adapter = Adapter.from_json(live.parameters or {})
        served = unseen.adapted(adapter, float(log_odds(self.bundle.threshold)))
        if self.fit.adapter is None:
            self.cause = Cause.WITHDRAWN if is_worse(unseen, served, unseen.margins) else None
        elif not self._is_news(live):
            self.cause = None
        elif is_worse(unseen, self.fit.held_out[rows], served):
            self.cause, self.outcome = None, Outcome.NO_BETTER

    def _is_news(self, live: SiteAdapter) -> bool:
        known = (set(live.patients), live.evidence["decisions"])
        return (set(self.sample.totals), self.sample.decisions) != known

    def carry_out(self) -> None:
        site, bundle = self.site, self.bundle
        if self.correction:
            adapter = save(site, bundle, *self.correction)
            changes.deploy(site, bundle, adapter, Cause.ADAPTED if adapter else Cause.WITHDRAWN)
        if self.cause == Cause.WITHDRAWN:
            changes.deploy(site, bundle, None, self.cause)
        elif self.cause:
            changes.offer(site, bundle, save(site, bundle, self.sample, self.fit), self.cause)
        else:
            changes.drop_proposal(site, bundle.film, keep_retrained=True)


def _due_sites() -> list[Site]:
    patients = dict(SiteStatus.objects.values_list("site").annotate(Min("patients")))
    waits = RefitRequest.objects.values_list("site").annotate(
        Count("pk"), Max("changed_patient"), since=Min("created_at")
    )
    due = [
        site
        for site, count, changed, since in waits.order_by("since")
        if changed
        or count >= int(GROWTH * patients.get(site, 0))
        or abs(timezone.now() - since) > LONGEST_WAIT
    ]
    # After an upgrade or a change of SMEARLAB_BUNDLE, some wait for the new bundle's adapter.
    latest = Deployment.objects.values("site", "bundle__film").annotate(last=Max("pk"))
    adapted = Deployment.objects.filter(
        pk__in=latest.values("last"), adapter__parameters__isnull=False
    )
    for film in bundles.films():
        base = bundles.configured(film)
        others = adapted.filter(bundle__film=film).exclude(bundle=base)
        for change in others.exclude(site__in=Proposal.objects.filter(film=film).values("site")):
            if deployments.wanted_bundle(
                change.site_id, film
            ).pk != change.bundle_id and not deployments.pinned_bundle(change.site_id, film):
                due.append(change.site_id)
    sites = Site.objects.in_bulk(due)
    return [sites[pk] for pk in dict.fromkeys(due)]


def _forget_erased(site: Site) -> None:
    """Delete the weights of every adapter that was fitted on a patient who has been erased."""
    erased = set(Patient.objects.filter(site=site, identity=None).values_list("pk", flat=True))
    kept = SiteAdapter.objects.filter(site=site, parameters__isnull=False)
    tainted = [pk for pk, patients in kept.values_list("pk", "patients") if erased & set(patients)]
    SiteAdapter.objects.filter(pk__in=tainted).update(parameters=None)


def _prune(site: Site, window: list[int]) -> None:
    """Delete the features of closed slides that have left the window."""
    stored = CellFeatures.objects.filter(site=site).exclude(field__in=window)
    stored.exclude(field__slide__state__in=Slide.QUEUED).filter(
        field__created_at__lt=timezone.now() - LONGEST_WAIT
    ).delete()
