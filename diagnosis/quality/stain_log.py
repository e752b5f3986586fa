"""The daily log of stain quality: lot, buffer pH, control slide and action taken."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.quality.models import StainCheck
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

# An entry can be copied from paper this long after its day.
LATE_LIMIT = timedelta(days=31)
FIELDS = ["day", "lot", "buffer_ph", "control", "action"]


class StainCheckForm(forms.ModelForm[StainCheck]):
    """Validates an entry, for the page and for the API."""

    buffer_ph = forms.DecimalField(
        label=gettext_lazy("Buffer pH"), min_value=4, max_value=10, decimal_places=2
    )

    class Meta:
        model = StainCheck
        fields = FIELDS
        widgets = {"day": forms.DateInput({"type": "date"}, "%Y-%m-%d")}

    def __init__(self, site: Site, data: Any = None) -> None:
        self.today = timezone.localdate(None, site.zone)
        last_lot = entries(site).values_list("lot", flat=True).first()
        initial = {"day": self.today, "lot": last_lot}
        super().__init__(data, initial=initial, instance=StainCheck(site=site))

    def clean_day(self) -> date:
        day: date = self.cleaned_data["day"]
        if not self.today - LATE_LIMIT <= day <= self.today:
            raise forms.ValidationError(
                _("Give today, or one of the last %(n)d days."), params={"n": LATE_LIMIT.days}
            )
        return day

    def clean_lot(self) -> str:
        lot: str = self.cleaned_data["lot"]
        if not lot.isprintable():
            raise forms.ValidationError(_("Use only characters that can be printed."))
        return lot

    def clean_action(self) -> str:
        entry = StainCheck(**self.cleaned_data)
        if not self.errors and entry.has_problem and not entry.action:
            raise forms.ValidationError(
                _("The pH is outside 7.0 to 7.4, or the stain is poor. Say what you did.")
            )
        return entry.action


def entries(site: Site) -> QuerySet[StainCheck]:
    """A site's entries, the newest first."""
    return StainCheck.objects.filter(site=site).select_related("author").order_by("-day", "-pk")


def is_due(site: Site) -> bool:
    """Whether today has no entry yet."""
    return not entries(site).filter(day=timezone.localdate(None, site.zone)).exists()


@transaction.atomic
def record(form: StainCheckForm, user: User) -> StainCheck:
    """Save a valid form, unless it repeats the day's last entry, as a second press does."""
    entry = form.instance
    require_role(user, entry.site, Role.MICROSCOPIST)
    last = entries(entry.site).filter(day=entry.day, author=user).first()
    if last and all(getattr(last, name) == getattr(entry, name) for name in FIELDS):
        return last
    entry.author = user
    entry.save()
    audit.record("stain.logged", entry, site=entry.site, actor=user, after={"day": entry.day})
    return entry
