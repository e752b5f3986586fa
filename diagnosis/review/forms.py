from django import forms
from django.utils.translation import gettext_lazy as _

from diagnosis.forms import SearchForm


class QueueFilter(SearchForm):
    show = forms.ChoiceField(
        label=_("Show"),
        required=False,
        choices=[
            ("", _("All")),
            ("mine", _("That I can take")),
            ("high", _("Urgent counts and suspected heavy infections")),
            ("trouble", _("Flagged or failed fields")),
            ("readers", _("Second or third reader")),
            ("amendments", _("Amendments")),
        ],
    )
