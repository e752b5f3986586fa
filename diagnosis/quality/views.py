from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.analysis import crops
from diagnosis.films import Opinion
from diagnosis.models import Field, Reading, Result
from diagnosis.quality import competence, cross_checks, practice, rereading, stain_log
from diagnosis.quality.models import CrossCheck
from diagnosis.results import wording
from diagnosis.vision import images
from labsite import formats
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site
from labsite.paging import IdsFirst

PAGE_SIZE = 25
STAIN_PAGE_SIZE = 62
CELLS_SHOWN = 12


@site_view()
@require_safe
def front(request: SiteRequest, site: Site) -> HttpResponse:
    return redirect("practice" if request.role == Role.MICROSCOPIST else "cross-checks", site.code)


@site_view(Role.REVIEWER)
@require_safe
def cross_check_list(request: SiteRequest, site: Site) -> HttpResponse:
    finished = cross_checks.finished(site, request.user)
    listed = CrossCheck.objects.select_related("slide", "result__signer", "reading__reader")
    context = {
        "site": site,
        "share": formats.share(site.cross_check_share, 0),
        "open_reading": cross_checks.in_progress(site, request.user),
        "waiting": cross_checks.waiting(site).count(),
        "available": cross_checks.available(site, request.user).aggregate(
            glass=Count("sample"), photos=Count("pk", filter=Q(sample=None))
        ),
        "disputed": finished.filter(state=CrossCheck.State.DISPUTED).count(),
        "page": IdsFirst(finished, listed, PAGE_SIZE).get_page(request.GET.get("page")),
    }
    return render(request, "quality/cross_checks.html", context)


@site_view(Role.REVIEWER)
@require_POST
def start_cross_check(request: SiteRequest, site: Site) -> HttpResponse:
    if reading := cross_checks.start_next(site, request.user, glass="glass" in request.POST):
        return redirect("bench" if reading.field_ids else "eyepiece", site.code, reading.pk)
    messages.info(request, _("No cross-check is waiting for you."))
    return redirect("cross-checks", site.code)


@site_view(Role.REVIEWER)
@require_POST
def give_back_cross_check(request: SiteRequest, site: Site) -> HttpResponse:
    cross_checks.give_back(site, request.user)
    return redirect("cross-checks", site.code)


@site_view(Role.REVIEWER)
@require_safe
def cross_check_done(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    reading = get_object_or_404(Reading, site=site, pk=pk, kind=Reading.Kind.CROSS_CHECK)
    check = cross_checks.finished(site, request.user).filter(reading=reading).first()
    if check is None:
        messages.info(request, _("This cross-check has no outcome to show you."))
        return redirect("cross-checks", site.code)
    context = {"site": site, "check": check, **_side_by_side(reading, check.result)}
    return render(request, "quality/cross_check.html", context)


@site_view()
@require_safe
def practice_home(request: SiteRequest, site: Site) -> HttpResponse:
    attempts = practice.attempts(site, request.user)
    context = {
        "site": site,
        "open_reading": practice.in_progress(site, request.user),
        "counted": competence.LATEST,
        "least": competence.LEAST_MARKS,
        "has_slides": practice.pool(site, request.user).exists(),
        "own": next(iter(competence.scores(site, request.user)), None),
        "everyone": competence.scores(site) if request.role == Role.ADMIN else [],
        "page": Paginator(attempts, PAGE_SIZE).get_page(request.GET.get("page")),
    }
    return render(request, "quality/practice.html", context)


@site_view()
@require_POST
def start_practice(request: SiteRequest, site: Site) -> HttpResponse:
    if reading := practice.start_next(site, request.user):
        return redirect("bench", site.code, reading.pk)
    return redirect("practice", site.code)


@site_view()
@require_POST
def abandon_practice(request: SiteRequest, site: Site) -> HttpResponse:
    practice.abandon(site, request.user)
    return redirect("practice", site.code)


@site_view()
@require_safe
def practice_score(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    kind = Reading.Kind.PRACTICE
    reading = get_object_or_404(Reading, site=site, pk=pk, kind=kind, reader=request.user)
    attempt = practice.attempts(site, request.user).filter(reading=reading).first()
    if attempt is None:
        messages.info(request, _("This practice slide has no score to show you."))
        return redirect("practice", site.code)
    context = {"site": site, "attempt": attempt, **_side_by_side(reading, attempt.result)}
    return render(request, "quality/score.html", context)


@site_view()
def stain_entries(request: SiteRequest, site: Site) -> HttpResponse:
    form = stain_log.StainCheckForm(site, request.POST if request.method == "POST" else None)
    if form.is_valid():
        stain_log.record(form, request.user)
        messages.success(request, _("The entry is in the log."))
        return redirect("stain-log", site.code)
    context = {
        "site": site,
        "form": form,
        "logged_today": not stain_log.is_due(site),
        "page": Paginator(stain_log.entries(site), STAIN_PAGE_SIZE).get_page(
            request.GET.get("page")
        ),
    }
    return render(request, "quality/stain_log.html", context, status=400 if form.errors else 200)


@site_view()
@require_safe
def cell(request: SiteRequest, site: Site, pk: int, **corners: int) -> HttpResponse:
    field = get_object_or_404(Field, site=site, pk=pk)
    x0, y0, x1, y1 = box = [corners[name] for name in ("x0", "y0", "x1", "y1")]
    if not (x0 < x1 <= field.width and y0 < y1 <= field.height):
        raise Http404
    return HttpResponse(images.encode(crops.cut(field, box)), content_type="image/jpeg")


def _side_by_side(reread: Reading, result: Result) -> dict[str, Any]:
    signed, again = map(_in_words, rereading.compared(result, reread))
    differences = rereading.differences(reread, result)._asdict()
    return {
        "signed": signed,
        "reread": again,
        **{
            name: {"cells": cells[:CELLS_SHOWN], "total": len(cells)}
            for name, cells in differences.items()
        },
    }


def _in_words(opinion: Opinion) -> dict[str, Any]:
    finding = opinion.finding
    return {
        "tone": wording.tone(finding),
        "urgent": finding.urgent,
        "headline": wording.headline(finding),
        "species": wording.species(opinion.species),
        "details": wording.details(finding),
    }
