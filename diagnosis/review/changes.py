"""Writing to a reading. Each write returns the one that reverses it, which is all undo needs."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any, TypedDict

from django.db.models import Q

from diagnosis.models import Field, Label, Reading, Verdict

Values = dict[str, Any]

LABEL_COLUMNS = ("name", "stage", "box", "source", "author_id", "singly", "how")
VERDICT_COLUMNS = ("name", "reason", "author_id")


class Change(TypedDict, total=False):
    """Labels by "FIELD:KEY" and verdicts by "FIELD", where None deletes. It is valid JSON."""

    labels: dict[str, Values | None]
    verdicts: dict[str, Values | None]
    reading: Values


def fields_of(refs: Iterable[str]) -> set[int]:
    """Return the field ids in keys of the form "FIELD:KEY" or "FIELD"."""
    return {int(ref.partition(":")[0]) for ref in refs}


def write(reading: Reading, change: Change) -> Change:
    reversal = Change()
    if labels := change.get("labels"):
        reversal["labels"] = write_labels(reading, labels)
    if verdicts := change.get("verdicts"):
        reversal["verdicts"] = _write_verdicts(reading, verdicts)
    values = change.get("reading", {})
    if values:
        reversal["reading"] = {name: getattr(reading, name) for name in values}
    for name, value in values.items():
        setattr(reading, name, value)
    reading.version += 1
    reading.save(update_fields=["version", *values])
    return reversal


def write_labels(reading: Reading, labels: dict[str, Values | None]) -> dict[str, Values | None]:
    keys: dict[int, list[str]] = {}
    for ref in labels:
        field_id, key = ref.split(":")
        keys.setdefault(int(field_id), []).append(key)
    rows = reading.labels.filter(reduce(or_, (Q(field=f, key__in=k) for f, k in keys.items())))
    before: dict[str, Values | None] = dict.fromkeys(labels)
    for row in rows:
        before[f"{row.field_id}:{row.key}"] = {name: getattr(row, name) for name in LABEL_COLUMNS}
    rows.delete()
    # An undo may name a field that has since been moved away.
    present = Field.objects.filter(pk__in=keys, **_scope(reading)).values_list("pk", flat=True)
    Label.objects.bulk_create(
        Label(reading=reading, field_id=field_id, key=key, **values)
        for field_id in present
        for key in keys[field_id]
        if (values := labels[f"{field_id}:{key}"])
    )
    return before


def _write_verdicts(
    reading: Reading, verdicts: dict[str, Values | None]
) -> dict[str, Values | None]:
    field_ids = [int(field_id) for field_id in verdicts]
    rows = reading.verdicts.filter(field__in=field_ids)
    before: dict[str, Values | None] = dict.fromkeys(verdicts)
    for row in rows:
        before[str(row.field_id)] = {name: getattr(row, name) for name in VERDICT_COLUMNS}
    rows.delete()
    present = Field.objects.filter(pk__in=field_ids, **_scope(reading))
    Verdict.objects.bulk_create(
        Verdict(reading=reading, field_id=field_id, **values)
        for field_id in present.values_list("pk", flat=True)
        if (values := verdicts[str(field_id)])
    )
    return before


def _scope(reading: Reading) -> dict[str, int]:
    return {"slide": reading.slide_id} if reading.field_ids is None else {}
