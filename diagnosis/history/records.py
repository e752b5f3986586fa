"""Loading the records that a batch of audit entries points to, in a fixed number of queries."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Model

from diagnosis.models import Field, Note, Patient, Reading, Result, Slide
from labsite.models import ApiToken, AuditEntry, User


class Records:
    """The records that entries point to, by id. An erased record may be missing."""

    def __init__(self, entries: Sequence[AuditEntry]) -> None:
        self._entries = entries
        fields = Field.objects.only("slide", "number")
        self.fields = fields.in_bulk(self._targets(Field))
        self.readings = Reading.objects.defer("snapshot", "cached_totals").in_bulk(
            self._targets(Reading)
        )
        self.results = Result.objects.select_related("note").in_bulk(
            self._targets(Result) | self._named("result")
        )
        seconded = [r.slide_id for r in self.readings.values() if r.kind == Reading.Kind.SECOND]
        cosigned = Result.objects.filter(slide__in=seconded, cosigner__isnull=False)
        # The slide and round of each second reading that agreed with the first.
        self.agreed = set(cosigned.values_list("slide", "reading__round"))
        self.notes = Note.objects.in_bulk(self._named("note") | self._named("comment_id"))
        self.tokens = ApiToken.objects.in_bulk(self._targets(ApiToken))
        self.patients = Patient.objects.select_related("identity").in_bulk(
            self._targets(Patient) | self._named("patient")
        )
        slide_ids = {pk for entry in entries if (pk := self._slide_id(entry))}
        self.slides = Slide.objects.select_related("patient__identity").in_bulk(
            slide_ids | self._named("slide")
        )
        names = {name for side in self._sides() if (name := side.get("person"))}
        self.people = User.objects.in_bulk(names, field_name="username")

    def slide_of(self, entry: AuditEntry) -> Slide | None:
        return self.slides.get(self._slide_id(entry) or 0)

    def patient_of(self, entry: AuditEntry) -> Patient | None:
        slide = self.slide_of(entry)
        return slide.patient if slide else self.patients.get(target_id(entry, Patient))

    def _slide_id(self, entry: AuditEntry) -> int | None:
        """The id of the entry's slide. For a photo, that is the slide it was on at the time."""
        part: Field | Reading | Result | None = (
            self.fields.get(target_id(entry, Field))
            or self.readings.get(target_id(entry, Reading))
            or self.results.get(target_id(entry, Result))
        )
        return (
            target_id(entry, Slide) or entry.after.get("slide") or (part.slide_id if part else None)
        )

    def _targets(self, model: type[Model]) -> set[int]:
        return {target_id(entry, model) for entry in self._entries} - {0}

    def _named(self, key: str) -> set[int]:
        return {side[key] for side in self._sides() if isinstance(side.get(key), int)}

    def _sides(self) -> list[dict[str, Any]]:
        sides = [side for entry in self._entries for side in (entry.before, entry.after)]
        return sides + [side["reading"] for side in sides if isinstance(side.get("reading"), dict)]


def target_id(entry: AuditEntry, model: type[Model]) -> int:
    """The id of the entry's target, or 0 if that is another kind of record."""
    return int(entry.target_id) if entry.target_type == model._meta.label_lower else 0
