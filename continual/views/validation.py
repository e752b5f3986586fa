"""The model against a reference: its tables and download, the blind study, and a list's import."""

from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from continual import studies, validation
from continual.views.guard import back_to, film_of, learning_view
from diagnosis.models import BlindStudy, ReferenceResult
from diagnosis.models.bundles import adapter_name
from diagnosis.patients.lists.spreadsheets import MAX_BYTES
from diagnosis.reporting.spreadsheet import Cell, csv_response
from diagnosis.reporting.validation import wording
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

CSV_HEADER = (
    *("slide", "received_at", "film", "bundle", "adapter", "blind", "reference_from"),
    *("reference", "reference_per_ul", "call", "per_ul", "suspects", "cells_seen", "counted"),
)
MOST_NAMED = 12


def context(request: SiteRequest, site: Site) -> dict[str, Any]:
    """What the Learning page shows of it."""
    tables: list[dict[str, Any]] = []
    for group in validation.groups(site, film_of(request), request.user):
        figures, counted = group.figures, group.counted
        wrong = [(row, pair) for row, pair in reversed(counted) if not pair.is_right and row.code]
        tables.append(
            {
                "group": group,
                "figures": figures,
                "rows": wording.rows(figures),
                "first": counted[0][0].received_at,
                "last": counted[-1][0].received_at,
                # The network admin sees no slide of a site that is not theirs.
                "wrong": wrong[:MOST_NAMED] if request.role else [],
            }
        )
    return {
        "blind_tables": [each for each in tables if each["group"].is_blind],
        "other_tables": [each for each in tables if not each["group"].is_blind],
        "other_slides": validation.OTHER_SLIDES,
        "study": BlindStudy.running(site.pk),
        "references": ReferenceResult.objects.filter(site=site).count(),
    }


@site_view(Role.REVIEWER)
@require_safe
def download(request: SiteRequest, site: Site) -> HttpResponse:
    film = film_of(request)
    rows = _csv_rows(validation.groups(site, film, request.user), film)
    return csv_response(f"model-{site.code}-{film}.csv", CSV_HEADER, rows)


@learning_view(in_demo=True)
@require_POST
def study(request: SiteRequest, site: Site) -> HttpResponse:
    with refusal_as_message(request):
        if "end" in request.POST:
            studies.end(site, request.user)
            messages.success(request, _("The blind study has ended."))
        else:
            studies.start(site, request.user)
            messages.success(request, _("The blind study has begun."))
    return back_to("learning", request, site)


@site_view(Role.ADMIN)
@require_POST
def import_references(request: SiteRequest, site: Site) -> HttpResponse:
    file = request.FILES.get("file")
    with refusal_as_message(request):
        data = file.read(MAX_BYTES + 1) if file else b""
        stored, unknown = validation.import_references(site, request.user, data)
        messages.success(request, _("Slides that now have a reference: %(n)d.") % {"n": stored})
        if unknown:
            codes = ", ".join(unknown[:MOST_NAMED]) + (", …" if len(unknown) > MOST_NAMED else "")
            text = _("Rows left out, because no slide has their code: %(n)d (%(codes)s).")
            messages.warning(request, text % {"n": len(unknown), "codes": codes})
    return back_to("learning", request, site)


@site_view(Role.ADMIN)
@require_POST
def remove_references(request: SiteRequest, site: Site) -> HttpResponse:
    code = None if "all" in request.POST else request.POST.get("slide", "")
    with refusal_as_message(request):
        removed = validation.remove_references(site, request.user, code)
        messages.success(request, _("References removed: %(n)d.") % {"n": removed})
    return back_to("learning", request, site)


def _csv_rows(groups: list[validation.Group], film: str) -> Iterator[list[Cell]]:
    for group in groups:
        counted = {row.slide for row, _pair in group.counted}
        for row, pair in group.slides:
            adapter = adapter_name(row.adapter) if row.adapter else None
            yield [
                *(row.code, row.received_at, film, group.bundle.name, adapter, group.is_blind),
                *(group.reference, pair.reference, pair.reference_per_ul, pair.call, pair.per_ul),
                *(row.suspects, row.cells, row.slide in counted),
            ]
