"""Changes a site's model: by itself, on approval, by a pin, or back to an earlier one."""

from collections.abc import Iterator

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continual import lineage
from continual.models import NetworkPolicy, Proposal, RefitRequest, SitePolicy
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict
from diagnosis.models import BlindStudy
from diagnosis.models.bundles import BundleVersion, Deployment, Serving, SiteAdapter
from diagnosis.vision.bundle import BundleError
from labsite import audit
from labsite.access import is_network_admin, require_role
from labsite.models import Role, Site, User

Cause = Deployment.Cause
# The changes that leave the bundle as it is.
OF_THE_ADAPTER = (Cause.ADAPTED, Cause.WITHDRAWN)
MOST_STEPS_BACK = 200
FIXED = gettext_lazy("The model stays as it is while a blind study runs.")


def require_admin(user: User, site: Site) -> None:
    if not is_network_admin(user):
        require_role(user, site, Role.ADMIN)


def _lock_for(site: Site, user: User) -> None:
    """Take the lock for a change by hand, which a blind study does not allow."""
    require_admin(user, site)
    NetworkPolicy.locked()
    if BlindStudy.running(site.pk):
        raise Conflict("study", str(FIXED))


def offer(site: Site, model: Serving, cause: Cause) -> None:
    """Put a change in use, or leave it for the admin of a site that approves each one."""
    if BlindStudy.running(site.pk):
        return
    if not SitePolicy.of(site).approve_changes:
        deploy(site, model, cause)
        return
    film = model.bundle.film
    drop_proposal(site, film, only_adapters=cause in OF_THE_ADAPTER)
    values = {**model._asdict(), "cause": cause}
    is_offered = Proposal.objects.get_or_create(site=site, film=film, defaults=values)[1]
    if model.adapter and not is_offered:
        model.adapter.delete()


def deploy(
    site: Site,
    model: Serving,
    cause: str,
    actor: User | None = None,
    *,
    is_pinned: bool | None = None,
) -> None:
    """Put a model in use. The caller holds the network policy's lock."""
    if model.adapter and model.adapter.parameters is None:
        model = Serving(model.bundle)
    deployments.record(site, model, cause, actor, is_pinned=is_pinned)
    drop_proposal(site, model.bundle.film, only_adapters=cause in OF_THE_ADAPTER)


def drop_proposal(site: Site, film: str, *, only_adapters: bool = False) -> None:
    proposals = Proposal.objects.filter(site=site, film=film)
    for proposal in proposals.filter(cause__in=OF_THE_ADAPTER) if only_adapters else proposals:
        proposal.delete()
        if proposal.adapter_id and proposal.cause != Cause.RETRAINED:  # A run keeps its own.
            SiteAdapter.objects.filter(pk=proposal.adapter_id, deployments=None).delete()


@transaction.atomic
def answer(site: Site, proposal_id: int, user: User, *, approve: bool) -> None:
    _lock_for(site, user)
    proposal = Proposal.objects.filter(site=site, pk=proposal_id).first()
    if proposal is None:
        raise Conflict("outdated", _("The model has learnt more since. Look at the new figures."))
    if approve:
        require_whole(proposal.bundle)
        deploy(site, proposal.serving, proposal.cause, user)
    else:
        audit.record("model.declined", proposal, site=site, actor=user)
    drop_proposal(site, proposal.film)


def earlier(site: Site, film: str) -> Iterator[Deployment]:
    """Yield the changes that led to the live model, newest first, with each model once.

    Going back retraces these steps, so a model that was left by going back is not among them.
    """
    live, *older = deployments.history(site.pk, film)[:MOST_STEPS_BACK]
    model, is_retracing = live.serving, live.cause == Cause.ROLLED_BACK
    for change in older:
        if change.serving != model:
            if is_retracing:
                continue
            model = change.serving
            yield change
        is_retracing = change.cause == Cause.ROLLED_BACK


def previous(site: Site, film: str) -> tuple[Deployment | None, int]:
    """Give the change that one step back leads to, and how many unusable ones lie between.

    None means the original model.
    """
    restorable, passed_over = Restorable(site, film), 0
    for change in earlier(site, film):
        if restorable.allows(change):
            return change, passed_over
        passed_over += 1
    return None, passed_over


def original(site: Site, film: str) -> Serving:
    """Give the model with none of the site's learning, or the pinned bundle with no adapter."""
    live = deployments.live(site.pk, film)
    return Serving(live.bundle if live.is_pinned else bundles.configured(film))


@transaction.atomic
def roll_back(site: Site, film: str, user: User, seen: int | None, to: Deployment | None) -> None:
    """Go back to an earlier change, or with None to the original model.

    `seen` is the latest change that the admin saw, so that a second click does not go further.
    From now on the site approves each change, or the next signature would undo this one.
    """
    _lock_for(site, user)
    if deployments.live(site.pk, film).pk != seen:
        raise Conflict("outdated", _("The model has just changed. Look again."))
    if to and not Restorable(site, film).allows(to):
        raise Conflict("not_restorable", _("That earlier model can no longer be used."))
    model = to.serving if to else original(site, film)
    require_whole(model.bundle)
    deploy(site, model, Cause.ROLLED_BACK, user)
    SitePolicy.objects.update_or_create(site=site, defaults={"approve_changes": True})


class Restorable:
    """Tells which of a site's earlier changes can be put in use again."""

    def __init__(self, site: Site, film: str, *, despite_pin: bool = False) -> None:
        live, self.base = deployments.live(site.pk, film), bundles.configured(film)
        self.pinned = live.bundle if live.is_pinned and not despite_pin else None
        self.learnt = {b for b in lineage.promoted(film) if bundles.descends_from(b, self.base)}

    def allows(self, change: Deployment) -> bool:
        bundle = change.bundle
        if change.adapter and change.adapter.parameters is None:
            return False
        if self.pinned:
            return bundle == self.pinned
        if bundle.parent_id:
            return bundle in self.learnt
        return bundle == self.base or bool(change.adapter and bundles.is_available(bundle))


def pinnable(film: str) -> list[BundleVersion]:
    """List the server's line, newest first, less what is rolled back, stopped or gone."""
    line = [*reversed(bundles.lineage(lineage.newest(film))), bundles.configured(film)]
    return [version for version in dict.fromkeys(line) if not bundles.is_lost_starter(version)]


@transaction.atomic
def pin(site: Site, bundle: BundleVersion, user: User) -> None:
    """Hold the site on a bundle, with the adapter that it last had there."""
    _lock_for(site, user)
    if bundle not in [*pinnable(bundle.film), deployments.serving(site.pk, bundle.film).bundle]:
        raise Conflict("not_pinnable", _("This model is not one that the server has in use."))
    require_whole(bundle)
    bundles.keep_starter(bundle)
    last = deployments.history(site.pk, bundle.film).filter(bundle=bundle).first()
    deploy(site, last.serving if last else Serving(bundle), Cause.PINNED, user, is_pinned=True)
    RefitRequest.send(site.pk)


@transaction.atomic
def unpin(site: Site, film: str, user: User) -> None:
    """Release the pin. A site that was pinned to another bundle returns to the one that it left."""
    _lock_for(site, user)
    live = deployments.live(site.pk, film)
    if not live.is_pinned:
        return
    left = deployments.history(site.pk, film).filter(is_pinned=False).first()
    model = live.serving
    if (
        left
        and left.bundle != live.bundle
        and Restorable(site, film, despite_pin=True).allows(left)
    ):
        model = left.serving
    deploy(site, model, Cause.UNPINNED, user, is_pinned=False)
    RefitRequest.send(site.pk)


def require_whole(bundle: BundleVersion) -> None:
    """Refuse a bundle that cannot be opened, under which every upload would fail."""
    try:
        bundles.open_version(bundle)
    except BundleError as error:
        raise Conflict("bundle", _("That model’s files are damaged or gone.")) from error
