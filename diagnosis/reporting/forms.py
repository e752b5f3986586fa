from datetime import date
from typing import Any, Self
from zoneinfo import ZoneInfo

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.exceptions import Refused
from diagnosis.reporting.models import AgeBand, Dhis2Element, Dhis2Mapping
from diagnosis.reporting.period import Period

MAX_ELEMENTS = 100
UID_INPUT = forms.TextInput({"autocapitalize": "off", "spellcheck": "false", "size": 12})


def _date_field(label: Any, kind: str, pattern: str) -> forms.DateField:
    """Take dates only as a date input sends them: 03/04/2026 is another day in each language."""
    return forms.DateField(
        label=label,
        input_formats=[pattern],
        widget=forms.DateInput({"type": kind}, pattern),
    )


def _in_range(day: date) -> date:
    try:
        return Period(day, day, ZoneInfo("UTC")).start
    except Refused as refusal:
        raise forms.ValidationError(refusal.message) from refusal


class PeriodForm(forms.Form):
    start = _date_field(_("First day"), "date", "%Y-%m-%d")
    end = _date_field(_("Last day"), "date", "%Y-%m-%d")


class DayForm(forms.Form):
    day = _date_field(_("Day"), "date", "%Y-%m-%d")

    @classmethod
    def or_today(cls, query: QueryDict) -> Self:
        return cls({"day": query.get("day", timezone.localdate())})

    def clean_day(self) -> date:
        return _in_range(self.cleaned_data["day"])


class MonthForm(forms.Form):
    month = _date_field(_("Month"), "month", "%Y-%m")

    @classmethod
    def or_today(cls, query: QueryDict) -> Self:
        return cls({"month": query.get("month", timezone.localdate())})

    def clean_month(self) -> date:
        return _in_range(self.cleaned_data["month"])


class MappingForm(forms.ModelForm):
    class Meta:
        model = Dhis2Mapping
        fields = ["org_unit", "data_set", "attribute_option_combo"]
        widgets = dict.fromkeys(fields, UID_INPUT)
        help_texts = {"attribute_option_combo": _("Leave it empty for the default.")}


class ElementForm(forms.ModelForm):
    ages = forms.ChoiceField(
        label=_("Ages"), choices=[("", _("All ages")), *AgeBand.choices], required=False
    )
    sex = forms.ChoiceField(
        label=_("Sex"),
        choices=[("", _("Any sex")), *Dhis2Element.SEXES],
        required=False,
    )

    class Meta:
        model = Dhis2Element
        fields = [
            "figure",
            "cases",
            "films",
            "ages",
            "sex",
            "data_element",
            "category_option_combo",
        ]
        widgets = dict.fromkeys(["data_element", "category_option_combo"], UID_INPUT)


class DistinctElements(forms.BaseFormSet):
    def kept(self) -> list[ElementForm]:
        return [form for form in self if form.cleaned_data and not form.cleaned_data.get("DELETE")]

    def clean(self) -> None:
        if any(self.errors):
            return
        seen = set()
        for form in self.kept():
            box = (form.cleaned_data["data_element"], form.cleaned_data["category_option_combo"])
            if box in seen:
                raise forms.ValidationError(
                    _("Two rows go to %(box)s, where DHIS2 would keep only one."),
                    params={"box": " ".join(box).strip()},
                )
            seen.add(box)


ElementForms: Any = forms.formset_factory(
    ElementForm,
    DistinctElements,
    extra=3,
    can_delete=True,
    max_num=MAX_ELEMENTS,
    validate_max=True,
)
