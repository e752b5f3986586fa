"""Choosing which results to list or print."""

from datetime import date, timedelta

from django import forms
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.models import PatientIdentity, Slide, name_search
from diagnosis.models.results import Delivery, ResultQuerySet
from diagnosis.models.slides import MAX_SEARCH_LENGTH
from labsite.models import Site


class ResultFilter(forms.Form):
    """Today's results by default. A search, or a list of work to do, covers all days."""

    q = forms.CharField(
        label=_("Name, patient code or slide code"),
        required=False,
        max_length=MAX_SEARCH_LENGTH,
        widget=forms.SearchInput(),
    )
    day = forms.DateField(
        label=_("Signed on"), required=False, widget=forms.DateInput({"type": "date"})
    )
    show = forms.ChoiceField(
        label=_("Show"),
        required=False,
        choices=[("", _("All")), ("urgent", _("Urgent")), ("undelivered", _("Not yet delivered"))],
    )

    def clean_day(self) -> date | None:
        day: date | None = self.cleaned_data["day"]
        if day and not 1900 < day.year < 3000:
            raise forms.ValidationError(self.fields["day"].error_messages["invalid"])
        return day

    @property
    def chosen_day(self) -> date | None:
        if not self.is_valid():
            return None
        covers_all = self.cleaned_data["q"] or self.cleaned_data["show"] == "undelivered"
        day: date | None = self.cleaned_data["day"]
        return day or (None if covers_all else timezone.localdate())

    def apply(self, results: ResultQuerySet, site: Site) -> ResultQuerySet:
        """The standing versions that match, the newest first. None if the form has an error."""
        if not self.is_valid():
            return results.none()
        results = results.filter(site=site, subject__isnull=False).standing()
        if day := self.chosen_day:
            start = site.start_of(day)
            results = results.filter(signed_at__gte=start, signed_at__lt=start + timedelta(days=1))
        if text := self.cleaned_data["q"]:
            results = results.filter(matching(text, Q(site=site)))
        if self.cleaned_data["show"] == "urgent":
            results = results.filter(urgent=True)
        elif self.cleaned_data["show"] == "undelivered":
            results = results.filter(delivery__in=Delivery.objects.filter(site=site).to_deliver())
        return results.order_by("-signed_at", "-pk")


def matching(text: str, sites: Q) -> Q:
    """Matches results by a part of the patient's name or code, or by the slide's whole code."""
    key = codes.key(text)
    named = name_search.matching(text, "name")
    patients = PatientIdentity.objects.filter(sites).filter(Q(code_key__contains=key) | named)
    with_slide = Slide.objects.filter(sites, code_key=key).values("pk")
    slides = Slide.objects.filter(patient__in=patients.values("patient")).values("pk")
    return Q(slide__in=slides.union(with_slide))
