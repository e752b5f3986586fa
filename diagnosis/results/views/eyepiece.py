"""The page for reading a slide at the microscope. Its script works through the reviews API."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from diagnosis.films import FILMS, POSITIVE
from diagnosis.models import Reading, Slide, Species, Stage
from diagnosis.responses import refusal_as_message
from diagnosis.results import signing, wording
from diagnosis.review import queue, readings
from diagnosis.review.actions import MAX_MANUAL_COUNT, MAX_THICK_FIELDS
from diagnosis.review.totals import Totals
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

Kind = Reading.Kind
LEFT_OUT = gettext_lazy(
    "This reading was closed without your last changes. This device keeps them: "
    "amend or reopen the slide to bring them in."
)


@site_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    visible = Reading.objects.visible_to(request.user).select_related("slide__site")
    reading = get_object_or_404(
        visible.exclude(kind__in=[Kind.FIELD_CHECK, Kind.IMPORT]), site=site, pk=pk
    )
    slide = reading.slide
    context = {
        "site": site,
        "reading": reading,
        # A cross-checker needs the code to fetch the glass.
        "slide_code": "" if reading.kind == Kind.PRACTICE else slide.code,
        "patient": None if reading.kind in Reading.ANONYMOUS else slide.patient,
    }
    if reading.finished_at:
        context |= {"storage_key": _storage_key(request, reading), "left_out": LEFT_OUT}
        return render(request, "results/eyepiece/closed.html", context | _signed(request, reading))
    context |= {
        "may_sign": readings.may_confirm(reading, request.user),
        "is_amendment": reading.kind == Kind.FIRST and slide.awaits_amendment,
        "has_photos": bool(slide.fields_total if reading.field_ids is None else reading.field_ids),
        "species": Species,
        "stages": Stage,
        "pads": _pads(),
        "setup": _setup(request, reading),
    }
    return render(request, "results/eyepiece/page.html", context)


@site_view()
@require_POST
def next_slide(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    """Say what became of the reading that was just signed, and open the next slide."""
    reading = get_object_or_404(Reading, site=site, pk=pk)
    if reading.finished_by == request.user and reading.is_diagnostic:
        _announce(request, reading.slide)
    if following := queue.take_next(site, request.user):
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
    finding, slide = signing.finding_of(reading), reading.slide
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


def _storage_key(request: SiteRequest, reading: Reading) -> str:
    """Where the browser keeps unsaved answers. They follow a slide into its amendment."""
    subject = f"slide-{reading.slide_id}" if reading.is_diagnostic else f"reading-{reading.pk}"
    return f"eyepiece:{request.user.pk}:{subject}:{reading.kind}"


def _setup(request: SiteRequest, reading: Reading) -> dict[str, Any]:
    conditions = Totals(reading, []).conditions
    urls = {
        name: reverse(f"api-review-{name}", args=[reading.pk])
        for name in ("detail", "act", "lease", "sign", "preliminary")
    }
    if reading.kind == Kind.FIRST:
        urls["slide"] = reverse("api-slide-detail", args=[reading.slide_id])
    return {
        "storageKey": _storage_key(request, reading),
        "urls": urls | {"done": reverse("bench-done", args=[request.site.code, reading.pk])},
        "rules": {name: film.stopping_rule(conditions) for name, film in FILMS.items()},
        "limits": {"fields": MAX_THICK_FIELDS, "cells": MAX_MANUAL_COUNT},
        "text": {
            "saved": _("Saved"),
            "saving": _("Saving…"),
            "offline": _("No connection. Go on counting: this device keeps the count."),
            "notKept": _(
                "No connection, and this browser cannot keep the count. Stay on this page."
            ),
            "signedOut": _("You are signed out. Sign in again in another tab: the count is kept."),
            "closed": _("This reading was signed or replaced. Open the slide again to go on."),
            "leftOut": LEFT_OUT,
            "notSent": _("No connection. Nothing is lost: try again when it is back."),
            "density": _("%(density)s per µL"),
            "fields": _("%(n)s of %(target)s fields"),
            "white_cells": _("%(n)s of %(target)s white cells"),
            "red_cells": _("%(n)s of %(target)s red cells"),
            "enough": _("Enough: you can stop counting."),
            "useThin": _("Too many: count in the thin film."),
            "tooFewCells": _("There cannot be fewer red cells than infected ones."),
            "changed": _("The slide has just changed. Look again, then sign."),
            "sayWho": _("Say who was told of the preliminary result."),
            "nothing": _("Nothing"),
        },
    }
