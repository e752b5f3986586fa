"""The list of results, printing many at once, and recording that they reached the ward."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from diagnosis.models import Result
from diagnosis.responses import refusal_as_message
from diagnosis.results import delivery, reclassified, wording
from diagnosis.results.forms import ResultFilter
from diagnosis.results.pdf import render as pdf
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site
from labsite.paging import IdsFirst

PAGE_SIZE = 100


@site_view(Role.CLINICIAN)
@require_safe
def index(request: SiteRequest, site: Site) -> HttpResponse:
    is_staff = request.role in Role.MICROSCOPIST.and_above()
    form = ResultFilter(request.GET)
    if not is_staff:
        show: Any = form.fields["show"]
        show.choices = show.choices[:-1]  # Only assigning reaches the widget.
    results = form.apply(Result.objects.released_to(request.user), site)
    listed = Result.objects.filter(subject__isnull=False)
    listed = listed.select_related("subject", "delivery", "slide")
    page = IdsFirst(results, listed, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "site": site,
        "form": form,
        "page": page,
        "rows": [wording.summary(result) for result in page],
        "is_staff": is_staff,
        "has_undelivered": any(
            hasattr(each, "delivery") and not each.delivery.delivered_at for each in page
        ),
    }
    return render(request, "results/index.html", context)


@site_view()
@require_safe
def print_many(request: SiteRequest, site: Site, layout: str) -> HttpResponse:
    results = ResultFilter(request.GET).apply(Result.objects.visible_to(request.user), site)
    with refusal_as_message(request):
        return pdf.batch_response(results, layout)
    return redirect("results", site.code)


@site_view()
@require_POST
def record_call(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    result = get_object_or_404(Result.objects.visible_to(request.user), site=site, pk=pk)
    with refusal_as_message(request):
        delivery.record_call(result, request.user, request.POST.get("told", ""))
        messages.success(request, _("Recorded who was told."))
    return _go_back(request)


@site_view()
@require_POST
def mark_delivered(request: SiteRequest, site: Site) -> HttpResponse:
    ids = [
        int(each) for each in request.POST.getlist("result") if each.isdecimal() and len(each) < 19
    ]
    n = delivery.mark_delivered(site, request.user, ids)
    text = ngettext(
        "%(n)d result is marked as delivered.", "%(n)d results are marked as delivered.", n
    )
    messages.info(request, text % {"n": n})
    return _go_back(request)


@site_view(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def reclassified_list(request: SiteRequest, site: Site) -> HttpResponse:
    if request.method == "POST":
        reclassified.mark_seen(site, request.user)
        return redirect("results-reclassified", site.code)
    results = reclassified.results(site).visible_to(request.user).select_related("subject", "slide")
    page = Paginator(results.order_by("-signed_at"), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "site": site,
        "page": page,
        "rows": [wording.summary(result) for result in page],
        "months": reclassified.months(site),
        "needs_attention": reclassified.needs_attention(site),
    }
    return render(request, "results/reclassified.html", context)


def _go_back(request: SiteRequest) -> HttpResponse:
    url = request.POST.get("next", "")
    is_own = url.startswith("/") and url_has_allowed_host_and_scheme(url, None)
    return redirect(url if is_own else reverse("results", args=[request.site.code]))
