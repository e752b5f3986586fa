"""Which bundle and adapter analyse a site's photos: those of its latest `Deployment`.

Every change is a new row, written by `record`. Workers read it for each photo, so nothing restarts.
"""

from django.db import transaction
from django.db.models import QuerySet

from diagnosis.analysis import bundles
from diagnosis.models import BlindStudy
from diagnosis.models.bundles import (
    THIN_FILM,
    BundleVersion,
    Deployment,
    MeasuredSensitivity,
    Serving,
)
from labsite import audit
from labsite.models import Site, User

Cause = Deployment.Cause


def serving(site_id: int, film: str = THIN_FILM) -> Serving:
    return live(site_id, film).serving


def live(site_id: int, film: str = THIN_FILM) -> Deployment:
    """Give the row in force. A new site, an upgrade or a new SMEARLAB_BUNDLE writes one first."""
    base, last = bundles.configured(film), history(site_id, film).first()
    if last and _may_stay(last, base):
        return last
    with transaction.atomic():
        site = _locked(site_id)
        if (last := history(site_id, film).first()) is None:
            return Deployment.objects.create(site=site, bundle=base, cause=Cause.STARTED)
        if _may_stay(last, base):
            return last
        return record(site, under_setting(site_id, base), Cause.NEW_BUNDLE, is_pinned=False)


def history(site_id: int, film: str) -> QuerySet[Deployment]:
    """Select a site's changes, the newest first."""
    found = Deployment.objects.filter(site=site_id, bundle__film=film).order_by("-pk")
    return found.select_related("bundle", "adapter").defer("bundle__card", "adapter__patients")


@transaction.atomic
def record(
    site: Site,
    model: Serving,
    cause: str,
    actor: User | None = None,
    *,
    is_pinned: bool | None = None,
) -> Deployment:
    """Put a model in use. Unless `is_pinned` says otherwise, a pin lasts while its bundle does."""
    _locked(site.pk)
    last = history(site.pk, model.bundle.film).first()
    if is_pinned is None:
        is_pinned = bool(last and last.is_pinned and last.bundle == model.bundle)
    change = Deployment.objects.create(
        site=site, is_pinned=is_pinned, cause=cause, actor=actor, **model._asdict()
    )
    before, after = (_names(each) for each in (last, change))
    audit.record(f"model.{cause}", change, site=site, actor=actor, before=before, after=after)
    return change


def under_setting(site_id: int, base: BundleVersion) -> Serving:
    """Give what the site last used while `base` was configured, or else `base` itself.

    So a SMEARLAB_BUNDLE that was set or unset by mistake costs no learning.
    """
    changes = history(site_id, base.film)
    used = BundleVersion.objects.filter(pk__in=changes.values("bundle")).defer("card")
    last = changes.filter(bundle__in=[b for b in used if bundles.descends_from(b, base)]).first()
    if last is None or (last.adapter and last.adapter.parameters is None):
        return Serving(base)
    return last.serving if _is_usable(last, base) else Serving(base)


def sensitivity(site_id: int, bundle: BundleVersion) -> float | None:
    """Give the site's measured figure for the bundle, or else the bundle's at an unseen lab."""
    measured = MeasuredSensitivity.objects.filter(site=site_id, bundle=bundle).first()
    return measured.value if measured else bundle.unseen_sensitivity


def _may_stay(last: Deployment, base: BundleVersion) -> bool:
    if last.is_pinned:
        return not bundles.is_lost_starter(last.bundle)
    if _is_usable(last, base):
        return True
    return bool(BlindStudy.running(last.site_id)) and bundles.is_available(last.bundle)


def _is_usable(change: Deployment, base: BundleVersion) -> bool:
    """A model with an adapter stays until learning has fitted one for the next bundle too."""
    bundle = change.bundle
    if bundle == base:
        return True
    has_learnt = change.adapter_id or (bundle.parent_id and bundles.descends_from(bundle, base))
    return bool(has_learnt) and bundles.is_available(bundle)


def _locked(site_id: int) -> Site:
    return Site.objects.select_for_update(no_key=True).get(pk=site_id)


def _names(change: Deployment | None) -> dict[str, str | None]:
    if change is None:
        return {}
    return {
        "bundle": change.bundle.name,
        "adapter": change.adapter.name if change.adapter else None,
    }
