"""The grid's rows, as they are typed."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.intake.paper import entry
from diagnosis.models import PatientIdentity, Slide, Species, StatedOutcome
from diagnosis.patients import ages
from diagnosis.patients.lists.stated_ages import read_age
from labsite.models import User

ROWS_AT_FIRST, MOST_ROWS = 20, 60
# Without its year, a day that is further back than this is more likely a slip.
RECENT, OLDEST = timedelta(days=90), timedelta(days=2 * 365)
DAY = re.compile(r"([0-9]{1,2})[/. -]([0-9]{1,2})(?:[/. -](?:20)?([0-9]{2}))?")
THOUSANDS = re.compile(r"[0-9]{1,3}(?:[\s.,][0-9]{3})+")
# As a patient code, this stands for the patient of that row, who may have no code yet.
ROW_ABOVE = re.compile(r"= ?([0-9]{1,3})")
MAX_PER_UL = 5_000_000
SEEN = "seen:"


def thick_films() -> list[tuple[str, Any]]:
    """Each species begins with its own name, so that its first letter chooses it."""
    named = [each.value for each in Species if each != Species.UNDETERMINED]
    mixed = [f"{named[0]}+{other}" for other in named[1:]]
    return [
        ("", ""),
        (StatedOutcome.NONE_SEEN, StatedOutcome.NONE_SEEN.label),
        *((SEEN + name, name.capitalize().replace("+", " + ")) for name in (*named, *mixed)),
        (SEEN + Species.UNDETERMINED, _("Positive, species not determined")),
        (StatedOutcome.UNREADABLE, StatedOutcome.UNREADABLE.label),
    ]


class DensityField(forms.IntegerField):
    """Reads 120.000 as thousands, where Django would read 120."""

    def to_python(self, value: Any) -> int | None:
        text = (value or "").strip()
        if THOUSANDS.fullmatch(text):
            text = re.sub(r"\D", "", text)
        if "." in text:
            raise forms.ValidationError(self.error_messages["invalid"])
        return super().to_python(text)


class RowForm(forms.Form):
    day = forms.CharField(label=_("Day/month"), required=False, max_length=10)
    reader = forms.TypedChoiceField(
        label=_("Read by"), required=False, coerce=int, empty_value=None
    )
    code = forms.CharField(label=_("Lab number"), required=False, max_length=codes.MAX_LENGTH)
    patient = forms.CharField(label=_("Patient code"), required=False, max_length=codes.MAX_LENGTH)
    name = forms.CharField(label=_("Name"), required=False, max_length=200)
    age = forms.CharField(label=_("Age"), required=False, max_length=40)
    sex = forms.ChoiceField(
        label=_("Sex"), required=False, choices=[("", ""), *PatientIdentity.Sex.choices]
    )
    pregnant = forms.BooleanField(label=_("Pregnant"), required=False)
    rapid_test = forms.ChoiceField(
        label=_("Rapid test"), required=False, choices=[("", ""), *Slide.RapidTest.choices]
    )
    thick_film = forms.ChoiceField(label=_("Thick film"), required=False, choices=thick_films)
    per_ul = DensityField(label=_("Per µL"), required=False, min_value=1, max_value=MAX_PER_UL)
    confirmed = forms.MultipleChoiceField(
        required=False,
        choices=[(code, code) for code in entry.QUESTIONS],
        widget=forms.MultipleHiddenInput,
    )

    def __init__(
        self, *args: Any, readers: dict[int, User], today: date, signs_films: bool, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.today = today
        reader: Any = self.fields["reader"]
        reader.choices = [("", ""), *((pk, str(person)) for pk, person in readers.items())]
        # What the row was asked, and the words of the tick that confirms it.
        self.question = self.answer = ""
        if not signs_films:
            del self.fields["thick_film"], self.fields["per_ul"]

    @property
    def is_filled(self) -> bool:
        """A day or a reader alone is no test, and only carries on to the rows below."""
        return bool(set(self.changed_data) - {"day", "reader", "confirmed"})

    def clean_day(self) -> date | None:
        if not (text := self.cleaned_data["day"]):
            return None
        if match := DAY.fullmatch(text):
            day, month, year = (int(part or 0) for part in match.groups())
            for each in [2000 + year] if year else [self.today.year, self.today.year - 1]:
                with suppress(ValueError):
                    found = date(each, month, day)
                    if self.today - (OLDEST if year else RECENT) <= found <= self.today:
                        return found
        raise forms.ValidationError(
            _("Write a past day and its month, such as 25/3. Add the year if it is not recent.")
        )

    def clean(self) -> None:
        given = self.cleaned_data
        if self.is_filled and not (self.errors or given["rapid_test"] or given.get("thick_film")):
            raise forms.ValidationError(_("This row has no result."))
        if given.get("per_ul") and not given.get("thick_film", "").startswith(SEEN):
            self.add_error("per_ul", _("A thick film has a density only when parasites were seen."))

    def row(self, day: date | None, reader: User | None, above: dict[int, str]) -> entry.Row:
        """`above` has the patient code of each row so far, by its number. Raises `Refused`."""
        given = self.cleaned_data
        if not (day and reader):
            raise Refused("reader" if day else "day", str(_("The first row needs this.")))
        names = ("code", "patient", "name", "sex", "pregnant", "rapid_test")
        request = {name: given[name] for name in names if given[name]}
        if match := ROW_ABOVE.fullmatch(given["patient"]):
            if int(match[1]) not in above:
                raise Refused("patient", str(_("That row is not above, or is not right yet.")))
            request["patient"] = above[int(match[1])]
        if given["age"]:
            birth = read_age(given["age"], "years").birth(day)
            request |= {"age": ages.age_in(birth.unit, birth.on, day), "age_unit": birth.unit}
        stated, _colon, species = given.get("thick_film", "").partition(":")
        named = species.split("+") if species else []
        return entry.Row(day, reader, request, stated, named, given.get("per_ul"))


Rows: Any = forms.formset_factory(
    RowForm, extra=ROWS_AT_FIRST, max_num=MOST_ROWS, absolute_max=MOST_ROWS, validate_max=True
)
