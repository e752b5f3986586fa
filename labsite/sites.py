"""Creating a site and changing its settings."""

from typing import Any

from django.db import transaction

from labsite import audit, signals
from labsite.models import Site, User


@transaction.atomic
def create(site: Site, *, actor: User | None) -> Site:
    site.full_clean()
    site.save()
    audit.record("site.created", site, site=site, actor=actor, after={"code": site.code})
    return site


@transaction.atomic
def change(site: Site, values: dict[str, Any], *, actor: User) -> None:
    stored = Site.objects.select_for_update(no_key=True).get(pk=site.pk)
    after = {name: value for name, value in values.items() if getattr(stored, name) != value}
    if after:
        before = {name: getattr(stored, name) for name in after}
        Site.objects.filter(pk=site.pk).update(**after)
        audit.record("site.changed", site, site=site, actor=actor, before=before, after=after)
        signals.site_changed.send(Site, site=site, changed=set(after))
