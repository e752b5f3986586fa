"""Forms that several features build on."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Note
from diagnosis.models.slides import MAX_SEARCH_LENGTH


class ReasonForm(forms.Form):
    reason = forms.CharField(label=_("Reason"), max_length=Note.MAX_LENGTH)


class SearchForm(forms.Form):
    q = forms.CharField(
        label=_("Patient or slide code"),
        required=False,
        max_length=MAX_SEARCH_LENGTH,
        widget=forms.SearchInput({"autocomplete": "off"}),
    )

    def chosen(self, name: str) -> str:
        """An input's value. A refused search is given as typed, and so matches nothing."""
        if name == "q" and name in self.errors:
            return str(self.data[name])
        return "" if name in self.errors else str(self.cleaned_data.get(name, ""))


def cells(
    rows: forms.BaseFormSet, choices: Mapping[str, Sequence[tuple[Any, Any]]]
) -> list[tuple[forms.BaseForm, list[str]]]:
    """Each row of a table of inputs, with the HTML of its cells. `choices` makes a column a list.

    Django's widgets render a template for each option, which is too slow for a hundred rows.
    """
    options = {
        name: {
            str(value): format_html('value="{}">{}</option>', value, text) for value, text in own
        }
        for name, own in choices.items()
    }
    return [
        (row, [_cell(field, number, options.get(field.name)) for field in row.visible_fields()])
        for number, row in enumerate(rows, 1)
    ]


def _cell(field: forms.BoundField, number: int, options: Mapping[str, str] | None) -> str:
    value = "" if field.value() is None else str(field.value())
    label = _("%(column)s, row %(number)d") % {"column": field.label, "number": number}
    named = format_html('name="{}" aria-label="{}"', field.html_name, label)
    if field.errors:
        named = format_html('{} aria-invalid="true"', named)
    if options is not None:
        marked = (("selected " if key == value else "", rest) for key, rest in options.items())
        return format_html(
            "<select {}>{}</select>", named, format_html_join("", "<option {}{}", marked)
        )
    if isinstance(field.field, forms.BooleanField):
        return format_html('<input type="checkbox" {} {}>', named, "checked" * bool(field.value()))
    return format_html('<input {} value="{}" autocomplete="off" spellcheck="false">', named, value)
