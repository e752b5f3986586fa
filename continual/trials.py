"""Judges the bundles that wait at a site again, each time that it has signed more slides.

Two kinds wait: a run's bundle whose gain was not yet sure, and a new release's starter.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from django.db import transaction

from continual import adapters, changes, comparisons, features, labels, lineage, promotion
from continual.method.gate import MOST_PATIENTS, GateOutcome, GateStatus, Tolerance
from continual.models import NetworkPolicy, Proposal, Run, SiteStatus
from diagnosis.analysis import bundles, deployments
from diagnosis.models import BlindStudy
from diagnosis.models.bundles import BundleVersion, Deployment, Serving


def judge(status: SiteStatus, go_on: Callable[[], bool] = lambda: True) -> bool:
    """Judge what waits at one site and film. False if it has to be done again."""
    if BlindStudy.running(status.site_id):
        return True
    live = deployments.live(status.site_id, status.film)
    run, starter = waiting_run(status), new_starter(live)
    if run and run.state == Run.State.HELD and promotion.obstacle(run):
        promotion.stop(run)
        run = None
    # What the gate's results rest on, so that nothing is judged twice on the same evidence.
    basis = [status.checked_at.isoformat(), live.pk, run and run.pk, starter and starter.pk]
    if not (run or starter) or status.trial.get("basis") == basis:
        return True
    candidates = [bundle for bundle in (starter, run and run.candidate) if bundle]
    fields = adapters.fields_to_fit(status.site, live, labels.window(status.site, status.film))
    if not all(features.ensure(bundle, fields, go_on) for bundle in (live.bundle, *candidates)):
        return False

    def compare(bundle: BundleVersion, tolerance: Tolerance) -> comparisons.Comparison:
        trained = lineage.trained_patients(bundle)
        return comparisons.compare(status.site, live.serving, bundle, fields, trained, tolerance)

    # A new release may count cells differently because it counts them better.
    lenient = replace(NetworkPolicy.get().tolerance, count=math.inf)
    of_starter = starter and compare(starter, lenient)
    of_run = run and run.candidate and compare(run.candidate, Tolerance(**run.tolerance))
    with transaction.atomic():
        NetworkPolicy.locked()
        if deployments.live(status.site_id, status.film) != live or waiting_run(status) != run:
            return False
        if run and of_run:
            promotion.decide(run, [of_run])
            if of_run.gate_result["positive_patients"] >= MOST_PATIENTS:
                promotion.stop(run)
        is_promoted = run and run.outcome.status == GateStatus.PASS
        if starter and of_starter and not is_promoted and _is_no_worse(of_starter, live):
            model = Serving(starter, of_starter.save_adapter(starter))
            changes.offer(status.site, model, Deployment.Cause.NEW_BUNDLE)
        status.trial = {"basis": basis, "starter": of_starter and of_starter.gate_result}
        status.save(update_fields=["trial"])
    return True


def waiting_run(status: SiteStatus) -> Run | None:
    """Give the site's latest run if it is on trial there, even if another site already uses it."""
    runs = Run.objects.filter(site=status.site_id, candidate__film=status.film)
    run = runs.select_related("candidate", "parent").first()
    if run is None or run.state == Run.State.HELD:
        return run
    is_undecided = run.outcome.status == GateStatus.WAIT and not run.overridden_by_id
    has_room = (run.own_gate_result or {}).get("positive_patients", 0) < MOST_PATIENTS
    is_head = is_undecided and has_room and run.candidate == lineage.newest(status.film)
    return (
        run
        if is_head and deployments.serving(run.site_id, status.film).bundle != run.candidate
        else None
    )


def new_starter(live: Deployment) -> BundleVersion | None:
    """Give this release's starter, if the site's model was learnt from an earlier one."""
    base = bundles.configured(live.bundle.film)
    if live.is_pinned or base in bundles.lineage(live.bundle):
        return None
    is_offered = Proposal.objects.filter(site=live.site_id, bundle=base).exists()
    return base if bundles.descends_from(live.bundle, base) and not is_offered else None


def _is_no_worse(comparison: comparisons.Comparison, live: Deployment) -> bool:
    """A release's starter was measured on more than one site has, so it need not prove a gain.

    A retrained site has more to lose, and waits until it has enough patients to tell.
    """
    outcome = GateOutcome(comparison.gate_result["outcome"])
    if outcome == GateOutcome.TOO_FEW:
        return not live.bundle.parent_id
    return outcome in (GateOutcome.HELPED, GateOutcome.MAY_BE_CHANCE, GateOutcome.NO_BETTER)
