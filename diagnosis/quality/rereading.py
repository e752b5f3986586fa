"""Reading a signed slide again, from the photos that its result counted."""

from dataclasses import asdict
from typing import NamedTuple

from django.db.models import CharField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Cast
from django.utils import timezone

from diagnosis.films.parasitaemia import Counts, assess
from diagnosis.models import Edit, Reading, Result
from diagnosis.results.signing import finding_of
from diagnosis.review import readings
from diagnosis.review.state import ReadCell, ReviewState
from labsite.models import AuditEntry, User

# Matches results that rest on their counted photos and on nothing else, and still have them.
REREADABLE = Q(snapshot__method="photos", red_cells__gt=0, patient__identity__isnull=False) & ~Q(
    inconclusive_because="parasites_set_aside"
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


def start(result: Result, kind: Reading.Kind, reader: User) -> Reading:
    return readings.start(result.slide, kind, reader, result.snapshot["counted_fields"])


def close(unfinished: QuerySet[Reading]) -> None:
    """End readings without a finding, which also ends their readers' blinding."""
    unfinished = unfinished.filter(finished_at=None)
    Edit.objects.filter(reading__in=unfinished).delete()
    unfinished.update(finished_at=timezone.now())


def on_same_terms(reread: Reading, result: Result) -> Reading:
    """An unsaved copy judged by the result's limits, so that a changed setting is no difference."""
    seen = finding_of(reread)
    set_aside = reread.snapshot["set_aside"] if reread.snapshot else 0
    finding = assess(
        Counts(seen.red_cells, seen.asexual, seen.gametocytes, seen.unsure, set_aside),
        minimum_cells=result.snapshot["minimum_cells"],
        urgent_percent=result.snapshot["urgent_percent"],
        sensitivity=result.snapshot["sensitivity"],
        red_cells_per_ul=result.red_cells_per_ul,
    )
    return Reading(finding=asdict(finding), species=reread.species, finished_by=reread.finished_by)


def differences(reread: Reading, result: Result) -> Differences:
    signed, again = ReviewState(result.reading).parasites, ReviewState(reread).parasites
    return Differences(_without(signed, again), _without(again, signed))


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
