"""What the page frame shows around every page: navigation, site switcher and banners."""

from dataclasses import dataclass, replace
from typing import Any

from django.db import models
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from labsite import access, clock
from labsite.models import Heartbeat, Role, Site


class Group(models.IntegerChoices):
    """The top row of a site's navigation. The row below lists the tabs of the open group."""

    TODAY = 1, _("Today")
    RECORDS = 2, _("Records")
    QUALITY = 3, _("Quality")
    REPORTS = 4, _("Reports")
    ADMIN = 5, _("Admin")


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
    group: Group = Group.TODAY


_tabs: dict[str, Tab] = {}
_fragments: dict[str, dict[str, int]] = {}


def add_tab(tab: Tab) -> None:
    """Call from `AppConfig.ready`. A person's first tab in the first group is their front page."""
    _tabs[tab.url_name] = tab


def add_admin_tab(tab: Tab) -> None:
    """Add a tab to the Admin group, for a page that extends labsite/site_admin.html."""
    add_tab(replace(tab, group=Group.ADMIN))


def add_fragment(place: str, template_name: str, order: int = 50) -> None:
    """Show a template wherever a page says `{% fragments "place" %}`. Call from `ready`."""
    _fragments.setdefault(place, {})[template_name] = order


def fragments_at(place: str) -> list[str]:
    orders = _fragments.get(place, {})
    return sorted(orders, key=orders.__getitem__)


def front_page(site: Site, role: Role = Role.MICROSCOPIST) -> str:
    first = next((tab for tab in _in_order() if role in tab.role.and_above()), None)
    return reverse(first.url_name, args=[site.code]) if first else reverse("account")


def front_pages(user: access.Visitor) -> list[dict[str, Any]]:
    """Each of the person's sites, whatever their role there, with the URL where they start."""
    memberships = access.memberships(user, Role.CLINICIAN).select_related("site")
    return [
        {"site": each.site, "url": front_page(each.site, Role(each.role))}
        for each in memberships.order_by("site__is_demo", "site__name", "site_id")
    ]


def page_frame(request: HttpRequest) -> dict[str, Any]:
    # Lazy, so that a fragment with no frame pays for none of its queries.
    return {"frame": SimpleLazyObject(lambda: _frame(request))}


def _frame(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if user is None or not user.is_authenticated:
        return {}
    site, role = getattr(request, "site", None), getattr(request, "role", None)
    links = _links(request, site, role) if site else []
    groups = _groups(links)
    return {
        "site": site,
        "role": role,
        "sites": front_pages(user),
        "groups": groups,
        "tabs": next((group["tabs"] for group in groups if group["current"]), []),
        "clock_doubt": clock.doubt() if role in Role.MICROSCOPIST.and_above() else None,
        "no_worker": not Heartbeat.is_alive(),
    }


def _links(request: HttpRequest, site: Site, role: Role | None) -> list[dict[str, Any]]:
    tabs = [
        tab
        for tab in _in_order()
        if role in tab.role.and_above()
        or (tab.or_network_admin and access.is_network_admin(request.user))
    ]
    urls = {tab: reverse(tab.url_name, args=[site.code]) for tab in tabs}
    page = request.resolver_match.url_name if request.resolver_match else None
    above = [tab for tab in tabs if page in tab.also or request.path.startswith(urls[tab])]
    current = max(above, key=lambda tab: (page in tab.also, len(urls[tab])), default=None)
    return [
        {"label": tab.label, "url": urls[tab], "current": tab is current, "group": tab.group}
        for tab in tabs
    ]


def _in_order() -> list[Tab]:
    return sorted(_tabs.values(), key=lambda tab: (tab.group, tab.order))


def _groups(links: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each group that has a tab for this person. It leads to its first tab."""
    members = {group: [link for link in links if link["group"] == group] for group in Group}
    return [
        {
            "label": group.label,
            "url": tabs[0]["url"],
            "current": any(tab["current"] for tab in tabs),
            "tabs": tabs,
        }
        for group, tabs in members.items()
        if tabs
    ]


class FormRenderer(TemplatesSetting):
    """Makes `{{ form }}` and `{{ form.name.as_field_group }}` use the house style."""

    form_template_name = "labsite/forms/form.html"
    field_template_name = "labsite/forms/field.html"
