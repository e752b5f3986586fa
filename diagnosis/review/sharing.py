"""Which cells a reading leaves out of each photo, because another photo counts them.

`analysis.overlaps` gives each cell to the photo with the best view of it. A reading changes that
in two ways: a rejected photo counts no cell, and a cell counts where a person labelled it.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Q

from diagnosis.analysis import overlaps
from diagnosis.models import Field, Footprint, Label, Overlap, Reading, Slide, Verdict
from diagnosis.models.overlaps import to_mask, to_matrix
from diagnosis.review import changes
from diagnosis.vision import shared_cells
from diagnosis.vision.arrays import Array, Boxes

# Of two views of one cell, the one with the weightier label counts. A suspect that nobody decided
# outweighs a dismissal, which may have been made on a poorer view.
UNLABELLED, DISMISSED, SUSPECTED, UNSURE, PARASITE = range(5)
# In cell widths. The box of a cut cell lies up to a quarter of a width off the cell's centre.
SURELY_INSIDE = 0.3


@dataclass(frozen=True)
class LeftOut:
    """The models' cells as a mask, and the keys of cells that a person added."""

    mask: int = 0
    added: frozenset[str] = frozenset()

    def __contains__(self, key: str) -> bool:
        return bool(self.mask >> int(key) & 1) if key.isdecimal() else key in self.added

    def changed(self, key: str, is_left_out: bool) -> "LeftOut":
        if (key in self) == is_left_out:
            return self
        if key.isdecimal():
            return LeftOut(self.mask ^ 1 << int(key), self.added)
        return LeftOut(self.mask, self.added ^ {key})


NOTHING = LeftOut()


class _Mark(NamedTuple):
    weight: int
    box: list[int] | None


class _Sighting(NamedTuple):
    field_id: int
    key: str


def left_out(reading: Reading) -> dict[int, LeftOut]:
    """What each field that overlaps another leaves out."""
    return _Sharing(reading).left_out()


def left_out_if(
    reading: Reading, field_id: int, labels: Iterable[Label], is_rejected: bool
) -> dict[int, LeftOut]:
    """As `left_out`, if one field had these labels and this verdict."""
    supposed = _Sharing(reading, leaving=field_id if is_rejected else 0)
    supposed.marks[field_id] = {label.key: _Mark(_weight(label), label.box) for label in labels}
    return supposed.left_out()


def handed_on(reading: Reading, field_id: int) -> dict[str, changes.Values | None]:
    """The labels that keep a field's parasites in the count when it no longer counts itself."""
    return _Sharing(reading, leaving=field_id).handed_on(field_id)


def hand_on(slide: Slide, field_id: int) -> None:
    """Label, in the slide's open readings, what a field that leaves it shares with the others."""
    for reading in slide.readings.filter(finished_at=None, field_ids__isnull=True):
        if labels := handed_on(reading, field_id):
            changes.write_labels(reading, labels)


class _Sharing:
    """`leaving` is a field that counts as rejected, and that may have left the slide already."""

    def __init__(self, reading: Reading, *, leaving: int = 0) -> None:
        self.reading = reading
        self.links: dict[int, dict[int, bytes | memoryview]] = defaultdict(dict)
        self.marks: dict[int, dict[str, _Mark]] = defaultdict(dict)
        self.by_models: dict[int, LeftOut] = {}
        self.counted: set[int] = set()
        self._cells: dict[int, overlaps.Cells] = {}
        fields: Any = reading.field_ids
        if fields is None:
            fields = Field.objects.filter(Q(slide=reading.slide_id) | Q(pk=leaving)).values("pk")
        among = Overlap.objects.filter(photo__in=fields)
        if not (rows := list(among.values_list("photo", "other", "matrix", "shared"))):
            return
        present = {row[0] for row in rows}
        rejected = reading.verdicts.filter(name=Verdict.Name.REJECTED)
        self.counted = present - {leaving, *rejected.values_list("field", flat=True)}
        masks = dict.fromkeys(present, 0)
        for field_id, other, matrix, shared in rows:
            if other in present:
                self.links[field_id][other] = matrix
            if other in self.counted:
                masks[field_id] |= to_mask(shared)
        self.by_models = {field_id: LeftOut(mask) for field_id, mask in masks.items()}
        labels = reading.labels.filter(field__in=present)
        for label in labels.values_list("field_id", "key", "name", "source", "box", named=True):
            self.marks[label.field_id][label.key] = _Mark(_weight(label), label.box)

    def left_out(self) -> dict[int, LeftOut]:
        """Let each label that the models' choice would hide contend with the cell's other views."""
        result = dict(self.by_models)
        claims = {
            field_id: keys
            for field_id, marks in self.marks.items()
            if field_id in self.links
            and (keys := [key for key in marks if not self._is_chosen(_Sighting(field_id, key))])
        }
        losers = set()
        for field_id, keys in claims.items():
            for key in keys:
                result[field_id] = result[field_id].changed(key, False)
            for pair in self._twins(field_id, keys):
                if loser := self._loser(*pair):
                    losers.add(loser)
        for field_id, key in losers:
            result[field_id] = result[field_id].changed(key, True)
        return result

    def handed_on(self, field_id: int) -> dict[str, changes.Values | None]:
        keys = [key for key, mark in self.marks[field_id].items() if mark.weight >= SUSPECTED]
        views = defaultdict(list)
        for ours, twin in self._twins(field_id, keys):
            if twin.field_id in self.counted:
                views[ours.key].append(twin)
        written: dict[str, changes.Values | None] = {}
        for label in self.reading.labels.filter(field=field_id, key__in=keys):
            values = {name: getattr(label, name) for name in changes.LABEL_COLUMNS}
            if twins := views[label.key]:
                marks = {twin: self.marks[twin.field_id].get(twin.key) for twin in twins}
                if not any(mark and mark.weight >= _weight(label) for mark in marks.values()):
                    best = max(twins, key=self._is_chosen)
                    box = mark.box if (mark := marks[best]) else None
                    written[f"{best.field_id}:{best.key}"] = values | {"box": box}
            elif place := self._place_without_twin(_Sighting(field_id, label.key)):
                written[f"{place[0]}:a{secrets.token_hex(6)}"] = values | {"box": place[1]}
        return written

    def _is_chosen(self, cell: _Sighting) -> bool:
        """Whether the cell would count if nobody had labelled it."""
        is_shown = cell.key.isdecimal() and cell.key not in self.by_models[cell.field_id]
        return is_shown and cell.field_id in self.counted

    def _loser(self, claim: _Sighting, twin: _Sighting) -> _Sighting | None:
        is_labelled = twin.key in self.marks.get(twin.field_id, ())
        # A parasite in a rejected photo stays in sight until a person decides its twin.
        if not is_labelled and not (self._is_chosen(twin) and claim.field_id in self.counted):
            return None
        return min(claim, twin, key=self._standing)

    def _standing(self, cell: _Sighting) -> tuple[bool, int, bool, int]:
        if mark := self.marks.get(cell.field_id, {}).get(cell.key):
            weight = mark.weight
        else:
            _reference, suspects, _doubtful = self._cells[cell.field_id].kinds
            weight = SUSPECTED if suspects >> int(cell.key) & 1 else UNLABELLED
        return cell.field_id in self.counted, weight, self._is_chosen(cell), -cell.field_id

    def _twins(self, field_id: int, keys: list[str]) -> list[tuple[_Sighting, _Sighting]]:
        """Pair these cells of a field with the same cells in every photo that it overlaps."""
        if not keys:
            return []
        if wanted := {field_id, *self.links[field_id]} - set(self._cells):
            self._cells |= overlaps.cells_of(wanted)
        our_keys, ours = self._boxes(field_id)
        which, pairs = np.array([our_keys.index(key) for key in keys]), []
        for other, matrix in self.links[field_id].items():
            their_keys, theirs = self._boxes(other)
            found = shared_cells.twins(ours, theirs, to_matrix(matrix), which)
            pairs += [
                (_Sighting(field_id, our_keys[first]), _Sighting(other, their_keys[second]))
                for first, second in zip(*found, strict=True)
            ]
        return pairs

    def _boxes(self, field_id: int) -> tuple[list[str], Boxes]:
        """The keys and boxes of the models' cells, and then of those that a person added."""
        boxes, marks = self._cells[field_id].boxes, self.marks.get(field_id, {})
        added = {key: mark.box for key, mark in marks.items() if not key.isdecimal()}
        keys = [*map(str, range(len(boxes))), *added]
        return keys, np.vstack([boxes, np.array(list(added.values())).reshape(-1, 4)])

    def _place_without_twin(self, cell: _Sighting) -> tuple[int, list[int]] | None:
        """Find the counted photo in which a cell lies deepest, and its box there."""
        keys, boxes = self._boxes(cell.field_id)
        links, places = self.links[cell.field_id], []
        others = Footprint.objects.filter(pk__in=self.counted & set(links), outline__isnull=False)
        for other, corners in others.values_list("pk", "outline"):
            outline: Array = np.array(corners)
            box = shared_cells.move_boxes(boxes[[keys.index(cell.key)]], to_matrix(links[other]))
            if (depth := shared_cells.depths_in_widths(box, outline)[0]) > SURELY_INSIDE:
                inside = box.reshape(2, 2).clip(outline.min(0), outline.max(0))
                places.append((depth, other, inside.round().astype(int).ravel().tolist()))
        return max(places)[1:] if places else None


def _weight(label: Any) -> int:
    weight = {Label.Name.INFECTED: PARASITE, Label.Name.UNSURE: UNSURE}.get(label.name, DISMISSED)
    return weight if label.source == Label.Source.REVIEWER else min(weight, SUSPECTED)
