"""The site admin's page for importing a patient list: choose a file, see what it does, confirm."""

import base64
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.exceptions import Refused
from diagnosis.patients.lists import patient_import, spreadsheets
from diagnosis.patients.lists.birth_dates import DateOrder
from diagnosis.patients.lists.headings import Meaning
from diagnosis.patients.lists.patient_import import Outcome, Plan
from diagnosis.patients.lists.patient_list import PatientList, read_list
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

TEMPLATE = "patients/lists/import_patients.html"
# The file waits in the preview's form, so the server keeps no copy of a list that is not
# imported. As base64 it must fit in the 2.5 MB that Django allows a form.
MAX_BYTES = 1_800_000
MOST_SHOWN = 50
# They stand above the questions that settle them.
MOST_PROBLEMS = 10
TONES = {Outcome.NEW: "success", Outcome.COMPLETED: "info", Outcome.CONFLICT: "warning"}


class FileForm(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("Patient list"),
        help_text=gettext_lazy("A CSV or XLSX file. You see what it holds before it is imported."),
        widget=forms.FileInput(attrs={"accept": ".csv,.tsv,.txt,.xlsx"}),
    )

    def clean_file(self) -> UploadedFile:
        file: UploadedFile = self.cleaned_data["file"]
        try:
            spreadsheets.check_size(file.size or 0, MAX_BYTES)
        except Refused as refusal:
            raise forms.ValidationError(refusal.message) from refusal
        return file


class PreviewForm(forms.Form):
    """The file, and the answers that it was read with."""

    content = forms.CharField()
    file_name = forms.CharField(required=False)
    date_order = forms.ChoiceField(choices=DateOrder, required=False)
    encoding = forms.ChoiceField(choices=spreadsheets.ENCODINGS.items(), required=False)
    sheet = forms.CharField(required=False, strip=False)
    skip_conflicts = forms.BooleanField(required=False)
    # The sheet and encoding that the columns belong to, and all that the preview was made with.
    columns_of = forms.CharField(required=False, strip=False)
    previewed = forms.CharField(required=False, strip=False)

    def clean_content(self) -> bytes:
        try:
            return base64.b64decode(self.cleaned_data["content"], validate=True)
        except ValueError as error:
            raise forms.ValidationError("base64") from error


@site_view(Role.ADMIN)
def import_patients(request: SiteRequest, site: Site) -> HttpResponse:
    if request.method != "POST" or site.is_demo:
        return render(request, TEMPLATE, {"site": site, "form": FileForm()})
    sent = PreviewForm(request.POST)
    if sent.is_valid():
        state = sent.cleaned_data
    else:
        form = FileForm(request.POST, request.FILES)
        if not form.is_valid():
            return render(request, TEMPLATE, {"site": site, "form": form})
        file = form.cleaned_data["file"]
        state = {"content": file.read(), "file_name": file.name}

    answers = {name: state[name] for name in ("date_order", "encoding", "sheet") if state.get(name)}
    columns_of = f"{answers.get('encoding', '')}:{answers.get('sheet', '')}"
    columns = _chosen_columns(request.POST) if state.get("columns_of") == columns_of else {}
    listed = read_list(state["content"], timezone.localdate(), columns=columns, **answers)
    meanings = ",".join(column.meaning for column in listed.columns)
    previewed = f"{answers.get('date_order', '')}:{meanings}:{columns_of}"
    if "confirm" in request.POST and state.get("previewed") != previewed:
        messages.warning(request, _("Your choices have changed. Check the list, then import it."))
    elif "confirm" in request.POST:
        skip = state.get("skip_conflicts", False)
        try:
            done = patient_import.import_patients(site, listed, request.user, skip_conflicts=skip)
        except Refused as refusal:
            messages.error(request, _("Nothing was imported.") + " " + refusal.message)
        else:
            messages.success(request, _summary(done))
            return redirect("import-patients", site.code)
    context = {
        "site": site,
        "file_name": state["file_name"],
        "content": base64.b64encode(state["content"]).decode(),
        "columns_of": columns_of,
        "previewed": previewed,
        "questions": _questions(listed, answers),
        "columns": listed.columns,
        "meanings": Meaning.choices,
        **_preview(listed, patient_import.compare(site, listed)),
    }
    return render(request, "patients/lists/preview_patients.html", context)


def _chosen_columns(posted: QueryDict) -> dict[str, str]:
    """Return the meanings in the form's `column-NUMBER` fields, by column number."""
    return {
        name.removeprefix("column-"): str(meaning)
        for name, meaning in posted.items()
        if name.startswith("column-") and meaning in Meaning.values
    }


def _summary(plan: Plan) -> str:
    message = _(
        "The list is imported. New patients: %(new)d. Details added: %(completed)d. "
        "Already here: %(unchanged)d. Left out: %(conflict)d."
    )
    return message % {outcome.value: len(plan.rows(outcome)) for outcome in Outcome}


def _questions(listed: PatientList, answers: dict[str, str]) -> list[dict[str, Any]]:
    """List those that the file raises, and those already answered, as an answer may be wrong."""
    every = {
        "encoding": (_("How was the file saved?"), spreadsheets.ENCODINGS.items()),
        "sheet": (_("Which sheet holds the list?"), [(name, name) for name in listed.sheets]),
        "date_order": (_("How are the dates written?"), DateOrder.choices),
    }
    return [
        {"name": name, "label": label, "choices": choices, "answer": answers.get(name)}
        for name, (label, choices) in every.items()
        if name in listed.questions or name in answers
    ]


def _preview(listed: PatientList, plan: Plan) -> dict[str, Any]:
    changes = plan.rows(Outcome.COMPLETED) + plan.rows(Outcome.NEW)
    shown = (plan.rows(Outcome.CONFLICT) + changes + plan.rows(Outcome.UNCHANGED))[:MOST_SHOWN]
    return {
        "most": MOST_SHOWN,
        "most_problems": MOST_PROBLEMS,
        "notes": listed.notes,
        "problems": listed.problems,
        "conflicts": plan.conflicts,
        "counts": [(outcome.label, len(plan.rows(outcome))) for outcome in Outcome],
        "rows": [
            (step.row, step.outcome.label, TONES.get(step.outcome, ""))
            for step in sorted(shown, key=lambda step: step.row.line)
        ],
        "total": len(plan.steps),
        "has_changes": bool(changes),
    }
