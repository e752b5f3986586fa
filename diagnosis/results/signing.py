"""Signing a reading, and the result that follows once enough readers have."""

from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import notes, rounds, signals
from diagnosis.exceptions import Conflict, Forbidden, Refused
from diagnosis.films.parasitaemia import POSITIVE, Finding, findings_agree
from diagnosis.models import Field, Note, Reading, Result, Slide, Species
from diagnosis.results import snapshot
from diagnosis.review import blockers, labelling, readings
from diagnosis.review.state import ReviewState
from labsite import audit
from labsite.models import User

Kind = Reading.Kind


@transaction.atomic
def sign(
    reading: Reading,
    user: User,
    *,
    version: int,
    revision: int,
    gametocytes_seen: bool | None = None,
    reason: str = "",
) -> Result | None:
    """Finish a reading of any kind, as the signer saw it at that `version` and `revision`.

    Returns the result, or None where another reader is needed or the reading is not diagnostic.
    """
    reading = readings.lock_for_writing(reading, user)
    sheet = _sheet_as_seen(reading, user, version, revision)
    if found := blockers.find(sheet):
        raise Conflict(found[0].code, " ".join(blocker.message for blocker in found))
    if sheet.finding.outcome != POSITIVE:
        reading.species = []
    elif reading.kind != Kind.FIELD_CHECK:
        _check_answers(sheet, gametocytes_seen)
    slide = reading.slide
    if reading.kind == Kind.FIRST and slide.result_id:
        reading.amendment_note = notes.write(slide, Note.Kind.AMENDMENT, reason, user)

    reading.field_ids = list(sheet.fields)
    reading.finding, reading.snapshot = asdict(sheet.finding), snapshot.take(sheet)
    reading.finished_at, reading.finished_by = timezone.now(), user
    reading.save()
    reading.edits.all().delete()
    if reading.kind != Kind.PRACTICE:
        audit.record("reading.signed", reading, site=slide.site, actor=user)
    signals.reading_finished.send(Reading, reading=reading)
    return _advance(slide, reading, user) if reading.is_diagnostic else None


@transaction.atomic
def send_preliminary(
    reading: Reading, user: User, *, version: int, revision: int, told: str
) -> Result:
    """Report the parasites confirmed so far, and record who was told. The slide stays open."""
    slide = Slide.objects.locked(reading.slide_id)
    reading = Reading.objects.visible_to(user).get(pk=reading.pk)
    reading.slide = slide
    if reading.finished_at is None:
        reading = readings.lock_for_writing(reading, user)
    if not reading.is_diagnostic or reading.round != slide.round or slide.state not in Slide.QUEUED:
        raise Conflict("not_in_queue", _("This slide is no longer in the queue."))
    sheet = _sheet_as_seen(reading, user, version, revision)
    if sheet.finding.outcome != POSITIVE:
        raise Refused("no_parasite", _("A preliminary result needs a confirmed parasite."))
    for blocker in blockers.unfounded_acceptance(sheet):
        raise Conflict(blocker.code, blocker.message)
    return _record(
        slide,
        reading,
        user,
        status=Result.Status.PRELIMINARY,
        signer=user,
        note=notes.write(slide, Note.Kind.TOLD, told, user),
        snapshot=snapshot.take(sheet),
        **asdict(sheet.finding),
    )


def finding_of(signed: Reading | Result) -> Finding:
    if isinstance(signed, Result):
        return signed.finding
    if signed.finding is None:
        raise ValueError(f"{signed} was never signed")
    return Finding(**signed.finding)


def agree(one: Reading | Result, other: Reading | Result) -> bool:
    """The same outcome, urgency and gametocytes, a close count, and the same species if named."""
    named = [set(each.species) - {Species.UNDETERMINED} for each in (one, other)]
    same_species = not all(named) or named[0] == named[1]
    return same_species and findings_agree(finding_of(one), finding_of(other))


def _sheet_as_seen(reading: Reading, user: User, version: int, revision: int) -> ReviewState:
    if not readings.may_confirm(reading, user):
        raise Forbidden("reviewer_only", _("Only a reviewer can do this."))
    labelling.require_version(reading, version)
    if reading.is_diagnostic and revision != reading.slide.revision:
        raise Conflict("slide_changed", _("The slide has just changed. Look again, then sign."))
    return ReviewState(reading)


def _check_answers(sheet: ReviewState, gametocytes_seen: bool | None) -> None:
    if not sheet.reading.species:
        raise Refused("species_required", _("Choose the species, or say it is not determined."))
    if gametocytes_seen is None:
        raise Refused("gametocytes_required", _("Say whether you saw gametocytes."))
    if gametocytes_seen and not sheet.counts.gametocytes:
        raise Refused(
            "gametocytes_unmarked",
            _("Mark the gametocytes first, so that they are not counted as asexual parasites."),
        )
    if not gametocytes_seen and sheet.counts.gametocytes:
        raise Refused("gametocytes_marked", _("Some cells are marked as gametocytes."))


def _advance(slide: Slide, reading: Reading, user: User) -> Result | None:
    rounds.close_open_readings(slide)
    first = rounds.first_reading(slide)
    if reading.kind == Kind.FIRST:
        # An amendment that finds what two readers already signed needs no further reader.
        if slide.site.second_reader and not (slide.result and agree(reading, slide.result)):
            rounds.enter(slide, Slide.State.SECOND)
            return None
    elif reading.kind == Kind.SECOND:
        if agree(first, reading):
            return _conclude(slide, first, user, first.amendment_note, cosigner=user)
        rounds.enter(slide, Slide.State.THIRD)
        return None
    return _conclude(slide, reading, user, first.amendment_note)


def _conclude(
    slide: Slide, reading: Reading, actor: User, note: Note | None, cosigner: User | None = None
) -> Result:
    result = _record(
        slide,
        reading,
        actor,
        status=Result.Status.AMENDED if slide.result_id else Result.Status.FINAL,
        signer=reading.finished_by,
        cosigner=cosigner,
        note=note,
        snapshot=reading.snapshot,
        **asdict(finding_of(reading)),
    )
    slide.result, slide.amendment_cause = result, ""
    slide.save(update_fields=["result", "amendment_cause"])
    rounds.enter(slide, Slide.State.SIGNED)
    _mark_fields(slide, reading)
    signals.result_signed.send(Result, result=result)
    return result


def _record(slide: Slide, reading: Reading, actor: User, **values: Any) -> Result:
    result = Result.objects.create(
        site=slide.site,
        slide=slide,
        patient_id=slide.patient_id,
        version=slide.results.aggregate(last=Max("version", default=0))["last"] + 1,
        reading=reading,
        species=reading.species,
        **values,
    )
    audit.record(
        f"result.{result.status}",
        slide,
        site=slide.site,
        actor=actor,
        before={"result": slide.result_id} if slide.result_id else None,
        after={"result": result.pk, "version": result.version},
    )
    return result


def _mark_fields(slide: Slide, reading: Reading) -> None:
    verdicts = {verdict.field_id: verdict for verdict in reading.verdicts.all()}
    fields = list(slide.fields.only("pk", "slide"))
    for field in fields:
        verdict = verdicts.get(field.pk)
        field.rejection = verdict.reason if verdict else ""
        field.checked_in = reading if verdict and verdict.name == verdict.Name.CHECKED else None
    Field.objects.bulk_update(fields, ["rejection", "checked_in"])
