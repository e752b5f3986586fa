"""Reading a signed slide again, for a cross-check or for practice."""

from typing import NamedTuple

from django.db.models import CharField, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Cast
from django.utils import timezone

from diagnosis.films import PHOTOS, POSITIVE, Opinion, assess, conclude
from diagnosis.models import Edit, Field, Label, Reading, Result
from diagnosis.review import readings
from diagnosis.review.state import ReadCell, ReviewState
from labsite.models import AuditEntry, User

PHOTOS_DELETED = Exists(
    Field.objects.filter(slide=OuterRef("slide"), photo_deleted_at__isnull=False)
)
THIN_SHOWS_OUTCOME = Q(
    thin_outcome=F("outcome"),
    figures__films__thin__method=PHOTOS,
    figures__films__thin__red_cells__gt=0,
) & ~Q(figures__films__thin__inconclusive_because="parasites_set_aside")
THICK_SHOWS_OUTCOME = Q(thick_outcome=POSITIVE, figures__films__thick__method=PHOTOS)
SAMPLED = Exists(Label.objects.filter(reading=OuterRef("reading"), weight__gt=1))
# Matches results whose outcome can be seen in their photos, and that still have these.
REREADABLE = (
    Q(snapshot__method="photos", patient__identity__isnull=False)
    & (THIN_SHOWS_OUTCOME | THICK_SHOWS_OUTCOME)
    & ~PHOTOS_DELETED
)


class Differences(NamedTuple):
    """Parasites that only one of two readers confirmed."""

    only_in_result: list[ReadCell]
    only_in_reread: list[ReadCell]


def can_reread(result: Result) -> bool:
    return Result.objects.filter(REREADABLE, pk=result.pk).exists()


def has_read(user: User, slide: str = "pk") -> Q:
    """Match the slides that `user` has worked on in any reading, practice included.

    `slide` is the column of the filtered model that holds the slide's id.
    """
    # The trail also knows of labels that someone else has since replaced.
    edited = AuditEntry.objects.filter(
        target_type=Reading._meta.label_lower,
        target_id=Cast(OuterRef("pk"), CharField()),
        actor=user,
    )
    took_part = Q(reader=user) | Q(finished_by=user) | Q(results__signer=user) | Q(Exists(edited))
    return Q(Exists(Reading.objects.filter(took_part, slide=OuterRef(slide))))


def start(result: Result, kind: Reading.Kind, reader: User, glass: bool = False) -> Reading:
    """Open a reading of the photos that the result counted, or of the glass with no photo."""
    field_ids = [] if glass else result.snapshot["counted_fields"]
    return readings.start(result.slide, kind, reader, field_ids)


def close(unfinished: QuerySet[Reading]) -> None:
    """End readings without a finding, which also ends their readers' blinding."""
    unfinished = unfinished.filter(finished_at=None)
    Edit.objects.filter(reading__in=unfinished).delete()
    unfinished.update(finished_at=timezone.now())


def compared(result: Result, reread: Reading) -> tuple[Opinion, Opinion]:
    """A result and a later reading, on the same terms.

    The result's limits judge both, so that a changed setting is no difference. A reading of the
    photos is set against the films that the result counted in photos.
    """
    conditions, signed = result.conditions, result.finding
    tallies = ReviewState(reread).totals.tallies
    if reread.field_ids:
        counts = [c for c in signed.counts if c.method == PHOTOS and not c.by_second_reader]
        signed = conclude(counts, conditions, result.species, signed.chosen)
        tallies = [each for each in tallies if each.film in {count.film for count in counts}]
    again = assess(conditions, tallies, reread.species, reread.opinion.finding.chosen)
    return (
        Opinion(signed, result.species if signed.outcome == POSITIVE else [], result.signer_id),
        Opinion(again, reread.species, reread.finished_by_id),
    )


def differences(reread: Reading, result: Result) -> Differences:
    if not reread.field_ids:
        return Differences([], [])
    signed, again = ReviewState(result.reading), ReviewState(reread)
    return Differences(_missed(signed, by=again), _missed(again, by=signed))


def _missed(state: ReviewState, by: ReviewState) -> list[ReadCell]:
    """A suspect that was not in the other reader's sample is no difference."""
    unasked = {cell.ref for cell in by.notable if cell.is_unjudged}
    return _without([cell for cell in state.parasites if cell.ref not in unasked], by.parasites)


def _without(cells: list[ReadCell], others: list[ReadCell]) -> list[ReadCell]:
    refs, other_refs = ({cell.ref for cell in each} for each in (cells, others))
    # Two people who add the same missed cell give it different keys.
    unmatched = [other for other in others if other.ref not in refs]
    return [
        cell
        for cell in cells
        if cell.ref not in other_refs and not any(_holds(other, cell) for other in unmatched)
    ]


def _holds(outer: ReadCell, cell: ReadCell) -> bool:
    x0, y0, x1, y1 = outer.box
    x, y = (cell.box[0] + cell.box[2]) / 2, (cell.box[1] + cell.box[3]) / 2
    return outer.field_id == cell.field_id and x0 <= x <= x1 and y0 <= y <= y1
