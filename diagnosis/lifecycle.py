"""A slide's states, the operations that move it between them, and what guards each.

Every operation on a slide goes through `require` or `perform`, with the slide locked. Pages ask
`offered`, so that they show only what would be allowed.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import partial

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from diagnosis import rounds, signals
from diagnosis.exceptions import Conflict
from diagnosis.models import Result, Slide
from labsite import audit
from labsite.access import has_role, require_role
from labsite.models import Role, User

State = Slide.State
Cause = Slide.AmendmentCause
OPEN, SECOND, THIRD, SIGNED = State.OPEN, State.SECOND, State.THIRD, State.SIGNED
WITHDRAWN, VOID, IMPORTED = State.WITHDRAWN, State.VOID, State.IMPORTED
QUEUED = Slide.QUEUED
Guard = Callable[[Slide, User | None], None]


class Operation(StrEnum):
    READ = auto()
    AWAIT_SECOND = auto()
    AWAIT_THIRD = auto()
    SIGN = auto()
    ISSUE_RAPID_TEST = auto()
    ENTER_FROM_PAPER = auto()
    REOPEN = auto()
    CALL_OFF = auto()
    EDIT = auto()
    CHANGE_PHOTOS = auto()
    GIVE_PHOTO = auto()
    MOVE = auto()
    REFER = auto()
    WITHDRAW = auto()
    RESTORE = auto()
    VOID = auto()


def _not_erased(slide: Slide, user: User | None) -> None:
    slide.patient.refuse_if_erased()


def _not_blinded(slide: Slide, user: User | None) -> None:
    if user and slide.is_blinded_for(user):
        raise Conflict("blinded", _("Finish your blinded reading of this slide first."))


def _not_in_use(slide: Slide, user: User | None) -> None:
    if slide.is_leased and slide.lease_holder != user:
        message = _("%(name)s is working on this slide.")
        raise Conflict("leased", message % {"name": slide.lease_holder})


def _has_result(slide: Slide, user: User | None) -> None:
    if not slide.results.exists():
        raise Conflict("no_result", _("This slide has no result to void."))


def _has_no_result(slide: Slide, user: User | None) -> None:
    if slide.results.exists():
        raise Conflict(
            "has_result",
            _("A result has gone out for this patient. Void it, or move some fields and amend it."),
        )


def _is_untouched(slide: Slide) -> bool:
    has_work = Q(thick_count__isnull=False) | Q(manual_count__isnull=False) | Q(comment__gt=0)
    worked_on = slide.readings.filter(has_work, round=slide.round)
    return not (slide.fields_total or slide.results.exists() or worked_on.exists())


def _is_empty(slide: Slide, user: User | None) -> None:
    if not _is_untouched(slide):
        message = _("Only a slide with no photo, count, comment or result can be withdrawn.")
        raise Conflict("not_empty", message)


def _has_rapid_test_alone(slide: Slide, user: User | None) -> None:
    if not slide.is_rapid_test:
        _has_no_film(slide, user)
    if not slide.rapid_test:
        raise Conflict("rapid_test", _("Choose the rapid test’s result."))


def _has_no_film(slide: Slide, user: User | None) -> None:
    if not _is_untouched(slide):
        raise Conflict("has_film", _("This slide already has a photo, a count or a result."))


def _is_microscopy(slide: Slide, user: User | None) -> None:
    if slide.is_rapid_test:
        raise Conflict("no_film", _("This is a rapid test alone. Edit its details to amend it."))


def _amendment_is_optional(slide: Slide, user: User | None) -> None:
    if slide.result is None or slide.amendment_cause != Cause.REQUESTED:
        raise Conflict("amendment_needed", _("This amendment cannot be called off."))
    if slide.results.filter(version__gt=slide.result.version).exists():
        message = _("A preliminary result has gone out since. Sign the amendment to settle it.")
        raise Conflict("preliminary_sent", message)


@dataclass(frozen=True)
class Transition:
    sources: Collection[State]
    # None where the operation itself changes no state. It may still call `changed`.
    target: State | None
    role: Role
    guards: tuple[Guard, ...] = ()
    # The refusal's code in any other state.
    code: str = "not_in_queue"


Op, READER, REVIEWER = Operation, Role.MICROSCOPIST, Role.REVIEWER
UNDISTURBED = (_not_erased, _not_blinded, _not_in_use)
LIVE = (*QUEUED, SIGNED)

TRANSITIONS = {
    Op.READ: Transition(QUEUED, None, READER),
    Op.AWAIT_SECOND: Transition([OPEN], SECOND, REVIEWER),
    Op.AWAIT_THIRD: Transition([SECOND], THIRD, REVIEWER),
    Op.SIGN: Transition(QUEUED, SIGNED, REVIEWER),
    # From signed, it amends a rapid test alone, which so never enters the queue.
    Op.ISSUE_RAPID_TEST: Transition(
        [OPEN, SIGNED], SIGNED, READER, (*UNDISTURBED, _has_rapid_test_alone)
    ),
    Op.ENTER_FROM_PAPER: Transition([OPEN], SIGNED, REVIEWER, (*UNDISTURBED, _has_no_film)),
    Op.REOPEN: Transition(
        [SECOND, THIRD, SIGNED], OPEN, REVIEWER, (*UNDISTURBED, _is_microscopy), "not_signed"
    ),
    Op.CALL_OFF: Transition(
        [OPEN], SIGNED, REVIEWER, (_amendment_is_optional, *UNDISTURBED), "amendment_needed"
    ),
    Op.EDIT: Transition([*LIVE, WITHDRAWN, IMPORTED], None, READER, (_not_erased,)),
    Op.CHANGE_PHOTOS: Transition([*LIVE, WITHDRAWN], None, READER, (_not_erased,)),
    # A void slide's photos are somebody else's, so they may still leave it.
    Op.GIVE_PHOTO: Transition([*LIVE, WITHDRAWN, VOID], None, READER, (_not_erased,)),
    Op.MOVE: Transition([*LIVE, WITHDRAWN], None, READER, (_not_erased, _has_no_result)),
    Op.REFER: Transition(
        LIVE, None, REVIEWER, (_not_erased, _not_blinded, _is_microscopy), "not_clinical"
    ),
    Op.WITHDRAW: Transition(
        [OPEN], WITHDRAWN, READER, (_not_erased, _is_empty, _not_in_use), "not_empty"
    ),
    Op.RESTORE: Transition([WITHDRAWN], OPEN, READER, (_not_erased,), "not_withdrawn"),
    Op.VOID: Transition(LIVE, VOID, REVIEWER, (_has_result, *UNDISTURBED), "no_result"),
}

WHY_NOT: dict[str, StrOrPromise] = {
    OPEN: gettext_lazy("This slide is still to be reviewed."),
    SECOND: gettext_lazy("This slide awaits another reader."),
    THIRD: gettext_lazy("This slide awaits another reader."),
    SIGNED: gettext_lazy("This slide is signed, and no longer in the queue."),
    WITHDRAWN: gettext_lazy("This slide was withdrawn. Bring it back first."),
    VOID: gettext_lazy("This slide is void, and cannot be changed."),
    IMPORTED: gettext_lazy("This slide belongs to an imported set, which cannot be changed."),
}
# For the operations that every other state allows.
CODES_OF_STATES: dict[str, str] = {VOID: "void_slide", IMPORTED: "imported_slide"}


def require(operation: Operation, slide: Slide, user: User | None) -> None:
    """Refuse the operation unless the slide's state, the person's role and its guards allow it."""
    if user:
        require_role(user, slide.site, TRANSITIONS[operation].role)
    _check(operation, slide, user)


def perform(operation: Operation, slide: Slide, user: User) -> None:
    """`require` the operation, and move the slide to the state that it leads to."""
    require(operation, slide, user)
    target = TRANSITIONS[operation].target
    if target == OPEN:
        _reopen(slide, Cause.REQUESTED, user)
        rounds.recount(slide)
    elif target:
        _enter(slide, target)


def settle(operation: Operation, slide: Slide, user: User, issue: Callable[[], Result]) -> Result:
    """Sign or void a slide with the result that `issue` stores, and announce that it stands."""
    require(operation, slide, user)
    result = issue()
    target = TRANSITIONS[operation].target
    assert target
    slide.result = result if target == SIGNED else None
    slide.save(update_fields=["result"])
    _enter(slide, target)
    signals.result_stands.send(Result, result=result)
    return result


def changed(slide: Slide, cause: Slide.AmendmentCause, actor: User | None) -> None:
    """Say that what a signature covers has changed. A slide that anybody signed is reopened."""
    if slide.is_closed or (slide.state == WITHDRAWN and cause == Cause.FIELD_ADDED):
        _reopen(slide, cause, actor)
    elif slide.amendment_cause == Cause.REQUESTED:
        slide.amendment_cause = cause  # It can no longer be called off.
        slide.save(update_fields=["amendment_cause"])
    rounds.recount(slide)
    if cause != Cause.FIELD_ADDED:  # Nobody has counted anything in a new photo.
        signals.slide_changed.send(Slide, slide=slide)


def close_for_erasure(slide: Slide) -> None:
    """An erased patient's slide cannot be read, so it leaves the queue as it last stood."""
    if slide.state in QUEUED:
        _enter(slide, SIGNED if slide.result_id else WITHDRAWN)


def offered(slide: Slide, user: User) -> dict[str, Callable[[], bool]]:
    """`allows` for templates, which write `can.withdraw`."""
    return {each.value: partial(allows, each, slide, user) for each in Operation}


def allows(operation: Operation, slide: Slide, user: User) -> bool:
    try:
        _check(operation, slide, user)
    except Conflict:
        return False
    return has_role(user, slide.site, TRANSITIONS[operation].role)


def _check(operation: Operation, slide: Slide, user: User | None) -> None:
    transition = TRANSITIONS[operation]
    if slide.state not in transition.sources:
        is_change = WITHDRAWN in transition.sources and not transition.target
        code = CODES_OF_STATES[slide.state] if is_change else transition.code
        raise Conflict(code, str(WHY_NOT[slide.state]))
    for guard in transition.guards:
        guard(slide, user)


def _enter(slide: Slide, state: State) -> None:
    """Change state. That ends the readings under way, the lease, and any amendment."""
    rounds.close_open_readings(slide)
    slide.state, slide.handed_over = state, False
    slide.lease_holder = slide.lease_expires_at = None
    if state not in QUEUED:
        slide.amendment_cause = ""
    lease = ("lease_holder", "lease_expires_at")
    slide.save(update_fields=["state", "handed_over", "amendment_cause", *lease])


def _reopen(slide: Slide, cause: Slide.AmendmentCause, actor: User | None) -> None:
    """Start a new round, with a first reading that goes on from where the last one ended."""
    slide.patient.refuse_if_erased()
    source = rounds.latest_reading(slide)
    before = {"state": slide.state}
    if slide.state not in QUEUED:
        slide.waiting_since = timezone.now()
        slide.counted_urgent = bool(slide.result and slide.result.urgent)
    if slide.result_id and slide.amendment_cause in ("", Cause.REQUESTED):
        slide.amendment_cause = cause
    slide.round += 1
    slide.save(update_fields=["round", "waiting_since", "counted_urgent"])
    _enter(slide, OPEN)
    reading = rounds.first_reading(slide)
    rounds.copy_work(source, reading)
    if not slide.result_id:
        reading.viewers.set(source.viewers.all())
    after = {"state": slide.state, "cause": cause}
    audit.record("slide.reopened", slide, site=slide.site, actor=actor, before=before, after=after)
