"""Which cells a reviewer is shown, in which groups, and in what order."""

from typing import NamedTuple

from diagnosis.review.state import UNSURE, ReadCell, ReadField, ReviewState
from diagnosis.vision.analysis import INFECTED, WHITE_CELL

GROUPS = ("suspect", "doubtful", "counted", "other", "marked")
# `COUNTED` are the white cells that a density rests on. `OTHER` white cells count for nothing.
SUSPECT, DOUBTFUL, COUNTED, OTHER, MARKED = GROUPS
# A slide with fewer doubtful cells is topped up with the next most likely ones.
LEAST_DOUBTFUL = 24


class Entry(NamedTuple):
    field: ReadField
    cell: ReadCell
    # One of `GROUPS`, or "" for a cell that is not in the gallery.
    group: str


def entries(state: ReviewState) -> list[Entry]:
    """List the gallery's cells group by group, most likely first, and then other labelled cells."""
    found, runners_up = [], []
    for field in state.counted_fields:
        tiled = set(map(str, field.analysis.tiled)) if field.analysis else set()
        for cell in field.notable.values():
            group = group_of(field, cell)
            if group in ("", MARKED) and _is_runner_up(cell, tiled):
                runners_up.append(Entry(field, cell, group))
            elif group or cell.key in field.labels:
                found.append(Entry(field, cell, group))
    runners_up.sort(key=_unlikelihood)
    room = max(0, LEAST_DOUBTFUL - sum(entry.group == DOUBTFUL for entry in found))
    found += [entry._replace(group=DOUBTFUL) for entry in runners_up[:room]]
    found += [entry for entry in runners_up[room:] if entry.cell.key in entry.field.labels]
    return sorted(found, key=_place)


def group_of(field: ReadField, cell: ReadCell) -> str:
    if cell.is_shared:
        return ""
    if field.analysis and cell.p_infected is not None:
        if cell.model_name == INFECTED:
            return SUSPECT
        if cell.model_name == WHITE_CELL and WHITE_CELL in field.film.reference_labels:
            return COUNTED
        if field.proposed[int(cell.key)].is_doubtful(field.analysis.bundle.doubt_threshold):
            return DOUBTFUL
        if cell.model_name == WHITE_CELL:
            return OTHER
    return MARKED if cell.name in (INFECTED, UNSURE) else ""


def _is_runner_up(cell: ReadCell, tiled: set[str]) -> bool:
    return cell.key in tiled and cell.p_infected is not None


def _place(entry: Entry) -> tuple[int, str, float]:
    """Keep the films apart within a group, since their models' scores do not compare."""
    return (*GROUPS, "").index(entry.group), entry.field.film.name, _unlikelihood(entry)


def _unlikelihood(entry: Entry) -> float:
    return -(1 if entry.cell.p_infected is None else entry.cell.p_infected)
