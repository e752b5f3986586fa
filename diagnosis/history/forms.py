from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from diagnosis.history import selection
from diagnosis.models.slides import MAX_SEARCH_LENGTH
from labsite.audit import ACTION_NAMES
from labsite.models import Site, User


def _actions() -> list[tuple[str, Any]]:
    return [("", _("All")), *sorted(ACTION_NAMES.items(), key=lambda item: str(item[1]))]


def _day(label: Any) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class TrailFilter(forms.Form):
    q = forms.CharField(
        label=_("Slide or patient"),
        required=False,
        max_length=MAX_SEARCH_LENGTH,
        widget=forms.SearchInput({"autocomplete": "off"}),
    )
    action = forms.ChoiceField(label=_("Action"), choices=_actions, required=False)
    person = forms.CharField(label=_("Username"), required=False, max_length=150)
    since = _day(_("From"))
    until = _day(_("Up to"))
    before = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def entries(self, site: Site, user: User) -> selection.Entries:
        """The matching entries, or none if a filter is wrong."""
        if not self.is_valid():
            return selection.trail(site, user).none()
        return selection.trail(site, user, **self.cleaned_data)
