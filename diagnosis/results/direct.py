"""Results that pass through no review: a rapid test alone, and a result copied from paper."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from diagnosis import lifecycle, notes, rounds
from diagnosis.films import NOT_REACTIVE, REACTIVE, Films, Finding
from diagnosis.films.thick import NOTHING_COUNTED
from diagnosis.lifecycle import Operation
from diagnosis.models import Note, Patient, Reading, Result, Slide
from diagnosis.results import snapshot, versions
from diagnosis.review.state import ReviewState
from labsite.models import User

ONE_VISIT = timedelta(hours=12)


@dataclass(frozen=True)
class OnPaper:
    """Who read a test that went into the paper register, and when."""

    reader: User
    read_at: datetime


def rapid_test_near(patient: Patient, moment: datetime) -> Slide | None:
    """The patient's latest valid rapid test that was issued alone during the same visit."""
    visit = (moment - ONE_VISIT, moment + ONE_VISIT)
    valid = patient.slides.filter(result__outcome__in=[REACTIVE, NOT_REACTIVE])
    return valid.filter(created_at__range=visit).order_by("created_at").last()


def has_reactive_test(slide: Slide) -> bool:
    """Whether its own rapid test was reactive, or one that was issued alone during the visit."""
    tests = (slide, rapid_test_near(slide.patient, slide.created_at))
    return any(each and each.rapid_test in Slide.REACTIVE for each in tests)


@transaction.atomic
def issue_rapid_test(
    slide: Slide, user: User, *, reason: str = "", paper: OnPaper | None = None
) -> Result:
    """Report a request's rapid test with no film. Doing so again amends it, with a `reason`."""
    slide = Slide.objects.locked(slide.pk)
    lifecycle.require(Operation.ISSUE_RAPID_TEST, slide, user)
    finding = Finding(
        # The other two have the same name as a test and as an outcome.
        outcome=REACTIVE if slide.rapid_test in Slide.REACTIVE else slide.rapid_test,
        urgent=False,
        per_ul=None,
        density_from="",
        inconclusive_because="",
        films=Films(),
        rapid_test=slide.rapid_test,
    )
    note = notes.write(slide, Note.Kind.AMENDMENT, reason, user) if slide.result_id else None
    reading = rounds.first_reading(slide)
    reading.slide = slide
    return _issue(Operation.ISSUE_RAPID_TEST, reading, user, finding, note, paper)


@transaction.atomic
def enter_thick_film(
    slide: Slide, user: User, paper: OnPaper, stated: str, species: list[str], per_ul: int | None
) -> Result:
    """Sign a thick film as the paper register has it: a `StatedOutcome`, with no counts."""
    slide = Slide.objects.locked(slide.pk)
    reading = rounds.first_reading(slide)
    reading.slide, reading.species, reading.field_ids = slide, species, []
    density = {"stated_per_ul": per_ul} if per_ul else {}
    reading.thick_count = {**NOTHING_COUNTED, "stated": stated, **density}
    state = ReviewState(reading)
    reading.finding, reading.snapshot = state.finding.as_dict(), snapshot.take(state, state.finding)
    reading.finished_at, reading.finished_by = timezone.now(), paper.reader
    return _issue(Operation.ENTER_FROM_PAPER, reading, user, state.finding, None, paper)


def _issue(
    operation: Operation,
    reading: Reading,
    user: User,
    finding: Finding,
    note: Note | None,
    paper: OnPaper | None,
) -> Result:
    def append() -> Result:
        reading.save()  # Only now, since the guards would take its count for another's.
        return versions.append(
            reading.slide,
            reading,
            user,
            status=Result.Status.AMENDED if note else Result.Status.FINAL,
            finding=finding,
            taken=snapshot.take(ReviewState(reading), finding),
            note=note,
            signer=paper.reader if paper else user,
            read_at=paper.read_at if paper else None,
        )

    return lifecycle.settle(operation, reading.slide, user, append)
