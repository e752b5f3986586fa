"""Who may see the pages that are about all sites' models."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http.response import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from diagnosis.analysis import bundles
from diagnosis.films import FILMS
from diagnosis.models.bundles import THIN_FILM
from diagnosis.vision.bundle import BundleError
from labsite.access import SiteRequest, View, is_network_admin, site_view
from labsite.models import Role, Site


def learning_view(role: Role = Role.ADMIN, *, in_demo: bool = False) -> Callable[[View], View]:
    """Guard as `site_view` does, but admit the network admin, since no patient is shown.

    Anyone can have a demo site, so it gets only the pages that say nothing of the real ones.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: SiteRequest, site: Site, **kwargs: Any) -> HttpResponseBase:
            if site.is_demo and not in_demo:
                return render(request, "continual/demo.html")
            try:
                bundles.configured()
            except BundleError:
                return render(request, "continual/no_bundle.html", status=503)
            return view(request, site, **kwargs)

        return site_view(role, or_network_admin=True)(guarded)

    return decorate


def film_of(request: SiteRequest) -> str:
    """Give the film that the address asks about, and otherwise the thin one."""
    film = request.GET.get("film", "")
    return film if film in bundles.films() else THIN_FILM


def film_context(request: SiteRequest, site: Site) -> dict[str, Any]:
    """Give the film, the query that keeps it in links, and the films to choose from."""
    film = film_of(request)
    films = [(name, _(FILMS[name].title)) for name in bundles.films()]
    query = "" if film == THIN_FILM else f"?film={film}"
    return {"site": site, "film": film, "of_film": query, "films": films}


def back_to(url_name: str, request: SiteRequest, site: Site) -> HttpResponse:
    query = {} if film_of(request) == THIN_FILM else {"film": film_of(request)}
    return redirect(reverse(url_name, args=[site.code], query=query))


def is_admin(request: SiteRequest) -> bool:
    return request.role == Role.ADMIN or is_network_admin(request.user)
