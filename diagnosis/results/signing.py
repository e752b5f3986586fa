"""Signing a reading, and the result that follows once enough readers have."""

from functools import partial

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis import films, lifecycle, notes, rounds, signals
from diagnosis.exceptions import Conflict, Forbidden, Refused
from diagnosis.films import EYEPIECE, PHOTOS, POSITIVE, Finding
from diagnosis.lifecycle import Operation
from diagnosis.models import Field, Label, Note, Reading, Result, Slide, Species, Stage
from diagnosis.results import delivery, other_readers, snapshot, versions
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
    count: str = "",
    reason: str = "",
    told: str = "",
    overrule_readers: bool = False,
) -> Result | None:
    """Finish a reading of any kind, as the signer saw it at that `version` and `revision`.

    Returns the result, or None where another reader is needed or the reading is not diagnostic.
    `count` is the id of the count to go by, where two are far apart.
    `told` is who was told of it. While another reader is needed, that makes a preliminary result.
    A third reader needs `overrule_readers` to drop parasites or urgency that both others found.
    """
    reading = readings.lock_for_writing(reading, user)
    state = _state_as_seen(reading, user, version, revision)
    if reading.kind != Kind.PRACTICE:
        versions.check_clock(reading.slide)
    if found := blockers.find(state):
        raise Conflict(found[0].code, " ".join(blocker.message for blocker in found))
    finding = _chosen_finding(state, count)
    if finding.outcome != POSITIVE:
        reading.species, reading.stages = [], {}
    elif reading.kind != Kind.FIELD_CHECK:
        _check_answers(reading, finding, gametocytes_seen)
    slide = reading.slide
    if reading.kind == Kind.FIRST and slide.result_id:
        reading.amendment_note = notes.write(slide, Note.Kind.AMENDMENT, reason, user)

    reading.field_ids = list(state.fields)
    reading.finding, reading.snapshot = finding.as_dict(), snapshot.take(state, finding)
    reading.finished_at, reading.finished_by = timezone.now(), user
    if reading.kind == Kind.THIRD and not overrule_readers:
        other_readers.refuse_to_overrule_both(slide, reading)
    reading.save()
    reading.edits.all().delete()
    _weigh_labels(state)
    if reading.kind != Kind.PRACTICE:
        audit.record("reading.signed", reading, site=slide.site, actor=user)
    signals.reading_finished.send(Reading, reading=reading)
    if not reading.is_diagnostic:
        return None
    result = _advance(slide, reading, user)
    if told.strip() and result:
        delivery.record_call(result, user, told)
    elif told.strip():
        _record_preliminary(state, finding, user, told)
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
    lifecycle.require(Operation.READ, slide, user)
    if not reading.is_diagnostic or reading.round != slide.round:
        raise Conflict("not_in_queue", _("This slide is no longer in the queue."))
    state = _state_as_seen(reading, user, version, revision)
    for blocker in blockers.unfounded_acceptance(state):
        raise Conflict(blocker.code, blocker.message)
    finding = reading.opinion.finding if reading.finding else state.finding
    return _record_preliminary(state, finding, user, told)


def _chosen_finding(state: ReviewState, count: str) -> Finding:
    choices = films.disputed(state.finding.counts)
    if choices and count not in [each.id for each in choices]:
        raise Refused("count_required", _("The counts differ greatly. Choose the one to report."))
    return state.totals.finding_by(count)


def _record_preliminary(state: ReviewState, finding: Finding, user: User, told: str) -> Result:
    if finding.outcome != POSITIVE:
        raise Refused("no_parasite", _("A preliminary result needs a confirmed parasite."))
    return versions.append(
        state.slide,
        state.reading,
        user,
        status=Result.Status.PRELIMINARY,
        finding=finding,
        taken=snapshot.take(state, finding),
        note=notes.write(state.slide, Note.Kind.TOLD, told, user),
    )


def _state_as_seen(reading: Reading, user: User, version: int, revision: int) -> ReviewState:
    if not readings.may_confirm(reading, user):
        raise Forbidden("reviewer_only", _("Only a reviewer can do this."))
    labelling.require_version(reading, version)
    if reading.is_diagnostic and revision != reading.slide.revision:
        raise Conflict("slide_changed", _("The slide has just changed. Look again, then sign."))
    return ReviewState(reading)


def _check_answers(reading: Reading, finding: Finding, gametocytes_seen: bool | None) -> None:
    """Refuse a positive reading that lacks its species or density, or contradicts itself."""
    thick = finding.films.thick
    is_counted = any(count.asexual or count.gametocytes for count in finding.counts)
    if not reading.species:
        if is_counted:
            raise Refused("species_required", _("Choose the species, or say it is not determined."))
        # A thick film that was reported without its counts names no species.
        reading.species = [Species.UNDETERMINED.value]
    # A photo may show parasites and no white cell. At the eyepiece, they can always be counted.
    if finding.per_ul is None and thick and thick.method == EYEPIECE:
        raise Refused("white_cells_required", _("Count white cells too: the density needs them."))
    # A tally has its own count of gametocytes. In photos, one with no stage passes for asexual.
    if gametocytes_seen is None and any(
        count.outcome == POSITIVE and count.method == PHOTOS for _film, count in finding.films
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
    """Ask for the next reader, or issue the result."""
    first, opinion = rounds.first_reading(slide), reading.opinion
    if reading.kind == Kind.FIRST:
        # An amendment that finds what two readers already signed needs no further reader.
        is_known = slide.result and films.compare(slide.result.opinion, opinion).agrees
        if slide.site.second_reader and not is_known:
            lifecycle.perform(Operation.AWAIT_SECOND, slide, user)
            return None
    elif reading.kind == Kind.SECOND:
        if not films.compare(first.opinion, opinion).agrees:
            lifecycle.perform(Operation.AWAIT_THIRD, slide, user)
            return None
        return _issue(slide, first, user, first.amendment_note, cosigner=user)
    return _issue(slide, reading, user, first.amendment_note)


def _issue(
    slide: Slide, reading: Reading, actor: User, note: Note | None, cosigner: User | None = None
) -> Result:
    finding, others = other_readers.combine(slide, reading)
    _mark_fields(slide, reading)
    append = partial(
        versions.append,
        slide,
        reading,
        actor,
        status=Result.Status.AMENDED if slide.result_id else Result.Status.FINAL,
        finding=finding,
        taken={**(reading.snapshot or {}), "other_readers": others},
        signer=reading.finished_by,
        cosigner=cosigner,
        note=note,
    )
    return lifecycle.settle(Operation.SIGN, slide, actor, append)


def _weigh_labels(state: ReviewState) -> None:
    """Record how many suspects each label of a random sample stands for, for learning."""
    weights = {
        ref: n for each in state.totals.questions.values() for ref, n in each.weights.items()
    }
    changed = []
    for field_id, field in state.fields.items():
        for key, label in field.labels.items():
            if label.weight != (weight := weights.get(f"{field_id}:{key}", 1)):
                label.weight = weight
                changed.append(label)
    Label.objects.bulk_update(changed, ["weight"])


def _mark_fields(slide: Slide, reading: Reading) -> None:
    verdicts = {verdict.field_id: verdict for verdict in reading.verdicts.all()}
    fields = list(slide.fields.only("pk", "slide"))
    for field in fields:
        verdict = verdicts.get(field.pk)
        field.rejection = verdict.reason if verdict else ""
        field.checked_in = reading if verdict and verdict.name == verdict.Name.CHECKED else None
    Field.objects.bulk_update(fields, ["rejection", "checked_in"])
