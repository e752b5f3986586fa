"""Turning audit entries, which hold ids and codes, into lines that a person can read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from django.apps import apps
from django.core.exceptions import FieldDoesNotExist
from django.db import models
from django.utils import formats, timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from diagnosis.films import Finding
from diagnosis.history.records import Records, target_id
from diagnosis.history.vocabulary import CHOICES, COUNT_ORDER, LABELS, SILENT
from diagnosis.models import (
    Field,
    Label,
    Patient,
    PatientIdentity,
    Reading,
    Rejection,
    Result,
    Slide,
    Stage,
    Verdict,
)
from diagnosis.results import wording as result_wording
from labsite import audit
from labsite.models import ApiToken, AuditEntry

NOTHING = "–"


@dataclass
class Event:
    """One entry in words, or several in a row that say the same."""

    entry: AuditEntry
    who: str
    what: str
    slide: Slide | None
    patient: Patient | None
    # The reading that it belongs to, such as "Second reading".
    reading: str
    details: list[str]
    # How many cells were given each label, or fields each decision.
    counts: Counter[str]
    field_numbers: list[int] = field(default_factory=list)
    times: int = 1

    @property
    def id(self) -> int:
        return self.entry.pk

    @property
    def lines(self) -> list[str]:
        numbers = ", ".join(map(str, self.field_numbers))
        label = _("Fields") if len(self.field_numbers) > 1 else _("Field")
        where = filter(None, [self.reading, numbers and f"{label} {numbers}"])
        return [*where, *(_line(name, str(n)) for name, n in self.counts.items()), *self.details]


def describe(entries: Sequence[AuditEntry]) -> list[Event]:
    """Put entries into words, in the active language and time zone."""
    records = Records(entries)
    return [_event(entry, records) for entry in entries]


def merge_repeats(events: Sequence[Event]) -> list[Event]:
    """Fold a run such as ten uploads by one person within an hour into its first event."""
    merged: list[Event] = []
    for event in events:
        if merged and _repeats(merged[-1], event):
            merged[-1].times += 1
            merged[-1].counts += event.counts
            merged[-1].field_numbers += event.field_numbers
        else:
            merged.append(event)
    return merged


def _repeats(first: Event, later: Event) -> bool:
    one, other = ((e.entry.actor_id, e.what, e.reading, e.details) for e in (first, later))
    return one == other and abs((later.entry.at - first.entry.at).total_seconds()) < 3600


def _event(entry: AuditEntry, records: Records) -> Event:
    reading = records.readings.get(target_id(entry, Reading))
    photo, slide = records.fields.get(target_id(entry, Field)), records.slide_of(entry)
    details = list(_Details(entry, records).lines(entry.before, entry.after))
    if reading and entry.action == "reading.signed":
        details += _conclusion(reading, records)
    if token := records.tokens.get(target_id(entry, ApiToken)):
        details.append(_line(_("Device"), token.name))
    return Event(
        entry=entry,
        who=str(entry.actor) if entry.actor else _("The server"),
        what=str(audit.ACTION_NAMES.get(entry.action, entry.action)),
        slide=slide,
        patient=records.patient_of(entry),
        reading=reading.get_kind_display() if reading else "",
        details=details,
        counts=_counts(entry.after),
        # A photo that was moved since has another slide's number.
        field_numbers=[photo.number] if photo and slide and photo.slide_id == slide.pk else [],
    )


def _conclusion(reading: Reading, records: Records) -> list[str]:
    """What a reader signed and, for a second reader, whether the first had found the same."""
    if reading.finding is None or reading.kind == Reading.Kind.FIELD_CHECK:
        return []
    lines = [_line(_("Concluded"), _finding_words(reading.opinion.finding, reading.species))]
    if reading.kind != Reading.Kind.SECOND:
        return lines
    if (reading.slide_id, reading.round) in records.agreed:
        return [*lines, _("Agrees with the first reader")]
    return [*lines, _("Disagrees with the first reader")]


def _line(label: object, value: str) -> str:
    return _("%(label)s: %(value)s") % {"label": capfirst(str(label)), "value": value}


class _Details:
    """The lines that say what one entry changed."""

    def __init__(self, entry: AuditEntry, records: Records) -> None:
        self.records, self.action = records, entry.action
        self.model: type[models.Model] | None = None
        with suppress(LookupError):
            self.model = apps.get_model(entry.target_type)
        if self.model is Patient:
            self.model = PatientIdentity

    def lines(self, before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
        for key in {**before, **after}:
            new = after.get(key)
            if key in SILENT or (key == "slide" and key not in before):
                continue
            if key == "reading" and isinstance(new, dict):
                yield from self.lines(before.get(key, {}), new)
            elif key == "changed" and isinstance(new, list):
                # The trail names these without their values, which could identify the patient.
                if names := [str(self._label(name)) for name in new if name not in after]:
                    yield _line(LABELS[key], ", ".join(dict.fromkeys(names)))
            elif key == "fields" and isinstance(new, list):
                yield _line(LABELS[key], str(len(new)))
            elif key == "note":
                if note := self.records.notes.get(new or 0):
                    yield _line(note.get_kind_display(), note.text or _("(erased)"))
            elif key == "result":
                if result := self.records.results.get(new or 0):
                    yield from self._result(result)
            else:
                yield from self._change(key, before, after)

    def _result(self, result: Result) -> Iterator[str]:
        names = " / ".join(filter(None, [result.printed["signer"], result.printed["cosigner"]]))
        values = {"number": result.version, "names": names}
        if self.action == "cross_check.finished":
            # The result is not the checker's, whose own finding is under their signed reading.
            yield _("Compared with version %(number)d, signed by %(names)s") % values
            return
        yield _line(_("Version %(number)d") % values, _result_words(result))
        if self.action == "result.from_paper":
            yield _line(_("Read by"), names)
            yield _line(_("Read on"), _as_moment(timezone.localdate(result.signed_at).isoformat()))
        elif self.action == f"result.{result.status}":
            if result.cosigner_id:
                yield _line(_("Signed by"), names)
            # The reason for voiding has an entry of its own.
            if result.note and result.status != Result.Status.VOID:
                yield _line(result.note.get_kind_display(), result.note.text or _("(erased)"))

    def _change(self, key: str, before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
        values = [self._value(key, side[key]) for side in (before, after) if key in side]
        if values[0] == NOTHING:  # "Set for the first time" needs no arrow.
            del values[0]
        if values and values != [NOTHING]:
            yield _line(self._label(key), " → ".join(dict.fromkeys(values)))

    def _column(self, key: str) -> Any:
        with suppress(FieldDoesNotExist):
            return self.model._meta.get_field(key) if self.model else None
        return None

    def _label(self, key: str) -> object:
        return LABELS.get(key) or getattr(self._column(key), "verbose_name", key.replace("_", " "))

    def _value(self, key: str, value: Any) -> str:
        records = self.records
        match key, value:
            case _ if value in (None, "", [], {}):
                return NOTHING
            case _ if isinstance(value, bool):
                return _("Yes") if value else _("No")
            case "slide", int():
                return records.slides[value].code if value in records.slides else NOTHING
            case "patient", int():
                return records.patients[value].code if value in records.patients else NOTHING
            case "comment_id", int():
                return (value in records.notes and records.notes[value].text) or _("(erased)")
            case "person", str():
                return str(records.people.get(value, value))
            case "stages", dict():
                return "; ".join(
                    _line(self._value(key, species), self._value(key, stages))
                    for species, stages in value.items()
                )
            case _ if isinstance(value, dict):
                names = [name for name in dict.fromkeys([*COUNT_ORDER, *value]) if name in value]
                return ", ".join(f"{self._label(n)} {self._value(n, value[n])}" for n in names)
            case _ if isinstance(value, list):
                return ", ".join(self._value(key, each) for each in value)
        choices = CHOICES.get(key) or dict(getattr(self._column(key), "flatchoices", []))
        if value in choices:
            return str(choices[value])
        if isinstance(value, str):
            return (
                _as_moment(value)
                if key in ("day", "from", "time", "to") or key.endswith("_at")
                else value
            )
        return formats.number_format(value, force_grouping=True)


def _result_words(result: Result) -> str:
    if result.status == Result.Status.VOID:
        return result.get_status_display()
    return _finding_words(result.finding, result.species)


def _finding_words(finding: Finding, species: list[str]) -> str:
    words = [result_wording.headline(finding), result_wording.species(species)]
    return " · ".join(dict.fromkeys(filter(None, [*words, result_wording.brief(finding)])))


def _as_moment(text: str) -> str:
    with suppress(ValueError):
        return formats.date_format(date.fromisoformat(text), "j M Y")
    with suppress(ValueError):
        return formats.date_format(timezone.localtime(datetime.fromisoformat(text)), "j M Y, H:i")
    return text


def _counts(change: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for key, words in [("labels", _label_words), ("verdicts", _verdict_words)]:
        if isinstance(change.get(key), dict):
            counts.update(map(words, change[key].values()))
    return counts


def _label_words(label: dict[str, Any] | None) -> str:
    if label is None:
        return _("Label taken off")
    name = str(Label.Name(label["name"]).label)
    return f"{name} ({Stage(label['stage']).label})" if label.get("stage") else name


def _verdict_words(verdict: dict[str, Any] | None) -> str:
    if verdict is None:
        return _("Decision taken back")
    name = str(Verdict.Name(verdict["name"]).label)
    return f"{name} ({Rejection(verdict['reason']).label})" if verdict.get("reason") else name
