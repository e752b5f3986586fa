"""The forms that create a site and change its settings."""

from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.utils.translation import gettext_lazy as _

from labsite.models import Site


def time_zones() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in sorted(available_timezones())]


class NewSiteForm(forms.ModelForm[Site]):
    time_zone = forms.ChoiceField(label=_("Time zone"), choices=time_zones, initial="UTC")

    class Meta:
        model = Site
        fields = ["name", "code", "time_zone"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["time_zone"].widget.attrs["data-local-time-zone"] = not self.is_bound


class SiteSettingsForm(forms.ModelForm[Site]):
    time_zone = forms.ChoiceField(label=_("Time zone"), choices=time_zones)

    class Meta:
        model = Site
        fields = [
            "name",
            "time_zone",
            "address",
            "telephone",
            "negative_fields",
            "minimum_cells",
            "target_cells",
            "urgent_percent",
            "repeat_smear_hours",
            "second_reader",
            "cross_check_share",
            "cross_check_negatives",
            "cross_check_weak_positives",
            "age_limits",
            "keep_photos_days",
            "keep_scan_frames",
        ]
        widgets = {"address": forms.Textarea(attrs={"rows": 2})}
