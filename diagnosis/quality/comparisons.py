"""Recording how two readers compared, so that the site's report can add it up."""

from typing import Any

from diagnosis import rounds
from diagnosis.films import Opinion, compare
from diagnosis.models import Reading, Slide
from diagnosis.quality.models import Comparison


def record(kind: Comparison.Kind, slide: Slide, first: Opinion, later: Opinion) -> bool:
    """Compare two readers, and return whether they agree.

    Only a slide's first comparison of a kind is kept: later readers may know the outcome.
    """
    # A cross-checker gives the reference count. Two readers of one result go by the first.
    is_check = kind == Comparison.Kind.CROSS_CHECK
    agreement = compare(later, first) if is_check else compare(first, later)
    values = agreement._asdict() | {
        "first_reader_id": first.reader_id,
        "other_reader_id": later.reader_id,
        "first_outcome": first.finding.outcome,
        "other_outcome": later.finding.outcome,
    }
    Comparison.objects.get_or_create(values, site_id=slide.site_id, slide=slide, kind=kind)
    return agreement.agrees


def record_second_reading(reading: Reading, **kwargs: Any) -> None:
    # The second reader of an amendment could have seen the result that it amends.
    if reading.kind == Reading.Kind.SECOND and reading.slide.result_id is None:
        first = rounds.first_reading(reading.slide).opinion
        record(Comparison.Kind.SECOND, reading.slide, first, reading.opinion)
