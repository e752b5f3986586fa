"""Forms that several features build on."""

from django import forms
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Note


class ReasonForm(forms.Form):
    reason = forms.CharField(label=_("Reason"), max_length=Note.MAX_LENGTH)


class SearchForm(forms.Form):
    q = forms.CharField(
        label=_("Patient or slide code"), required=False, widget=forms.SearchInput()
    )

    def chosen(self, name: str) -> str:
        self.is_valid()
        return str(self.cleaned_data.get(name, ""))
