"""Refits each site's adapter when its labels change, and puts it in use if it does better."""

from collections.abc import Callable, Collection
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Count, Max, Min
from django.utils import timezone

from continual import changes, features, labels, lineage, sensitivity
from continual.method.samples import CellSample, FitOutcome
from continual.models import (
    CellFeatures,
    NetworkPolicy,
    Proposal,
    RefitRequest,
    SitePolicy,
    SiteStatus,
)
from diagnosis.analysis import bundles, deployments
from diagnosis.models import Analysis, BlindStudy, BundleVersion, Patient, Result, Slide
from diagnosis.models.bundles import Deployment, Serving, SiteAdapter
from diagnosis.vision.adapter import Adapter, log_odds
from diagnosis.vision.arrays import Array
from labsite.db import locks
from labsite.models import Site

if TYPE_CHECKING:
    from continual.method.adapter_fitting import Fit

Cause = Deployment.Cause
# A site with many patients is refitted once it has this share more, or after LONGEST_WAIT.
GROWTH = 0.1
LONGEST_WAIT = timedelta(hours=1)


def on_result(instance: Result, created: bool, **kwargs: Any) -> None:
    if created and instance.status != Result.Status.PRELIMINARY:
        is_first = instance.status == Result.Status.FINAL
        RefitRequest.send(instance.site_id, None if is_first else instance.patient_id)


def on_analysis(analysis: Analysis, **kwargs: Any) -> None:
    if analysis.field.checked_in_id:  # An imported field has its labels before its analysis.
        RefitRequest.send(analysis.site_id)


def on_field_moved(previous_slide: Slide, **kwargs: Any) -> None:
    if previous_slide.result_id:
        RefitRequest.send(previous_slide.site_id, previous_slide.patient_id)


def on_erasure(slides: list[Slide], **kwargs: Any) -> None:
    for slide in slides[:1]:
        RefitRequest.send(slide.site_id, slide.patient_id)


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
        if window or film in known or deployments.serving(site.pk, film).has_learnt:
            if not _refit_film(site, film, window, set(requests.values()), go_on):
                return False
            sensitivity.measure(site, film)
    if any(requests.values()):
        _forget_erased(site)
    RefitRequest.objects.filter(pk__in=requests).delete()
    _prune(site, [pk for window in windows.values() for pk in window])
    return True


def fields_to_fit(site: Site, live: Deployment, window: list[int]) -> list[labels.ReviewedField]:
    fields = labels.load(window)
    if SitePolicy.of(site).takes_part:
        return fields
    # Its adapter is only kept up, on the patients that it already knows.
    return [each for each in fields if live.adapter and each.patient_id in live.adapter.patients]


def wanted_bundle(live: Deployment) -> BundleVersion:
    """Give the live bundle, or the one that a new SMEARLAB_BUNDLE moves the site to."""
    base = bundles.configured(live.bundle.film)
    if live.is_pinned or bundles.descends_from(live.bundle, base):
        return live.bundle
    return deployments.under_setting(live.site_id, base).bundle


def _refit_film(
    site: Site, film: str, window: list[int], changed: set[int | None], go_on: Callable[[], bool]
) -> bool:
    if BlindStudy.running(site.pk):
        return True
    live = deployments.live(site.pk, film)
    bundle, fields = wanted_bundle(live), fields_to_fit(site, live, window)
    # With no parasite there is nothing to fit, so old photos are not analysed again.
    if any(field.parasites for field in fields) and not features.ensure(bundle, fields, go_on):
        return False
    plan = _Plan(site, bundle, features.sample(bundle, fields), live.adapter, changed)
    with transaction.atomic():
        NetworkPolicy.locked()
        if deployments.live(site.pk, film) != live or BlindStudy.running(site.pk):
            return False
        plan.carry_out()
        counts = {
            "patients": len({field.patient_id for field in fields}),
            "positive_patients": len({field.patient_id for field in fields if field.parasites}),
            "decisions": sum(len(field.decisions) for field in fields),
            "parasites": sum(len(field.parasites) for field in fields),
        }
        SiteStatus.objects.update_or_create(
            site=site,
            film=film,
            defaults={"outcome": plan.outcome, "checked_at": timezone.now(), **counts},
        )
    return True


def fit(sample: CellSample, bundle_threshold: float, trained: Collection[int] = ()) -> "Fit":
    from continual.method import adapter_fitting  # Loads scipy, which pages do without.

    return adapter_fitting.fit(sample, float(log_odds(bundle_threshold)), trained)


def as_served(sample: CellSample, live: Serving, trained: Collection[int]) -> Array:
    """Give the live model's margins.

    Its adapter has learnt most patients by heart, so each of those gets the score from that
    adapter's own cross-validation.
    """
    if live.adapter is None or live.adapter.parameters is None:
        return sample.margins
    threshold, known = live.bundle.threshold, live.adapter.patients
    margins = sample.adapted(Adapter.from_json(live.adapter.parameters), float(log_odds(threshold)))
    repeated = fit(sample.only(known), threshold, trained)
    # Where the adapter cannot be fitted again, its own scores stand, which only favours it.
    if repeated.adapter:
        margins[sample.rows_of(known)] = repeated.held_out - live.adapter.evidence.get("rise", 0)
    return margins


def save(site: Site, bundle: BundleVersion, sample: CellSample, found: "Fit") -> SiteAdapter | None:
    """Store a fit's adapter, if it has one, with the counts that it was judged by."""
    if found.adapter is None:
        return None
    judged, rows = sample.only(found.holdout), sample.rows_of(found.holdout)
    return SiteAdapter.objects.create(
        site=site,
        bundle=bundle,
        parameters=found.adapter.as_json(),
        patients=sorted(sample.totals),
        evidence={
            "decisions": sample.decisions,
            "checksum": sample.checksum,
            "patients": len(found.holdout),
            "rise": found.rise,
            "in_batch": judged.in_batch,
            "is_estimated": judged.is_estimated,
            "alone": asdict(judged.calls(judged.margins)),
            "adapted": asdict(judged.calls(found.held_out[rows])),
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
        self.site, self.bundle, self.sample = site, bundle, sample
        self.trained = lineage.trained_patients(bundle)
        self.fit = fit(sample, bundle.threshold, self.trained)
        self.outcome = self.fit.outcome
        self.cause: Deployment.Cause | None = Cause.ADAPTED if self.fit.adapter else None
        self.correction: tuple[CellSample, Fit] | None = None
        if live and live.bundle_id != bundle.pk:
            self.cause = Cause.NEW_BUNDLE
            return
        needs_approval = SitePolicy.of(site).approve_changes
        if live and self._is_outdated(live, changed_patients):
            self._correct(live, needs_approval=needs_approval)
        elif live:
            self._compare_with(live)
        # An amendment brings no new patient, so an admin who has answered is not asked again.
        is_asked = Proposal.objects.filter(site=site, film=bundle.film).exists()
        only_amended = changed_patients and None not in changed_patients
        if needs_approval and only_amended and not is_asked and self.cause == Cause.ADAPTED:
            self.cause = None

    def _is_outdated(self, live: SiteAdapter, changed_patients: set[int | None]) -> bool:
        """Whether a label that the adapter was fitted on has changed, or was taken back."""
        is_touched = bool(changed_patients & set(live.patients))
        checksum = self.sample.only(live.patients).checksum
        return is_touched and checksum != live.evidence.get("checksum")

    def _correct(self, live: SiteAdapter, *, needs_approval: bool) -> None:
        if not needs_approval:
            self.cause = self.cause or Cause.WITHDRAWN
            return
        # Labels that were taken back must go at once, and newer patients wait for approval.
        known = self.sample.only(live.patients)
        self.correction = known, fit(known, self.bundle.threshold, self.trained)
        if known.totals.keys() == self.sample.totals.keys():
            self.cause = None

    def _compare_with(self, live: SiteAdapter) -> None:
        """Replace the adapter in use only by a better one, and withdraw it if it does harm."""
        from continual.method.adapter_fitting import improves_on, is_worse

        sample, known = self.sample, (set(live.patients), live.evidence["decisions"])
        if (set(sample.totals), sample.decisions) == known:
            self.cause = None
            return
        served = as_served(sample, Serving(self.bundle, live), self.trained)
        newer = sample.totals.keys() - {*live.patients, *self.trained}
        if self.fit.adapter is None:
            unseen = sample.only(newer)
            does_harm = is_worse(unseen, served[sample.rows_of(newer)], unseen.margins)
            self.cause = Cause.WITHDRAWN if does_harm else None
        elif not improves_on(sample, self.fit, served, newer):
            self.cause, self.outcome = None, FitOutcome.NO_BETTER

    def carry_out(self) -> None:
        site, bundle = self.site, self.bundle
        if self.correction:
            adapter = save(site, bundle, *self.correction)
            cause = Cause.ADAPTED if adapter else Cause.WITHDRAWN
            changes.deploy(site, Serving(bundle, adapter), cause)
        if self.cause == Cause.WITHDRAWN:
            changes.deploy(site, Serving(bundle), self.cause)
        elif self.cause:
            adapter = save(site, bundle, self.sample, self.fit)
            changes.offer(site, Serving(bundle, adapter), self.cause)
        else:
            changes.drop_proposal(site, bundle.film, only_adapters=True)


def due_sites() -> list[Site]:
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
    # After a change of SMEARLAB_BUNDLE, some wait for the new bundle's adapter.
    offered = set(Proposal.objects.values_list("site", "film"))
    for site, film in set(SiteStatus.objects.values_list("site", "film")) - offered:
        live = deployments.live(site, film)
        if wanted_bundle(live) != live.bundle and not BlindStudy.running(site):
            due.append(site)
    sites = Site.objects.in_bulk(due)
    return [sites[pk] for pk in dict.fromkeys(due)]


@transaction.atomic
def _forget_erased(site: Site) -> None:
    """Delete the weights of every adapter that was fitted on a patient who has been erased."""
    NetworkPolicy.locked()
    erased = set(Patient.objects.filter(site=site, identity=None).values_list("pk", flat=True))
    kept = SiteAdapter.objects.filter(site=site, parameters__isnull=False)
    tainted = [pk for pk, patients in kept.values_list("pk", "patients") if erased & set(patients)]
    SiteAdapter.objects.filter(pk__in=tainted).update(parameters=None)
    for film in bundles.films() if tainted else ():
        if (live := deployments.live(site.pk, film)).adapter_id in tainted:
            changes.deploy(site, Serving(live.bundle), Cause.WITHDRAWN)


def _prune(site: Site, window: list[int]) -> None:
    """Delete the features of closed slides that have left the window."""
    stored = CellFeatures.objects.filter(site=site).exclude(field__in=window)
    stored.exclude(field__slide__state__in=Slide.QUEUED).filter(
        field__created_at__lt=timezone.now() - LONGEST_WAIT
    ).delete()
