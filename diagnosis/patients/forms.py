"""Forms for a patient's details."""

from datetime import date
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.models import PatientIdentity

NO_SUGGESTIONS = {"autocomplete": "off", "spellcheck": "false"}


class PatientFields(forms.Form):
    name = forms.CharField(
        label=_("Name"), required=False, max_length=200, widget=forms.TextInput(NO_SUGGESTIONS)
    )
    age = forms.IntegerField(label=_("Age"), required=False, min_value=0)
    age_unit = forms.ChoiceField(
        label=_("Age in"), required=False, choices=PatientIdentity.AgeUnit.choices, initial="years"
    )
    # Typed, since a date picker takes four presses of Tab to pass.
    born_on = forms.DateField(
        label=_("Date of birth"),
        required=False,
        widget=forms.DateInput({"placeholder": _("day/month/year"), **NO_SUGGESTIONS}, "%d/%m/%Y"),
        input_formats=["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y", "%Y-%m-%d"],
        error_messages={"invalid": _("Write the day, month and whole year, such as 25/03/2004.")},
    )
    sex = forms.ChoiceField(
        label=_("Sex"), required=False, choices=[("", _("Not given")), *PatientIdentity.Sex.choices]
    )

    def clean_age_unit(self) -> str:
        return str(self.cleaned_data["age_unit"] or "years")


class PatientForm(PatientFields):
    """Corrects a patient's details, with the age as it is on `day`."""

    def __init__(
        self, identity: PatientIdentity, day: date, data: Any = None, **initial: Any
    ) -> None:
        self.day = day
        initial |= {"name": identity.name, "sex": identity.sex}
        if not identity.born_on_is_estimate:
            initial["born_on"] = identity.born_on
        elif age := identity.age_and_unit(day):
            initial["age"], initial["age_unit"] = age
        super().__init__(data, initial=initial)
        # Each input carries the value it was shown with, so that saving an old copy of the
        # form does not wipe what a colleague has entered meanwhile.
        for field in self.fields.values():
            field.show_hidden_initial = True
        self.fields["born_on"].hidden_widget = _HiddenDate

    def patient_values(self) -> dict[str, Any]:
        """What was changed, for `update_patient`."""
        given, changed = self.cleaned_data, set(self.changed_data)
        values = {name: given[name] for name in changed & {"name", "sex", "born_on"}}
        if given["age"] is None:
            if "age" in changed:
                values["born_on"] = given["born_on"]
        elif changed & {"age", "age_unit"}:
            values |= {"age": given["age"], "age_unit": given["age_unit"], "age_on": self.day}
        return values


class _HiddenDate(forms.HiddenInput):
    def format_value(self, value: Any) -> str | None:
        return value.isoformat() if isinstance(value, date) else super().format_value(value)


class EraseForm(forms.Form):
    code = forms.CharField(
        label=_("To confirm, type the patient’s code"), widget=forms.TextInput(NO_SUGGESTIONS)
    )

    def __init__(self, identity: PatientIdentity, *args: Any) -> None:
        super().__init__(*args)
        self.identity = identity

    def clean_code(self) -> None:
        if codes.key(self.cleaned_data["code"]) != self.identity.code_key:
            raise forms.ValidationError(_("That is not this patient’s code. Nothing was erased."))
