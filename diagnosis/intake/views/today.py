"""A site's home page."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from diagnosis.intake import today
from diagnosis.models import Slide
from diagnosis.results import wording
from labsite.access import SiteRequest, site_view
from labsite.models import Site


@site_view()
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    work = today.work(site, request.user)
    urgent = [(result, wording.brief(result.finding)) for result in work.urgent_results]
    is_new_site = not Slide.objects.filter(site=site).exists()
    context = {"site": site, "work": work, "urgent": urgent, "is_new_site": is_new_site}
    return render(request, "intake/today.html", context)
