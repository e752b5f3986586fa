"""Which bundle is in use: the gate's verdict, the network admin's say, and a site's pin.

Each change is one transaction, and workers look the bundle up for each field, so nothing restarts.
"""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from continual import checked_fields, runs
from continual.method import gate
from continual.models import NetworkPolicy, Run
from diagnosis.analysis import bundles
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models import BundlePin, BundleVersion
from diagnosis.vision.bundle import Bundle, BundleError
from labsite import audit
from labsite.access import is_network_admin
from labsite.models import Site, User

State = Run.State


def conclude(run: Run, candidate: Bundle, findings: list[dict[str, Any]]) -> None:
    """The files are stored first, so the database never names a bundle that is not whole."""
    _decide(run, candidate, bundles.keep(candidate), findings)
    bundles.discard_unless_registered(candidate)


@transaction.atomic
def _decide(run: Run, candidate: Bundle, reference: str, findings: list[dict[str, Any]]) -> None:
    NetworkPolicy.locked()
    run.refresh_from_db()
    if run.state != State.ACTIVE:
        return
    run.candidate = bundles.register(candidate, reference, run.parent)
    run.findings, run.finished_at = findings, timezone.now()
    verdict = gate.decide([gate.SiteOutcome(each["finding"]) for each in findings])
    run.state = State.STOPPED if verdict == gate.Decision.FAIL else State.HELD
    run.save()
    if verdict == gate.Decision.PASS and not obstacle(run):
        _promote(run, None)


def obstacle(run: Run) -> str:
    """Why not even the network admin can put the run's bundle in use. Empty if they can."""
    if run.state not in (State.HELD, State.STOPPED):
        return _("This run has no bundle that waits.")
    if run.parent != bundles.newest():
        return _("The server’s bundle has changed since this run began. Start another run.")
    if run.sources.exclude(pk__in=checked_fields.training_sites()).exists():
        return _("A site whose fields this run learnt from has opted out since.")
    return ""


@transaction.atomic
def override(run: Run, user: User) -> None:
    _require_network_admin(user)
    NetworkPolicy.locked()
    run.refresh_from_db()
    if why := obstacle(run):
        raise Conflict("cannot_promote", why)
    _require_whole(run.candidate)
    _promote(run, user)


@transaction.atomic
def roll_back(bundle: BundleVersion, user: User) -> None:
    """Take the newest bundle from every site, even one that is pinned to it."""
    _require_network_admin(user)
    NetworkPolicy.locked()
    if bundle != bundles.newest() or not bundle.promoted_at:
        raise Conflict("not_newest", _("Only the newest learnt bundle can be rolled back."))
    BundleVersion.objects.filter(pk=bundle.pk).update(promoted_at=None)
    _require_whole(bundles.newest())
    BundlePin.objects.filter(bundle=bundle).delete()
    Run.objects.filter(candidate=bundle).update(state=State.ROLLED_BACK)
    runs.cancel_all(runs.in_progress(), user)
    _record_everywhere("bundle.rolled_back", bundle, user)


def pinnable() -> QuerySet[BundleVersion]:
    """The server's own line, less what a roll-back or the gate keeps out of it."""
    line = [version.pk for version in bundles.lineage(bundles.newest())]
    return BundleVersion.objects.filter(pk__in=line).defer("card").order_by("-pk")


@transaction.atomic
def pin(site: Site, bundle: BundleVersion, user: User) -> None:
    runs.require_admin(user, site)
    NetworkPolicy.locked()
    if not pinnable().filter(pk=bundle.pk).exists():
        raise Conflict("not_pinnable", _("This bundle is not one that the server has in use."))
    _require_whole(bundle)
    BundlePin.objects.update_or_create(site=site, defaults={"bundle": bundle})
    audit.record("bundle.pinned", bundle, site=site, actor=user, after={"bundle": bundle.name})


@transaction.atomic
def unpin(site: Site, user: User) -> None:
    runs.require_admin(user, site)
    for held in BundlePin.objects.filter(site=site):
        held.delete()
        before = {"bundle": held.bundle.name}
        audit.record("bundle.unpinned", held.bundle, site=site, actor=user, before=before)


def _promote(run: Run, user: User | None) -> None:
    BundleVersion.objects.filter(run=run).update(promoted_at=timezone.now())
    Run.objects.filter(pk=run.pk).update(state=State.PROMOTED, overridden_by=user)
    _record_everywhere("bundle.overridden" if user else "bundle.promoted", bundles.newest(), user)


def _record_everywhere(action: str, bundle: BundleVersion, user: User | None) -> None:
    for site in checked_fields.real_sites():
        audit.record(action, bundle, site=site, actor=user, after={"bundle": bundle.name})


def _require_network_admin(user: User) -> None:
    if not is_network_admin(user):
        raise Forbidden("network_admin_only", _("Only the network admin can do this."))


def _require_whole(bundle: BundleVersion | None) -> None:
    """Every upload would fail under a bundle that cannot be opened."""
    try:
        if bundle:
            bundles.open_version(bundle)
    except BundleError as error:
        raise Conflict("bundle", _("That bundle’s files are damaged or gone.")) from error
