"""Which bundle and adapter analyse a site's photos. Workers look it up for each photo."""

from typing import NamedTuple

from django.db import transaction

from diagnosis.analysis import bundles
from diagnosis.models.bundles import (
    THIN_FILM,
    BundlePin,
    BundleVersion,
    Deployment,
    MeasuredSensitivity,
    SiteAdapter,
)
from labsite import audit


class Serving(NamedTuple):
    bundle: BundleVersion
    adapter: SiteAdapter | None = None


def serving(site_id: int, film: str = THIN_FILM) -> Serving:
    """Give what is in use. A site with an adapter keeps its bundle until the next has one too."""
    last, pinned = latest(site_id, film), pinned_bundle(site_id, film)
    bundle = pinned or _unpinned(last, film)
    if last is None or last.adapter is None or last.adapter.parameters is None:
        return Serving(bundle)
    if last.bundle == bundle or (not pinned and bundles.is_available(last.bundle)):
        return Serving(last.bundle, last.adapter)
    return Serving(bundle)


def wanted_bundle(site_id: int, film: str = THIN_FILM) -> BundleVersion:
    """Give the site's pinned bundle, or the learnt one that it moved to, or the configured one."""
    return pinned_bundle(site_id, film) or _unpinned(latest(site_id, film), film)


def latest(site_id: int, film: str = THIN_FILM) -> Deployment | None:
    found = Deployment.objects.filter(site=site_id, bundle__film=film).select_related(
        "bundle", "adapter"
    )
    return found.defer("bundle__card", "adapter__patients").order_by("pk").last()


def pinned_bundle(site_id: int, film: str = THIN_FILM) -> BundleVersion | None:
    pinned = BundleVersion.objects.filter(pins__site=site_id, film=film).defer("card").first()
    return None if pinned is None or bundles.is_lost_starter(pinned) else pinned


def sensitivity(site_id: int, bundle: BundleVersion) -> float | None:
    """Give the site's measured figure for the bundle, or else the bundle's at an unseen lab."""
    measured = MeasuredSensitivity.objects.filter(site=site_id, bundle=bundle).first()
    return measured.value if measured else bundle.unseen_sensitivity


def release_lost_pins() -> None:
    """Delete the pins on starters that an upgrade took away, and say so in the audit trail."""
    for pin in BundlePin.objects.filter(bundle__reference="").select_related("bundle", "site"):
        if bundles.is_lost_starter(pin.bundle):
            _release(pin)


@transaction.atomic
def _release(pin: BundlePin) -> None:
    if BundlePin.objects.filter(pk=pin.pk).delete()[0]:
        audit.record(
            "bundle.pin_lost",
            pin.bundle,
            site=pin.site,
            actor=None,
            before={"bundle": pin.bundle.name},
            after={"bundle": wanted_bundle(pin.site_id, pin.film).name},
        )


def _unpinned(last: Deployment | None, film: str) -> BundleVersion:
    base = bundles.configured(film)
    if last and last.bundle.promoted_at and bundles.descends_from(last.bundle, base):
        return last.bundle
    return base
