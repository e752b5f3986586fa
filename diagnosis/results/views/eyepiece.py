"""The page for reading a slide at the microscope. Its script works through the reviews API."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis.films import POSITIVE
from diagnosis.models import Reading, Slide
from diagnosis.responses import refusal_as_message
from diagnosis.results import signing, wording
from diagnosis.review import queue, readings
from diagnosis.review.views import client
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

Kind = Reading.Kind


@site_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    visible = Reading.objects.visible_to(request.user).select_related("slide__site")
    reading = get_object_or_404(
        visible.exclude(kind__in=[Kind.FIELD_CHECK, Kind.IMPORT]), site=site, pk=pk
    )
    slide = reading.slide
    context = pad_context(request, reading) | {
        # A cross-checker needs the code to fetch the glass.
        "slide_code": "" if reading.kind == Kind.PRACTICE else slide.code,
        "patient": None if reading.kind in Reading.ANONYMOUS else slide.patient,
    }
    if reading.finished_at:
        return render(request, "results/eyepiece/closed.html", context | _signed(request, reading))
    return render(request, "results/eyepiece/page.html", context)


def pad_context(request: SiteRequest, reading: Reading, is_scan: bool = False) -> dict[str, Any]:
    """The context of results/eyepiece/pad.html, which any page of a reading can include."""
    where = [request.site.code, reading.pk]
    urls = {"photos": reverse("bench", args=where) + "?photos"}
    if reading.is_diagnostic:
        urls["next"] = reverse("eyepiece-next", args=where) + ("?scan" if is_scan else "")
    context = client.context(request, reading, text=_text(), urls=urls)
    return context | {"has_photos": client.has_photos(reading), "pads": _pads()}


@site_view()
@require_POST
def next_slide(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Say what became of the reading that was just signed, and open the next slide."""
    reading = get_object_or_404(Reading, site=site, pk=pk)
    if reading.finished_by == request.user and reading.is_diagnostic:
        _announce(request, reading.slide)
    if following := queue.take_next(site, request.user):
        is_new = following.kind == Kind.FIRST and not following.slide.fields_total
        if is_new and "scan" in request.GET:
            return redirect(reverse("slide-scan", args=[site.code, following.slide_id]) + "?next")
        return redirect("bench", site.code, following.pk)
    return redirect("queue", site.code)


@site_view(Role.REVIEWER)
@require_POST
def send_preliminary(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Report a signed reading to the ward while it awaits another reader."""
    signed = Reading.objects.visible_to(request.user).filter(finding__isnull=False)
    reading = get_object_or_404(signed, site=site, pk=pk)
    seen = {"version": reading.version, "revision": reading.slide.revision}
    with refusal_as_message(request):
        told = request.POST.get("told", "")
        result = signing.send_preliminary(reading, request.user, told=told, **seen)
        return redirect("result", site.code, result.pk)
    return redirect("eyepiece", site.code, pk)


def _announce(request: SiteRequest, slide: Slide) -> None:
    values = {"slide": slide.code}
    if slide.state == Slide.State.SIGNED and (result := slide.result):
        text = _("Slide %(slide)s is signed: %(result)s.")
        text %= values | {"result": wording.headline(result.finding)}
        url = reverse("result", args=[slide.site.code, result.pk])
        link = format_html('{} <a href="{}">{}</a>', text, url, _("See the result"))
        messages.info(request, link)
    else:
        messages.info(request, _("Your reading of slide %(slide)s awaits another reader.") % values)


def _signed(request: SiteRequest, reading: Reading) -> dict[str, Any]:
    if reading.finding is None:
        return {}
    finding, slide = reading.opinion.finding, reading.slide
    awaits_reader = slide.state in Slide.QUEUED and reading.round == slide.round
    return {
        "offers_preliminary": awaits_reader
        and reading.is_diagnostic
        and finding.outcome == POSITIVE
        and readings.may_confirm(reading, request.user),
        "urgent": finding.urgent,
        "headline": wording.headline(finding),
        "tone": wording.tone(finding),
        "details": wording.details(finding),
        "species": wording.species(reading.species, reading.stages),
    }


def _pads() -> dict[str, list[dict[str, Any]]]:
    """Each film's four buttons, and the total that each one shows."""

    def button(step: str, label: str, key: str, total: str, total_label: str = "") -> Any:
        return {"step": step, "label": label, "key": key, "total": total, "input": total_label}

    gametocyte = button("gametocyte", _("Gametocyte"), "3", "gametocytes", _("Gametocytes"))
    return {
        "thick": [
            button("parasite", _("Parasite"), "1", "asexual", _("Asexual parasites")),
            button("cell", _("White cell"), "2", "white_cells", _("White cells")),
            gametocyte,
            button("field", _("Next field"), _("Space"), "fields", _("Fields examined")),
        ],
        "thin": [
            button("parasite", _("Infected red cell"), "1", "asexual", _("Infected red cells")),
            button("cell", _("Red cell"), "2", "red_cells", _("All red cells, infected or not")),
            gametocyte,
            button("field", _("Ten red cells"), _("Space"), "red_cells"),
        ],
    }


def _text() -> dict[str, str]:
    return {
        "unsaved": _("Not saved"),
        "offline": _("No connection. Go on counting: this device keeps the count."),
        "density": _("%(density)s per µL"),
        "enough": _("Enough: you can stop counting."),
        "secondSpecies": _("Enough. Now look for a second species."),
        "useThin": _("Too many: count in the thin film."),
        "stated": _("Thick film, reported without counts: %(outcome)s"),
        "tooFewCells": _("There cannot be fewer red cells than infected ones."),
        "back": _("Go on counting"),
    }
