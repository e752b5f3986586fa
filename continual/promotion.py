"""What becomes of a run's bundle: the gate's result, and the network admin's say."""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import changes, labels, lineage, runs
from continual.comparisons import Comparison
from continual.method.gate import GateOutcome, GateStatus
from continual.models import CellFeatures, NetworkPolicy, Proposal, RefitRequest, Run
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models.bundles import BundleVersion, Deployment, Serving, SiteAdapter
from diagnosis.vision.bundle import Bundle
from labsite import audit
from labsite.access import is_network_admin
from labsite.models import Site, User

State, Cause = Run.State, Deployment.Cause


def conclude(run: Run, candidate: Bundle, comparisons: Iterable[Comparison]) -> None:
    """End a run. Its files are stored first, so the database never names half a bundle."""
    reference = bundles.keep(candidate)
    with transaction.atomic():
        NetworkPolicy.locked()
        run.refresh_from_db()
        if run.state == State.ACTIVE:
            film = candidate.film
            for replaced in Run.objects.filter(site=run.site, parent__film=film, state=State.HELD):
                stop(replaced)
            run.candidate = bundles.register(candidate, reference, run.parent)
            run.finished_at = timezone.now()
            decide(run, comparisons)
    bundles.discard_unless_registered(candidate)
    # Only a site that may move to the new bundle needs what it saw. The others' would pile up.
    may_move = [run.site_id, *_moving(run)] if run.state in (State.HELD, State.PROMOTED) else []
    CellFeatures.objects.filter(bundle=candidate.name).exclude(site__in=may_move).delete()


def decide(run: Run, comparisons: Iterable[Comparison]) -> None:
    """Store what the gate found at these sites, and act on it. The caller holds the lock."""
    assert run.candidate
    gate_results = {each["site"]: each for each in run.gate_results}
    for each in comparisons:
        pk, gate_result = each.gate_result["site"], each.gate_result
        outdated = SiteAdapter.objects.filter(pk=gate_results.get(pk, {}).get("adapter"))
        outdated.filter(deployments=None).delete()
        may_move = pk == run.site_id or gate_result["outcome"] == GateOutcome.HELPED
        adapter = each.save_adapter(run.candidate) if may_move else None
        gate_results[pk] = {**gate_result, "adapter": adapter.pk if adapter else None}
    run.gate_results = list(gate_results.values())
    is_promoted = run.state == State.PROMOTED
    run.state = State.PROMOTED if is_promoted else State.HELD
    run.save()
    if is_promoted:  # It passed at another site first, and is still on trial at its own.
        _move(run, _moving(run).keys() & {run.site_id})
    elif _moving(run) and not obstacle(run):
        _promote(run, None)
    elif run.outcome.status == GateStatus.FAIL:
        stop(run)


def stop(run: Run) -> bool:
    """End the trial of a run that waits."""
    stopped = Run.objects.filter(pk=run.pk, state=State.HELD).update(state=State.STOPPED)
    if stopped and run.candidate:
        run.state = State.STOPPED
        CellFeatures.objects.filter(bundle=run.candidate.name).delete()
    return bool(stopped)


def obstacle(run: Run) -> str:
    """Say why not even the network admin can put the run's bundle in use. Empty if they can."""
    if run.state not in (State.HELD, State.STOPPED, State.ROLLED_BACK):
        return _("This run has no model that waits.")
    if run.parent != lineage.newest(run.parent.film):
        return _("The server’s newest model has changed since this run began. Start another run.")
    if run.sources.exclude(pk__in=labels.training_sites()).exists():
        return _("A site whose fields this run learnt from has opted out since.")
    return ""


@transaction.atomic
def override(run: Run, user: User) -> None:
    """Put a run's bundle in use at the run's own site, and at those that it was shown to help."""
    _require_network_admin(user)
    NetworkPolicy.locked()
    run.refresh_from_db()
    if why := obstacle(run):
        raise Conflict("cannot_promote", why)
    assert run.candidate
    changes.require_whole(run.candidate)
    _promote(run, user)


@transaction.atomic
def decline(run: Run, user: User) -> None:
    _require_network_admin(user)
    NetworkPolicy.locked()
    if stop(run):
        audit.record("run.declined", run, site=run.site, actor=user)


def sites_on(bundle: BundleVersion) -> list[Site]:
    ever = Site.objects.filter(pk__in=bundle.deployments.values("site"))
    return [site for site in ever if deployments.serving(site.pk, bundle.film).bundle == bundle]


@transaction.atomic
def roll_back(bundle: BundleVersion, user: User) -> None:
    """Take the newest bundle from every site, even one that is pinned to it.

    Each goes back to what it used before. `override` undoes this.
    """
    _require_network_admin(user)
    NetworkPolicy.locked()
    film = bundle.film
    if bundle != lineage.newest(film) or not bundle.parent_id:
        raise Conflict("not_newest", _("Only the newest learnt model can be rolled back."))
    Run.objects.filter(candidate=bundle).update(state=State.ROLLED_BACK)
    Proposal.objects.filter(bundle=bundle).delete()
    for site in sites_on(bundle):
        restorable = changes.Restorable(site, film, despite_pin=True)
        to = next(filter(restorable.allows, changes.earlier(site, film)), None)
        before = to.serving if to else Serving(bundles.configured(film))
        changes.require_whole(before.bundle)
        changes.deploy(site, before, Cause.ROLLED_BACK, user)
        RefitRequest.send(site.pk)
    runs.cancel_all(runs.in_progress(), user)
    audit.record(
        "bundle.rolled_back", bundle, site=None, actor=user, before={"bundle": bundle.name}
    )


def _moving(run: Run) -> dict[int, int | None]:
    """Map each site that takes the run's bundle to its adapter's id. No site waits for another."""
    return {
        each["site"]: each.get("adapter")
        for each in run.gate_results
        if each["outcome"] == GateOutcome.HELPED
        or (run.overridden_by and each["site"] == run.site_id)
    }


def _promote(run: Run, user: User | None) -> None:
    run.state, run.overridden_by = State.PROMOTED, user
    run.save(update_fields=["state", "overridden_by"])
    bundle = BundleVersion.objects.get(run=run)
    action = "bundle.overridden" if user else "bundle.promoted"
    audit.record(action, bundle, site=run.site, actor=user, after={"bundle": bundle.name})
    _move(run, _moving(run))


def _move(run: Run, sites: Iterable[int]) -> None:
    bundle, adapters = BundleVersion.objects.get(run=run), _moving(run)
    for site in labels.training_sites().filter(pk__in=sites):
        if not deployments.live(site.pk, bundle.film).is_pinned:
            adapter = SiteAdapter.objects.filter(pk=adapters[site.pk] or 0).first()
            changes.offer(site, Serving(bundle, adapter), Cause.RETRAINED)
            RefitRequest.send(site.pk)


def _require_network_admin(user: User) -> None:
    if not is_network_admin(user):
        raise Forbidden("network_admin_only", _("Only the network admin can do this."))
