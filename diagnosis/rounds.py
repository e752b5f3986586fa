"""A slide's counters, and the readings of its present round. Each function takes a locked slide."""

from datetime import timedelta

from django.db.models import Count, F, IntegerField, Q, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from diagnosis import calls
from diagnosis.films import THICK, THIN
from diagnosis.models import Edit, Field, Label, Reading, Slide, Verdict

# A slide that the models call positive moves this far up the queue and no further, so waiting
# always wins in the end. Doubt alone moves one half as far, at MOST_DOUBT.
MAX_HEAD_START = timedelta(hours=2)
MOST_DOUBT = 40
DOUBT_OF_A_BAD_FIELD = 5
# One false alarm among a dozen cells is not a heavy infection.
LEAST_SUSPECTS_FOR_A_SHARE = 3
# Nor are a few specks in a thick-film photo that happens to hold no white cell.
LEAST_WHITE_CELLS = 5


def recount(slide: Slide) -> None:
    """Bring the slide's counters, and its place in the queue, up to date with its fields."""
    done = Q(status=Field.Status.DONE)
    clean = Q(analysis__flags=[])
    thin, thick = Q(film=THIN.name), Q(film=THICK.name)
    counts = slide.fields.aggregate(
        thin_suspects=_once("suspects", "suspects", thin),
        thick_suspects=_once("suspects", "suspects", thick),
        white_cells=_once("white_cells", "reference", thick),
        fields_total=Count("pk"),
        fields_waiting=Count("pk", filter=Q(status__in=Field.WAITING)),
        fields_failed=Count("pk", filter=Q(status=Field.Status.FAILED)),
        fields_flagged=Count("pk", filter=done & ~clean),
        red_cells=_once("red_cells", "reference", thin),
        suspects=_once("suspects", "suspects", done),
        doubtful=_once("doubtful", "doubtful", done),
    )
    is_positive = calls.update(slide) and not slide.hides_model
    if slide.hides_model:  # Its place in the queue would tell the reader too.
        counts |= dict.fromkeys(("suspects", "doubtful", "thin_suspects", "thick_suspects"), 0)
    bad_fields = counts["fields_failed"] + counts["fields_flagged"]
    doubt = counts["suspects"] + counts.pop("doubtful") / 2 + DOUBT_OF_A_BAD_FIELD * bad_fields
    thin_share = _share(counts.pop("thin_suspects"), counts["red_cells"])
    # A thick film's density, as the share of red cells that it stands for.
    white_cells = max(counts.pop("white_cells"), LEAST_WHITE_CELLS)
    per_ul = _share(counts.pop("thick_suspects"), white_cells) * THICK.assumed_per_ul
    head_start = 1 if is_positive else min(1, doubt / MOST_DOUBT) / 2
    counts |= {
        "suspected_percent": 100 * min(1, max(thin_share, per_ul / THIN.assumed_per_ul)),
        "due_at": slide.waiting_since - MAX_HEAD_START * head_start,
        "revision": slide.revision + 1,
        "handed_over": False,
    }
    for name, value in counts.items():
        setattr(slide, name, value)
    slide.save(update_fields=list(counts))


def _once(column: str, shared: str, fields: Q) -> Sum:
    """Sum a count of the analyses, without the cells that another photo counts."""
    own = F(f"analysis__{column}") - Coalesce(f"footprint__shared_{shared}", 0)
    return Sum(own, filter=fields, default=0, output_field=IntegerField())


def _share(suspects: int, cells: int) -> float:
    return suspects / cells if cells and suspects >= LEAST_SUSPECTS_FOR_A_SHARE else 0


def first_reading(slide: Slide) -> Reading:
    return Reading.objects.get_or_create(
        site_id=slide.site_id,
        slide=slide,
        round=slide.round,
        kind=Reading.Kind.FIRST,
        defaults={"field_ids": [] if slide.hides_model else None},
    )[0]


def latest_reading(slide: Slide) -> Reading:
    """The reading that a new round would go on from: the signed one, or else this round's first."""
    if slide.state == Slide.State.SIGNED and slide.result:
        return slide.result.reading
    if slide.is_void:
        return slide.results.latest("version").reading
    return first_reading(slide)


def close_open_readings(slide: Slide) -> None:
    overtaken = slide.readings.filter(kind__in=Reading.DIAGNOSTIC, finished_at=None)
    Edit.objects.filter(reading__in=overtaken).delete()
    overtaken.update(finished_at=timezone.now(), cached_totals={})


def copy_work(source: Reading, target: Reading) -> None:
    """Copy a reading's labels, verdicts and answers into a new reading."""
    for model in (Label, Verdict):
        rows = model.objects.filter(reading=source).values()
        model.objects.bulk_create(
            model(**{**row, "id": None, "reading_id": target.pk})  # type: ignore[misc]
            for row in rows
        )
    for name in Reading.ANSWERS:
        setattr(target, name, getattr(source, name))
    target.cached_totals = {}
    target.save(update_fields=[*Reading.ANSWERS, "cached_totals"])
