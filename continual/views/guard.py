"""Who may see the pages that are about all sites' models."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http.response import HttpResponseBase
from django.shortcuts import render

from diagnosis.analysis import bundles
from diagnosis.vision.bundle import BundleError
from labsite.access import SiteRequest, View, is_network_admin, site_view
from labsite.models import Role, Site


def learning_view(role: Role = Role.ADMIN) -> Callable[[View], View]:
    """As `site_view`, for a page that shows no patient, and so is open to the network admin.

    Anyone can have a demo site, so it is shown nothing of the real ones.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: SiteRequest, site: Site, **kwargs: Any) -> HttpResponseBase:
            if site.is_demo:
                return render(request, "continual/demo.html")
            try:
                bundles.newest()
            except BundleError:
                return render(request, "continual/no_bundle.html", status=503)
            return view(request, site, **kwargs)

        return site_view(role, or_network_admin=True)(guarded)

    return decorate


def is_admin(request: SiteRequest) -> bool:
    return request.role == Role.ADMIN or is_network_admin(request.user)
