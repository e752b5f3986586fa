from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from labsite import __version__
from labsite.access import SiteRequest, network_admin_view, site_view
from labsite.models import Role, Site
from worker.monitoring import metrics, queues, server


@network_admin_view
@require_safe
def network_status(request: HttpRequest) -> HttpResponse:
    context = {
        "queues": queues.queues(),
        "workers": queues.workers(),
        "server": server.inspect(),
        "version": __version__,
    }
    return render(request, "monitoring/network.html", context)


@site_view(Role.ADMIN, or_network_admin=True)
@require_safe
def site_status(request: SiteRequest, site: Site) -> HttpResponse:
    context: dict[str, object] = {
        "site": site,
        "queues": queues.queues(site),
        "workers": queues.workers(),
    }
    if not site.is_demo:  # Anyone can be the admin of a demo site.
        context["server"] = server.inspect()
    return render(request, "monitoring/site.html", context)


@login_not_required
@require_safe
def scrape(request: HttpRequest) -> HttpResponse:
    """Serve the metrics. They have their own token, which opens no site."""
    if not settings.SMEARLAB_METRICS_TOKEN:
        raise Http404
    given = request.headers.get("Authorization", "")
    if not constant_time_compare(given, f"Bearer {settings.SMEARLAB_METRICS_TOKEN}"):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(
        generate_latest(metrics.StatusCollector()), content_type=CONTENT_TYPE_LATEST
    )
