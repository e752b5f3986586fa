"""Which cells a reviewer is shown, in which groups, and in what order."""

from itertools import chain
from typing import NamedTuple

from diagnosis.models import Label
from diagnosis.review.sampling import PAGE
from diagnosis.review.state import UNSURE, ReadCell, ReadField, ReviewState
from diagnosis.review.totals import Totals
from diagnosis.vision.analysis import INFECTED, WHITE_CELL

GROUPS = ("suspect", "counted", "doubtful", "other", "marked", "reserve")
# `COUNTED` are the white cells that a density rests on. `OTHER` white cells count for nothing.
# `RESERVE` has the suspects and counted white cells that are left out of the sample.
SUSPECT, COUNTED, DOUBTFUL, OTHER, MARKED, RESERVE = GROUPS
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
    return _in_order(found, state.totals)


def _in_order(found: list[Entry], totals: Totals) -> list[Entry]:
    """Put suspects and white cells in the order of their pages, and the rest in the reserve."""
    by_film = totals.questions.values()
    lists = [*(each.in_order for each in by_film), *(each.white_cells for each in by_film)]
    places = {cell.ref: n for n, cell in enumerate(chain(*lists))}
    shown = {*totals.asked, *(cell.ref for each in by_film for cell in each.white_cells[:PAGE])}

    def regrouped(entry: Entry) -> Entry:
        is_left = entry.cell.ref not in shown and entry.cell.source == Label.Source.MODEL
        return entry._replace(group=RESERVE) if is_left and entry.cell.ref in places else entry

    def place(entry: Entry) -> tuple[int, int, str, float]:
        # The films are kept apart within a group, since their models' scores do not compare.
        group = (*GROUPS, "").index(entry.group)
        return group, places.get(entry.cell.ref, 0), entry.field.film.name, _unlikelihood(entry)

    return sorted(map(regrouped, found), key=place)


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


def _unlikelihood(entry: Entry) -> float:
    return -(1 if entry.cell.p_infected is None else entry.cell.p_infected)
