"""Signing a reading, and the result that follows once enough readers have."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import notes, rounds, signals
from diagnosis.exceptions import Conflict, Forbidden, Refused
from diagnosis.films import POSITIVE, Finding, findings_agree, legacy
from diagnosis.films.thick import EYEPIECE
from diagnosis.models import Field, Note, Reading, Result, Slide, Species, Stage
from diagnosis.results import delivery, snapshot, versions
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
    told: str = "",
) -> Result | None:
    """Finish a reading of any kind, as the signer saw it at that `version` and `revision`.

    Returns the result, or None where another reader is needed or the reading is not diagnostic.
    `told` is who was told of it. While another reader is needed, that makes a preliminary result.
    """
    reading = readings.lock_for_writing(reading, user)
    state = _state_as_seen(reading, user, version, revision)
    if reading.kind != Kind.PRACTICE:
        versions.check_clock(reading.slide)
    if found := blockers.find(state):
        raise Conflict(found[0].code, " ".join(blocker.message for blocker in found))
    if state.finding.outcome != POSITIVE:
        reading.species, reading.stages = [], {}
    elif reading.kind != Kind.FIELD_CHECK:
        _check_answers(state, gametocytes_seen)
    slide = reading.slide
    if reading.kind == Kind.FIRST and slide.result_id:
        reading.amendment_note = notes.write(slide, Note.Kind.AMENDMENT, reason, user)

    reading.field_ids = list(state.fields)
    reading.finding, reading.snapshot = state.finding.as_dict(), snapshot.take(state)
    reading.finished_at, reading.finished_by = timezone.now(), user
    reading.save()
    reading.edits.all().delete()
    if reading.kind != Kind.PRACTICE:
        audit.record("reading.signed", reading, site=slide.site, actor=user)
    signals.reading_finished.send(Reading, reading=reading)
    if not reading.is_diagnostic:
        return None
    result = _advance(slide, reading, user)
    if told.strip() and result:
        delivery.record_call(result, user, told)
    elif told.strip():
        _record_preliminary(state, user, told)
    return result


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
    state = _state_as_seen(reading, user, version, revision)
    for blocker in blockers.unfounded_acceptance(state):
        raise Conflict(blocker.code, blocker.message)
    return _record_preliminary(state, user, told)


def finding_of(signed: Reading | Result) -> Finding:
    """The finding that a reading or a result was signed with."""
    if isinstance(signed, Result):
        return signed.finding
    if signed.finding is None:
        raise ValueError(f"{signed} was never signed")
    if "films" in signed.finding:
        return Finding.from_dict(signed.finding)
    # A check from photos said nothing of the thick film that was entered on the slide.
    hidden = {} if signed.is_diagnostic else {"thick_film": ""}
    return legacy.upgrade(signed.finding, {**(signed.snapshot or {}), **hidden}, signed.species)


def agree(one: Reading | Result, reference: Reading | Result) -> bool:
    """The same outcome, urgency and gametocytes, a close count, and the same species if named."""
    named = [set(each.species) - {Species.UNDETERMINED} for each in (one, reference)]
    same_species = not all(named) or named[0] == named[1]
    return same_species and findings_agree(finding_of(reference), finding_of(one))


def _record_preliminary(state: ReviewState, user: User, told: str) -> Result:
    if state.finding.outcome != POSITIVE:
        raise Refused("no_parasite", _("A preliminary result needs a confirmed parasite."))
    return versions.append(
        state.slide,
        state.reading,
        user,
        status=Result.Status.PRELIMINARY,
        finding=state.finding,
        taken=snapshot.take(state),
        note=notes.write(state.slide, Note.Kind.TOLD, told, user),
    )


def _state_as_seen(reading: Reading, user: User, version: int, revision: int) -> ReviewState:
    if not readings.may_confirm(reading, user):
        raise Forbidden("reviewer_only", _("Only a reviewer can do this."))
    labelling.require_version(reading, version)
    if reading.is_diagnostic and revision != reading.slide.revision:
        raise Conflict("slide_changed", _("The slide has just changed. Look again, then sign."))
    return ReviewState(reading)


def _check_answers(state: ReviewState, gametocytes_seen: bool | None) -> None:
    """Refuse a positive reading that lacks its species or density, or contradicts itself."""
    reading, finding, thick = state.reading, state.finding, state.finding.films.thick
    is_counted = any(count.asexual or count.gametocytes for _film, count in finding.films)
    if not reading.species:
        if is_counted:
            raise Refused("species_required", _("Choose the species, or say it is not determined."))
        # A thick film that was only entered on the slide names no species.
        reading.species = [Species.UNDETERMINED.value]
    # A photo may show parasites and no white cell. At the eyepiece, they can always be counted.
    if finding.per_ul is None and thick and thick.method == EYEPIECE:
        raise Refused("white_cells_required", _("Count white cells too: the density needs them."))
    # A tally has its own count of gametocytes. In photos, one with no stage passes for asexual.
    from_photos = snapshot.films_from_photos(state)
    if gametocytes_seen is None and any(
        count.outcome == POSITIVE for film, count in finding.films if film.name in from_photos
    ):
        raise Refused("gametocytes_required", _("Say whether you saw gametocytes."))
    named = any(Stage.GAMETOCYTE in stages for stages in reading.stages.values())
    if (gametocytes_seen or named) and not finding.has_gametocytes:
        raise Refused(
            "gametocytes_unmarked",
            _("Mark the gametocytes first, so that they are not counted as asexual parasites."),
        )
    if gametocytes_seen is False and finding.has_gametocytes:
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
        if agree(reading, first):
            return _conclude(slide, first, user, first.amendment_note, cosigner=user)
        rounds.enter(slide, Slide.State.THIRD)
        return None
    return _conclude(slide, reading, user, first.amendment_note)


def _conclude(
    slide: Slide, reading: Reading, actor: User, note: Note | None, cosigner: User | None = None
) -> Result:
    result = versions.append(
        slide,
        reading,
        actor,
        status=Result.Status.AMENDED if slide.result_id else Result.Status.FINAL,
        finding=finding_of(reading),
        taken=reading.snapshot,
        signer=reading.finished_by,
        cosigner=cosigner,
        note=note,
    )
    slide.result, slide.amendment_cause = result, ""
    slide.save(update_fields=["result", "amendment_cause"])
    rounds.enter(slide, Slide.State.SIGNED)
    _mark_fields(slide, reading)
    signals.result_signed.send(Result, result=result)
    return result


def _mark_fields(slide: Slide, reading: Reading) -> None:
    verdicts = {verdict.field_id: verdict for verdict in reading.verdicts.all()}
    fields = list(slide.fields.only("pk", "slide"))
    for field in fields:
        verdict = verdicts.get(field.pk)
        field.rejection = verdict.reason if verdict else ""
        field.checked_in = reading if verdict and verdict.name == verdict.Name.CHECKED else None
    Field.objects.bulk_update(fields, ["rejection", "checked_in"])
