from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Note, Species
from diagnosis.models.results import Outcome
from diagnosis.review.actions import MAX_PER_UL
from labsite import access
from labsite.models import Site


class ReferralForm(forms.Form):
    recipient = forms.TypedChoiceField(label=_("Reviewer"), coerce=int)
    question = forms.CharField(
        label=_("Your question"),
        max_length=Note.MAX_LENGTH,
        widget=forms.Textarea({"rows": 3}),
        help_text=_("Do not write the patient’s name."),
    )

    def __init__(self, site: Site, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        found = access.possible_recipients(site).select_related("user", "site")
        self.recipients = [
            (each.pk, f"{each.user} ({each.site})")
            for each in found.order_by("site__name", "user__username")
        ]
        # With several people, nobody is chosen in advance.
        blank = [("", "–")] if len(self.recipients) > 1 else []
        self.fields["recipient"].choices = blank + self.recipients  # type: ignore[attr-defined]


class OpinionForm(forms.Form):
    outcome = forms.ChoiceField(
        label=_("Outcome"), choices=Outcome.choices, widget=forms.RadioSelect
    )
    species = forms.MultipleChoiceField(
        label=_("Species"),
        choices=Species.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    per_ul = forms.IntegerField(
        label=_("Parasites per µL, if counted"), required=False, min_value=1, max_value=MAX_PER_UL
    )
    comment = forms.CharField(
        label=_("Comment"),
        required=False,
        max_length=Note.MAX_LENGTH,
        widget=forms.Textarea({"rows": 3}),
    )
