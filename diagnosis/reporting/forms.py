from datetime import date, timedelta
from typing import Any, Self

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.exceptions import Refused
from diagnosis.reporting.period import Period
from labsite.models import Site


def _date_field(label: Any, kind: str, pattern: str) -> forms.DateField:
    """Take dates only as a date input sends them: 03/04/2026 is another day in each language."""
    return forms.DateField(
        label=label,
        input_formats=[pattern],
        widget=forms.DateInput({"type": kind}, pattern),
    )


def _in_range(day: date) -> date:
    try:
        return Period(day, day, Site()).start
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


class WeekForm(DayForm):
    day = _date_field(_("A day of the week"), "date", "%Y-%m-%d")

    def clean_day(self) -> date:
        day = super().clean_day()
        for other in (day - timedelta(6), day + timedelta(6)):
            _in_range(other)
        return day


class MonthForm(forms.Form):
    month = _date_field(_("Month"), "month", "%Y-%m")

    @classmethod
    def or_today(cls, query: QueryDict) -> Self:
        return cls({"month": query.get("month", timezone.localdate())})

    def clean_month(self) -> date:
        return _in_range(self.cleaned_data["month"])
