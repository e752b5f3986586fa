"""What becomes of a run's bundle: the gate's verdict, the network admin's say, and a site's pin."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import adapters, changes, labels, runs
from continual.method.gate import Decision, SiteOutcome
from continual.models import CellFeatures, NetworkPolicy, Proposal, Run
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models.bundles import BundlePin, BundleVersion, Deployment, SiteAdapter
from diagnosis.vision.bundle import Bundle
from labsite import audit
from labsite.access import is_network_admin
from labsite.models import Site, User

State, Cause = Run.State, Deployment.Cause
STATES = {Decision.PASS: State.HELD, Decision.WAIT: State.HELD, Decision.FAIL: State.STOPPED}
# Stores the adapter that was fitted for a site on the candidate, once that is registered.
SaveAdapter = Callable[[int, BundleVersion], SiteAdapter | None]


def conclude(
    run: Run,
    candidate: Bundle,
    findings: list[dict[str, Any]],
    save_adapter: SaveAdapter = lambda site_id, bundle: None,
) -> None:
    """End a run. Its files are stored first, so the database never names half a bundle."""
    reference = bundles.keep(candidate)
    with transaction.atomic():
        NetworkPolicy.locked()
        run.refresh_from_db()
        if run.state == State.ACTIVE:
            run.candidate = bundles.register(candidate, reference, run.parent)
            for each in findings:
                if _moves(run, each) and (adapter := save_adapter(each["site"], run.candidate)):
                    each["adapter"] = adapter.pk
            run.findings, run.finished_at = findings, timezone.now()
            run.state = STATES[run.outcome.verdict]
            run.save()
            if run.outcome.verdict == Decision.PASS and not obstacle(run):
                _promote(run, None)
    bundles.discard_unless_registered(candidate)
    # Only a site that moves to the new bundle needs what it saw. The others' would pile up.
    moved = [
        each["site"] for each in run.findings if run.state == State.PROMOTED and _moves(run, each)
    ]
    CellFeatures.objects.filter(bundle=candidate.name).exclude(site__in=moved).delete()


def obstacle(run: Run) -> str:
    """Say why not even the network admin can put the run's bundle in use. Empty if they can."""
    if run.state not in (State.HELD, State.STOPPED, State.ROLLED_BACK):
        return _("This run has no model that waits.")
    if run.parent != bundles.newest(run.parent.film):
        return _("The server’s newest model has changed since this run began. Start another run.")
    if run.sources.exclude(pk__in=labels.training_sites()).exists():
        return _("A site whose fields this run learnt from has opted out since.")
    return ""


def awaiting() -> Run | None:
    """Find a run that waits for the network admin, and that no later one of its site replaces."""
    latest = (
        Run.objects.exclude(candidate=None).values("site", "parent__film").annotate(last=Max("pk"))
    )
    held = Run.objects.filter(pk__in=latest.order_by().values("last"), state=State.HELD)
    return next((run for run in held.select_related("site", "parent") if not obstacle(run)), None)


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
    if Run.objects.filter(pk=run.pk, state=State.HELD).update(state=State.STOPPED):
        audit.record("run.declined", run, site=run.site, actor=user)


def sites_on(bundle: BundleVersion) -> list[Site]:
    ever = Site.objects.filter(pk__in=bundle.deployments.values("site"))
    pinned = Site.objects.filter(pk__in=bundle.pins.values("site"))
    return [
        site for site in ever | pinned if deployments.serving(site.pk, bundle.film).bundle == bundle
    ]


@transaction.atomic
def roll_back(bundle: BundleVersion, user: User) -> None:
    """Take the newest bundle from every site, even one that is pinned to it.

    Each goes back to what it used before. `override` undoes this.
    """
    _require_network_admin(user)
    NetworkPolicy.locked()
    if bundle != bundles.newest(bundle.film) or not bundle.promoted_at:
        raise Conflict("not_newest", _("Only the newest learnt model can be rolled back."))
    sites = sites_on(bundle)
    BundleVersion.objects.filter(pk=bundle.pk).update(promoted_at=None)
    BundlePin.objects.filter(bundle=bundle).delete()
    Proposal.objects.filter(bundle=bundle).delete()
    for site in sites:
        restorable = changes.Restorable(site, bundle.film)
        earlier = changes.history(site, bundle.film).filter(is_undone=False).exclude(bundle=bundle)
        to = next(filter(restorable.allows, earlier), None)
        before = to.bundle if to else bundles.configured(bundle.film)
        changes.require_whole(before)
        changes.deploy(site, before, to.adapter if to else None, Cause.ROLLED_BACK, user)
        adapters.request(site.pk)
    Run.objects.filter(candidate=bundle).update(state=State.ROLLED_BACK)
    runs.cancel_all(runs.in_progress(), user)
    audit.record(
        "bundle.rolled_back", bundle, site=None, actor=user, before={"bundle": bundle.name}
    )


def pinnable(film: str) -> list[BundleVersion]:
    """List the server's line, newest first, less what is rolled back, stopped or gone."""
    line = [*reversed(bundles.lineage(bundles.newest(film))), bundles.configured(film)]
    return [version for version in dict.fromkeys(line) if not bundles.is_lost_starter(version)]


@transaction.atomic
def pin(site: Site, bundle: BundleVersion, user: User) -> None:
    changes.require_admin(user, site)
    NetworkPolicy.locked()
    if bundle not in [*pinnable(bundle.film), deployments.serving(site.pk, bundle.film).bundle]:
        raise Conflict("not_pinnable", _("This model is not one that the server has in use."))
    changes.require_whole(bundle)
    bundles.keep_starter(bundle)
    BundlePin.objects.update_or_create(site=site, film=bundle.film, defaults={"bundle": bundle})
    changes.drop_proposal(site, bundle.film)
    audit.record("bundle.pinned", bundle, site=site, actor=user, after={"bundle": bundle.name})
    adapters.request(site.pk)


@transaction.atomic
def unpin(site: Site, film: str, user: User) -> None:
    changes.require_admin(user, site)
    for held in BundlePin.objects.filter(site=site, film=film):
        held.delete()
        before = {"bundle": held.bundle.name}
        audit.record("bundle.unpinned", held.bundle, site=site, actor=user, before=before)
        adapters.request(site.pk)


def _moves(run: Run, finding: dict[str, Any]) -> bool:
    """Whether the site takes the run's bundle, should that be put in use."""
    return bool(finding["site"] == run.site_id or finding["finding"] == SiteOutcome.HELPED)


def _promote(run: Run, user: User | None) -> None:
    BundleVersion.objects.filter(run=run).update(promoted_at=timezone.now())
    run.state, run.overridden_by = State.PROMOTED, user
    run.save(update_fields=["state", "overridden_by"])
    bundle = BundleVersion.objects.get(run=run)
    action = "bundle.overridden" if user else "bundle.promoted"
    audit.record(action, bundle, site=run.site, actor=user, after={"bundle": bundle.name})
    moving = {each["site"]: each.get("adapter") for each in run.findings if _moves(run, each)}
    sites: QuerySet[Site] = labels.training_sites().filter(pk__in=moving)
    for site in sites:
        if not deployments.pinned_bundle(site.pk, bundle.film):
            usable = SiteAdapter.objects.filter(pk=moving[site.pk], parameters__isnull=False)
            changes.offer(site, bundle, usable.first(), Cause.RETRAINED)
            adapters.request(site.pk)


def _require_network_admin(user: User) -> None:
    if not is_network_admin(user):
        raise Forbidden("network_admin_only", _("Only the network admin can do this."))
