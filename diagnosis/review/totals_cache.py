"""Keeping an open reading's totals in its row, so that an action loads only the fields it touches.

The copy is valid for one version of the reading and one revision of the slide. Signing never
uses it: a result is always counted from the cells.
"""

from diagnosis.models import Reading
from diagnosis.review.state import ReviewState
from diagnosis.review.totals import FieldTotal, Totals


def load(reading: Reading, *, save_count: bool = True) -> Totals:
    """Return the stored totals, or count the whole reading again if they are out of date."""
    if _is_current(reading):
        return Totals(reading, map(FieldTotal._make, reading.cached_totals["fields"]))
    totals = ReviewState(reading).totals
    if save_count:
        save(totals)
    return totals


def save(totals: Totals) -> None:
    reading = totals.reading
    if reading.finished_at or _is_current(reading):
        return
    reading.cached_totals = {"key": _key(reading), "fields": list(totals.fields.values())}
    # Without the slide's lock, another action may have overtaken these totals.
    unchanged = Reading.objects.filter(pk=reading.pk, version=reading.version, finished_at=None)
    unchanged.update(cached_totals=reading.cached_totals)


def forget(reading: Reading, **kwargs: object) -> None:
    """Free the space once a reading is signed."""
    Reading.objects.filter(pk=reading.pk).update(cached_totals={})


def _is_current(reading: Reading) -> bool:
    return reading.cached_totals.get("key") == _key(reading)


def _key(reading: Reading) -> list[object]:
    return [reading.version, reading.slide.revision, " ".join(FieldTotal._fields)]
