"""Changes a site's models: by itself, on an admin's approval, or back to earlier ones.

Each change is one transaction, and workers look the models up for each photo, so nothing restarts.
"""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from continual.models import NetworkPolicy, Proposal, SitePolicy
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict
from diagnosis.models.bundles import BundleVersion, Deployment, SiteAdapter
from diagnosis.vision.bundle import BundleError
from labsite import audit
from labsite.access import is_network_admin, require_role
from labsite.models import Role, Site, User

Cause = Deployment.Cause


def require_admin(user: User, site: Site) -> None:
    if not is_network_admin(user):
        require_role(user, site, Role.ADMIN)


def history(site: Site, film: str) -> QuerySet[Deployment]:
    found = Deployment.objects.filter(site=site, bundle__film=film).select_related(
        "bundle", "adapter", "actor"
    )
    return found.defer("bundle__card", "adapter__patients").order_by("-pk")


def offer(site: Site, bundle: BundleVersion, adapter: SiteAdapter | None, cause: Cause) -> None:
    """Put a change in use, or leave it for the admin of a site that approves each one."""
    if not SitePolicy.of(site).approve_changes:
        deploy(site, bundle, adapter, cause)
        return
    drop_proposal(site, bundle.film, keep_retrained=cause != Cause.RETRAINED)
    values = {"bundle": bundle, "adapter": adapter, "cause": cause}
    if (
        not Proposal.objects.get_or_create(site=site, film=bundle.film, defaults=values)[1]
        and adapter
    ):
        adapter.delete()


def deploy(
    site: Site,
    bundle: BundleVersion,
    adapter: SiteAdapter | None,
    cause: str,
    actor: User | None = None,
) -> Deployment:
    """Put a bundle and an adapter in use. The caller holds the network policy's lock."""
    before = _names(*deployments.serving(site.pk, bundle.film))
    change = Deployment.objects.create(
        site=site, bundle=bundle, adapter=adapter, cause=cause, actor=actor
    )
    drop_proposal(site, bundle.film, keep_retrained=cause in (Cause.ADAPTED, Cause.WITHDRAWN))
    after = _names(bundle, adapter)
    audit.record(f"model.{cause}", change, site=site, actor=actor, before=before, after=after)
    return change


def drop_proposal(site: Site, film: str, *, keep_retrained: bool = False) -> None:
    proposals = Proposal.objects.filter(site=site, film=film)
    for proposal in proposals.exclude(cause=Cause.RETRAINED) if keep_retrained else proposals:
        proposal.delete()
        if proposal.adapter_id and proposal.cause != Cause.RETRAINED:  # A run keeps its own.
            SiteAdapter.objects.filter(pk=proposal.adapter_id, deployments=None).delete()


@transaction.atomic
def answer(site: Site, proposal_id: int, user: User, *, approve: bool) -> None:
    require_admin(user, site)
    NetworkPolicy.locked()
    proposal = Proposal.objects.filter(site=site, pk=proposal_id).first()
    if proposal is None:
        raise Conflict("outdated", _("The model has learnt more since. Look at the new figures."))
    if approve:
        require_whole(proposal.bundle)
        deploy(site, proposal.bundle, proposal.adapter, proposal.cause, user)
    else:
        audit.record("model.declined", proposal, site=site, actor=user)
    drop_proposal(site, proposal.film)


def previous(site: Site, film: str) -> Deployment | None:
    """Find the latest earlier change that can be gone back to. None means the original model."""
    now = deployments.serving(site.pk, film)
    earlier = (
        history(site, film).filter(is_undone=False).exclude(bundle=now.bundle, adapter=now.adapter)
    )
    line = Restorable(site, film)
    return next((each for each in earlier[:100] if line.allows(each)), None)


@transaction.atomic
def roll_back(site: Site, film: str, user: User, seen: int | None, to: Deployment | None) -> None:
    """Go back to an earlier change, or with None to the original model.

    `seen` is the latest change that the admin saw, so that a second click does not go further.
    From now on the site approves each change, or the next signature would undo this one.
    """
    require_admin(user, site)
    NetworkPolicy.locked()
    last = deployments.latest(site.pk, film)
    if last is None or last.pk != seen:
        raise Conflict("outdated", _("The model has just changed. Look again."))
    if to and not Restorable(site, film).allows(to):
        raise Conflict("not_restorable", _("That earlier model can no longer be used."))
    bundle = (
        to.bundle if to else deployments.pinned_bundle(site.pk, film) or bundles.configured(film)
    )
    require_whole(bundle)
    history(site, film).filter(bundle=last.bundle, adapter=last.adapter).update(is_undone=True)
    deploy(site, bundle, to.adapter if to else None, Cause.ROLLED_BACK, user)
    SitePolicy.objects.update_or_create(site=site, defaults={"approve_changes": True})


class Restorable:
    """Tells which of a site's earlier changes can be put in use again."""

    def __init__(self, site: Site, film: str) -> None:
        self.pinned, self.base = deployments.pinned_bundle(site.pk, film), bundles.configured(film)
        self._learnt: dict[int, bool] = {}

    def allows(self, change: Deployment) -> bool:
        bundle = change.bundle
        if change.adapter and change.adapter.parameters is None:
            return False
        if self.pinned:
            return bundle == self.pinned
        if not bundle.parent_id:
            return bundle == self.base or bool(change.adapter and bundles.is_available(bundle))
        if bundle.pk not in self._learnt:
            in_line = bundle.promoted_at and bundles.descends_from(bundle, self.base)
            self._learnt[bundle.pk] = bool(in_line)
        return self._learnt[bundle.pk]


def require_whole(bundle: BundleVersion) -> None:
    """Refuse a bundle that cannot be opened, under which every upload would fail."""
    try:
        bundles.open_version(bundle)
    except BundleError as error:
        raise Conflict("bundle", _("That model’s files are damaged or gone.")) from error


def _names(bundle: BundleVersion, adapter: SiteAdapter | None) -> dict[str, str | None]:
    return {"bundle": bundle.name, "adapter": adapter.name if adapter else None}
