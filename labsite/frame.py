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


_tabs: dict[str, Tab] = {}


def add_tab(tab: Tab) -> None:
    """Call from `AppConfig.ready`. The tab with the lowest order is a site's front page."""
    _tabs[tab.url_name] = tab


def tabs_for(role: Role | None, *, network_admin: bool) -> list[Tab]:
    return [
        tab
        for tab in sorted(_tabs.values(), key=lambda tab: tab.order)
        if role in tab.role.and_above() or (tab.or_network_admin and network_admin)
    ]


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
    tabs = tabs_for(role, network_admin=access.is_network_admin(user)) if site else []
    links = [(tab.label, reverse(tab.url_name, args=[site.code])) for tab in tabs if site]
    current = max((url for _, url in links if request.path.startswith(url)), key=len, default=None)
    return {
        "site": site,
        "role": role,
        "sites": [{"site": each, "url": front_page(each)} for each in sites],
        "tabs": [{"label": label, "url": url, "current": url == current} for label, url in links],
        "no_worker": not Heartbeat.is_alive(),
    }


class FormRenderer(TemplatesSetting):
    """Makes `{{ form }}` and `{{ form.name.as_field_group }}` use the house style."""

    form_template_name = "labsite/forms/form.html"
    field_template_name = "labsite/forms/field.html"
