"""Forms for requests, slide details and corrections."""

from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.forms import ReasonForm, SearchForm
from diagnosis.intake.details import FINDINGS, SLIDE_DETAILS
from diagnosis.models import Note, Outcome, Slide
from diagnosis.patients.forms import NO_SUGGESTIONS, PatientFields, PatientForm

NOT_DONE = [("", _("Not done"))]
NOT_GIVEN = [("", _("Not given"))]


def _code(label: Any, **options: Any) -> forms.CharField:
    widget = forms.TextInput({"autocapitalize": "characters", **NO_SUGGESTIONS})
    return forms.CharField(label=label, max_length=codes.MAX_LENGTH, widget=widget, **options)


class CodesForm(forms.Form):
    patient = _code(_("Patient code"))
    slide = _code(_("Slide code"))


class MoveFieldForm(ReasonForm, CodesForm):
    pass


class MoveSlideForm(ReasonForm):
    patient = _code(_("Patient code"))
    field_order = ["patient"]


class VoidForm(ReasonForm):
    patient = _code(
        _("Code of the right patient"),
        required=False,
        help_text=_("This patient gets the slide’s code and its photos, to be read again."),
    )


class SlideFilter(SearchForm):
    show = forms.ChoiceField(
        label=_("Show"),
        required=False,
        choices=[
            ("", _("All")),
            ("queued", _("In the queue")),
            *Outcome.choices,
            ("urgent", _("Urgent")),
            ("imported", _("Imported")),
        ],
    )


class RequestFields(forms.Form):
    pregnant = forms.NullBooleanField(
        label=_("Pregnant"),
        required=False,
        widget=forms.Select(choices=[*NOT_GIVEN, (False, _("No")), (True, _("Yes"))]),
    )
    setting = forms.ChoiceField(
        label=_("Ward or outpatient"), required=False, choices=[*NOT_GIVEN, *Slide.Setting.choices]
    )
    ward = forms.CharField(label=_("Ward"), required=False, max_length=60)
    requester = forms.CharField(label=_("Requester"), required=False, max_length=120)
    order_number = _code(_("Order number"), required=False)
    priority = forms.ChoiceField(
        label=_("Priority"), required=False, choices=Slide.Priority.choices, initial="routine"
    )
    rapid_test = forms.ChoiceField(
        label=_("Rapid test"), required=False, choices=[*NOT_DONE, *Slide.RapidTest.choices]
    )
    case = forms.ChoiceField(
        label=_("New case or follow-up"), required=False, choices=[*NOT_GIVEN, *Slide.Case.choices]
    )

    def clean_priority(self) -> str:
        return str(self.cleaned_data["priority"] or Slide.Priority.ROUTINE)


class DetailsForm(RequestFields, PatientForm):
    """Corrects a slide's details and its patient's."""

    collected_at = forms.DateTimeField(
        label=_("Collection time"),
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M"),
    )
    red_cells_per_ul = forms.IntegerField(
        label=_("Measured red cells per µL"),
        required=False,
        help_text=_("From the blood count, such as 4200000. Without it, 5000000 is assumed."),
    )
    white_cells_per_ul = forms.IntegerField(
        label=_("Measured white cells per µL"),
        required=False,
        help_text=_("From the blood count, such as 6500. Without it, 8000 is assumed."),
    )

    # Shown once a collection time has been asked about.
    is_old = forms.BooleanField(label=_("This date is right"), required=False)
    # Only for a rapid test alone, which is amended at once.
    reason = forms.CharField(label=Note.Kind.AMENDMENT.label, max_length=Note.MAX_LENGTH)

    def __init__(self, slide: Slide, data: Any = None, *, is_blinded: bool = False) -> None:
        self.slide = slide
        initial = {name: getattr(slide, name) for name in SLIDE_DETAILS}
        if slide.collected_at:
            initial["collected_at"] = slide.collected_at.replace(second=0, microsecond=0)
        day = timezone.localdate(slide.taken_at)
        super().__init__(slide.patient.identity, day, data, **initial)
        for name in FINDINGS if is_blinded else ():
            del self.fields[name]
        if not slide.is_rapid_test:
            del self.fields["reason"]

    def clean(self) -> None:
        self.day = timezone.localdate(
            self.cleaned_data.get("collected_at") or self.slide.created_at
        )

    def slide_values(self) -> dict[str, Any]:
        return {n: self.cleaned_data[n] for n in self.changed_data if n in SLIDE_DETAILS}


class NewRequestForm(RequestFields, PatientFields):
    patient = _code(_("Patient code"), required=False)
    code = _code(_("Lab number"), required=False)
    # The code that choosing a patient filled in. Retyping the name takes it back.
    picked = forms.CharField(required=False, widget=forms.HiddenInput)
    print_label = forms.BooleanField(label=_("Print a label"), required=False)
    # Random, so that a form which is sent twice makes one request.
    key = forms.CharField(required=False, max_length=64, widget=forms.HiddenInput)

    def __init__(self, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.fields["patient"].widget.attrs["placeholder"] = _("Automatic")
        self.fields["code"].widget.attrs["placeholder"] = _("Automatic")
        self.fields["name"].widget.attrs["autofocus"] = not self.is_bound

    def request_values(self) -> dict[str, Any]:
        """What was filled in, for `requests.create`."""
        given = self.cleaned_data
        names = given.keys() - {"print_label", "picked"}
        return {name: given[name] for name in names if given[name] not in ("", None)}
