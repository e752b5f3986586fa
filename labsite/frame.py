"""What the page frame shows around every page: navigation, site switcher and banners."""

from dataclasses import dataclass
from typing import Any

from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import SimpleLazyObject
from django_stubs_ext import StrOrPromise

from labsite import access
from labsite.models import Heartbeat, Role, Site


@dataclass(frozen=True)
class Tab:
    """A link in a site's navigation. Its URL takes the site's `code`."""

    label: StrOrPromise
    url_name: str
    order: int
    role: Role = Role.MICROSCOPIST
    or_network_admin: bool = False
    # The names of pages that belong to this tab although their paths are not under its own.
    also: tuple[str, ...] = ()


_tabs: dict[str, Tab] = {}
_admin_tabs: dict[str, Tab] = {}
_fragments: dict[str, dict[str, int]] = {}


def add_tab(tab: Tab) -> None:
    """Call from `AppConfig.ready`. The tab with the lowest order is a site's front page."""
    _tabs[tab.url_name] = tab


def add_admin_tab(tab: Tab) -> None:
    """The same, for a page that extends labsite/site_admin.html."""
    _admin_tabs[tab.url_name] = tab


def add_fragment(place: str, template_name: str, order: int = 50) -> None:
    """Show a template wherever a page says `{% fragments "place" %}`. Call from `ready`."""
    _fragments.setdefault(place, {})[template_name] = order


def fragments_at(place: str) -> list[str]:
    orders = _fragments.get(place, {})
    return sorted(orders, key=orders.__getitem__)


def front_page(site: Site) -> str:
    first = min(_tabs.values(), key=lambda tab: tab.order)
    return reverse(first.url_name, args=[site.code])


def page_frame(request: HttpRequest) -> dict[str, Any]:
    # Lazy, so that a fragment with no frame pays for none of its queries.
    return {"frame": SimpleLazyObject(lambda: _frame(request))}


def _frame(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if user is None or not user.is_authenticated:
        return {}
    sites = list(access.sites_for(user))
    site, role = getattr(request, "site", None), getattr(request, "role", None)
    return {
        "site": site,
        "role": role,
        "sites": [{"site": each, "url": front_page(each)} for each in sites],
        "tabs": _links(_tabs, request, site, role) if site else [],
        "admin_tabs": _links(_admin_tabs, request, site, role) if site else [],
        "no_worker": not Heartbeat.is_alive(),
    }


def _links(
    registered: dict[str, Tab], request: HttpRequest, site: Site, role: Role | None
) -> list[dict[str, Any]]:
    tabs = [
        tab
        for tab in sorted(registered.values(), key=lambda tab: tab.order)
        if role in tab.role.and_above()
        or (tab.or_network_admin and access.is_network_admin(request.user))
    ]
    urls = {tab: reverse(tab.url_name, args=[site.code]) for tab in tabs}
    page = request.resolver_match.url_name if request.resolver_match else None
    above = [tab for tab in tabs if page in tab.also or request.path.startswith(urls[tab])]
    current = max(above, key=lambda tab: (page in tab.also, len(urls[tab])), default=None)
    return [{"label": tab.label, "url": urls[tab], "current": tab is current} for tab in tabs]


class FormRenderer(TemplatesSetting):
    """Makes `{{ form }}` and `{{ form.name.as_field_group }}` use the house style."""

    form_template_name = "labsite/forms/form.html"
    field_template_name = "labsite/forms/field.html"
