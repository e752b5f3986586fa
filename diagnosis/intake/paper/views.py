"""The grid's page."""

import secrets
from datetime import date
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.exceptions import Refused
from diagnosis.forms import cells
from diagnosis.intake.paper import entry
from diagnosis.intake.paper.forms import MOST_ROWS, ROWS_AT_FIRST, RowForm, Rows
from diagnosis.intake.requests import NeedsConfirmation
from diagnosis.models import PatientIdentity
from diagnosis.responses import refusal_on_form
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site, User


@site_view()
def grid(request: SiteRequest, site: Site) -> HttpResponse:
    staff = User.objects.filter(
        memberships__site=site, memberships__role__in=Role.MICROSCOPIST.and_above()
    )
    readers = {person.pk: person for person in sorted(staff, key=str)}
    signs_films = request.role in Role.REVIEWER.and_above()
    shared = {"readers": readers, "today": timezone.localdate(), "signs_films": signs_films}
    data = request.POST.copy() if request.method == "POST" else None
    total = Rows(data, form_kwargs=shared).total_form_count()
    if data and "more" in data:
        total = min(total + ROWS_AT_FIRST, MOST_ROWS)
        data["form-TOTAL_FORMS"] = str(total)
    rows = Rows(data, form_kwargs=shared)
    key = request.POST.get("key") or secrets.token_hex(16)
    is_signing = data is not None and "more" not in data
    if is_signing and (entered := _enter_all(request, list(rows), readers, key)):
        return _done(request, entered)
    lists = {n: f.choices for n, f in rows.empty_form.fields.items() if hasattr(f, "choices")}
    context = {
        "site": site,
        "rows": rows,
        "cells": cells(rows, lists),
        "key": key,
        "is_refused": is_signing,
        "has_room": total < MOST_ROWS,
        "signs_films": signs_films,
    }
    return render(request, "intake/paper.html", context)


@transaction.atomic
def _enter_all(
    request: SiteRequest, forms: list[RowForm], readers: dict[int, User], key: str
) -> list[entry.Row]:
    """Enter every row or none. Each is tried, so that all that is wrong shows at once."""
    entered: list[entry.Row] = []
    site, user = request.site, request.user
    day: Any = None
    reader = None
    above: dict[int, str] = {}
    for number, form in enumerate(forms, 1):
        is_valid, given = form.is_valid(), form.cleaned_data
        day, reader = given.get("day") or day, readers.get(given.get("reader", 0)) or reader
        if not (is_valid and form.is_filled):
            continue
        with refusal_on_form(form):
            try:
                with transaction.atomic():
                    row = form.row(day, reader, above)
                    slide = entry.enter(site, user, row, f"{key}/{number}", given["confirmed"])
                entered.append(row)
                above[number] = slide.patient.code
            except NeedsConfirmation as question:
                form.question = question.code
                form.answer = question.answer(_("The row is right as it is"))
                raise Refused(question.code, _in_words(question, day, above)) from question
    if any(form.errors for form in forms):
        transaction.set_rollback(True)
        return []
    return entered


def _in_words(question: NeedsConfirmation, day: date, above: dict[int, str]) -> str:
    """Name a patient from a row above by that row: an unsaved code may yet go to someone else."""
    rows = {code: f"={number}" for number, code in reversed(above.items())}
    people = "; ".join(
        f"{rows.get(each.code, each.code)} ({_described(each, day)})" for each in question.patients
    )
    words = {
        "likely_duplicate": _("If this is the same person, type their patient code: %(people)s."),
        "other_details": _("The record has another name, age or sex: %(people)s."),
    }
    return words[question.code] % {"people": people} if people else question.message


def _described(person: PatientIdentity, day: date) -> str:
    return ", ".join(filter(None, [person.name, person.age_on(day), person.get_sex_display()]))


def _done(request: SiteRequest, entered: list[entry.Row]) -> HttpResponse:
    n, this_month = len(entered), timezone.localdate().replace(day=1)
    text = ngettext("%(n)d result is entered.", "%(n)d results are entered.", n)
    messages.success(request, text % {"n": n})
    if past := sorted({row.day.replace(day=1) for row in entered} - {this_month}):
        months = ", ".join(formats.date_format(month, "F Y") for month in past)
        text = _("The figures of %(months)s have changed. If they were sent, send them again.")
        messages.warning(request, text % {"months": months})
    day = {"day": entered[0].day.isoformat()}
    return redirect(reverse("register", args=[request.site.code], query=day))
