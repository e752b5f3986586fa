"""Forms that several features build on."""

from django import forms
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
