from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta
from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.forms import ReasonForm, SearchForm
from diagnosis.models import Outcome, PatientIdentity, Slide

MAX_AGE_YEARS = 120
NOT_DONE = [("", _("Not done"))]


def _code(label: Any) -> forms.CharField:
    plain = {"autocomplete": "off", "autocapitalize": "characters", "spellcheck": "false"}
    return forms.CharField(label=label, max_length=codes.MAX_LENGTH, widget=forms.TextInput(plain))


class CodesForm(forms.Form):
    patient = _code(_("Patient code"))
    slide = _code(_("Slide code"))


class MoveFieldForm(ReasonForm, CodesForm):
    pass


class MoveSlideForm(ReasonForm):
    patient = _code(_("Patient code"))
    field_order = ["patient"]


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


class DetailsForm(forms.Form):
    age = forms.IntegerField(label=_("Age"), required=False, min_value=0, max_value=1440)
    age_unit = forms.ChoiceField(
        label=_("Age in"), choices=[("years", _("Years")), ("months", _("Months"))]
    )
    sex = forms.ChoiceField(
        label=_("Sex"), required=False, choices=[("", _("Not given")), *PatientIdentity.Sex.choices]
    )
    requester = forms.CharField(label=_("Requester"), required=False, max_length=120)
    collected_at = forms.DateTimeField(
        label=_("Collection time"),
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M"),
    )
    thick_film = forms.ChoiceField(
        label=_("Thick film"), required=False, choices=[*NOT_DONE, *Slide.ThickFilm.choices]
    )
    thick_film_per_ul = forms.IntegerField(
        label=_("Thick film, parasites per µL"), required=False, min_value=1, max_value=5_000_000
    )
    rapid_test = forms.ChoiceField(
        label=_("Rapid test"), required=False, choices=[*NOT_DONE, *Slide.RapidTest.choices]
    )
    red_cells_per_ul = forms.IntegerField(
        label=_("Measured red cells per µL"),
        required=False,
        help_text=_("From the blood count, such as 4200000. Without it, 5000000 is assumed."),
    )

    def __init__(self, slide: Slide, data: Any = None) -> None:
        self.slide = slide
        initial = {name: getattr(slide, name) for name in self.base_fields if hasattr(slide, name)}
        if slide.collected_at:
            initial["collected_at"] = slide.collected_at.replace(second=0, microsecond=0)
        initial["age_unit"] = "years"
        if identity := getattr(slide.patient, "identity", None):
            initial["sex"] = identity.sex
            if identity.born_on and identity.born_on <= self._day(slide.collected_at):
                age = relativedelta(self._day(slide.collected_at), identity.born_on)
                infant = age.years < 2
                initial["age"] = 12 * age.years + age.months if infant else age.years
                initial["age_unit"] = "months" if infant else "years"
        super().__init__(data, initial=initial)
        # Each input carries the value it was shown with, so that saving an old copy of the
        # form does not wipe what a colleague has entered meanwhile.
        for field in self.fields.values():
            field.show_hidden_initial = True

    def clean(self) -> None:
        values = self.cleaned_data
        if values.get("age_unit") == "years" and (values.get("age") or 0) > MAX_AGE_YEARS:
            self.add_error("age", _("Check the age."))

    def slide_values(self) -> dict[str, Any]:
        return {n: self.cleaned_data[n] for n in self.changed_data if hasattr(self.slide, n)}

    def patient_values(self) -> dict[str, Any]:
        given = self.cleaned_data
        values = {"sex": given["sex"]} if "sex" in self.changed_data else {}
        if {"age", "age_unit"} & set(self.changed_data):
            born_on = None
            if given["age"] is not None:
                months = given["age"] * (12 if given["age_unit"] == "years" else 1)
                born_on = self._day(given["collected_at"]) - relativedelta(months=months)
            values |= {"born_on": born_on, "born_on_is_estimate": born_on is not None}
        return values

    def _day(self, collected_at: Any) -> date:
        return timezone.localdate(collected_at or self.slide.created_at)
