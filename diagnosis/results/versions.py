"""The versions of a slide's result: adding one, and telling which one stands."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from diagnosis.exceptions import Conflict
from diagnosis.films import SHOW_MALARIA, Finding
from diagnosis.models import Note, PatientIdentity, Reading, Result, Slide
from diagnosis.models.results import ResultSubject
from diagnosis.results import delivery, snapshot
from labsite import audit, clock
from labsite.models import User


def standing(slide: Slide) -> Result | None:
    """The version to act on. `Result.objects.standing` is the same rule as a query."""
    results = slide.results.all()  # May be prefetched.
    if slide.state == Slide.State.SIGNED:
        return next((each for each in results if each.pk == slide.result_id), None)
    return max(results, key=lambda each: each.version, default=None)


def check_clock(slide: Slide) -> None:
    """Refuse to date a signature by a clock that is plainly wrong."""
    try:
        with timezone.override(slide.site.zone):
            clock.check()
    except clock.WrongClock as error:
        raise Conflict("wrong_clock", str(error)) from error


def append(
    slide: Slide,
    reading: Reading,
    actor: User,
    *,
    status: Result.Status,
    finding: Finding,
    taken: Any,
    note: Note | None,
    signer: User | None = None,
    cosigner: User | None = None,
    read_at: datetime | None = None,
) -> Result:
    """Store the next version of a locked slide's result, with all that it prints.

    `read_at` dates one that `actor` copies from paper. The ward has that already.
    """
    check_clock(slide)
    signer, earlier, is_void = signer or actor, standing(slide), status == Result.Status.VOID
    is_reversal = earlier and (earlier.outcome in SHOW_MALARIA) != (finding.outcome in SHOW_MALARIA)
    printed: dict[str, Any] = {**snapshot.printed(slide.site, signer, cosigner)}
    paper = {"signed_at": read_at, "printed": printed | snapshot.entered_now(actor)}
    result = Result.objects.create(
        site=slide.site,
        slide=slide,
        patient_id=slide.patient_id,
        version=slide.results.count() + 1,
        status=status,
        reading=reading,
        signer=signer,
        cosigner=cosigner,
        note=note,
        comment_id=None if is_void else reading.comment_id,
        reverses=earlier if is_reversal and not is_void else None,
        species=[] if is_void else reading.species,
        snapshot=taken,
        **(paper if read_at else {"printed": printed}),
        **Result.columns(finding),
    )
    identity = PatientIdentity.objects.get(patient=slide.patient_id)
    ResultSubject.objects.create(
        site=slide.site,
        result=result,
        identity=identity,
        patient_code=identity.code,
        slide_code=slide.code,
        **{name: getattr(identity, name) for name in ResultSubject.COPIED},
    )
    if not read_at:
        delivery.start(result, earlier)
    audit.record(
        "result.from_paper" if read_at else f"result.{status}",
        slide,
        site=slide.site,
        actor=actor,
        before={"result": slide.result_id} if slide.result_id else None,
        after={"result": result.pk, "version": result.version},
    )
    return result
