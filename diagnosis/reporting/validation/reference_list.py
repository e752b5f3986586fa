"""Reads a list of slides' true outcomes, such as those of PCR, from CSV or XLSX."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.films import NONE_SEEN, POSITIVE, THIN
from diagnosis.patients.lists import spreadsheets
from diagnosis.patients.lists.spreadsheets import Row, plain, shown

COLUMNS = ("slide", "outcome", "per ul")
OUTCOMES = {
    **dict.fromkeys(["positive", "positif", "pos"], POSITIVE),
    **dict.fromkeys(["none seen", "negative", "negatif", "neg"], NONE_SEEN),
}
# The header may lie under a title.
HEADER_WITHIN = 20
GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'’])\d{3}(\1\d{3})*")
DECIMAL = re.compile(r"\d+([.,]\d+)?([eE]\+?\d{1,2})?")


class Reference(NamedTuple):
    slide: str
    outcome: str
    per_ul: int | None


def read_references(data: bytes) -> dict[str, Reference]:
    """Map the key of each slide's code to its reference. Any fault refuses the whole list."""
    references: dict[str, Reference] = {}
    columns, rows = _table(data)
    for line, cells in rows:
        values = dict(zip(columns, map(str, cells), strict=False))
        try:
            if any(cells[len(columns) :]):
                raise Refused("row", _("This row has more values than the header has columns."))
            if _headings(cells) != columns:  # A header that is repeated on each page.
                row = _reference(*(values.get(name, "") for name in COLUMNS))
                if references.setdefault(codes.key(row.slide), row)[1:] != row[1:]:
                    raise Refused("row", _("An earlier line gives this slide another result."))
        except Refused as refusal:
            text = _("Line %(line)d: %(message)s") % {"line": line, "message": refusal.message}
            raise Refused("reference", text) from refusal
    if not references:
        raise Refused("reference", _("The list has no slide under its header."))
    return references


def _table(data: bytes) -> tuple[list[str], list[Row]]:
    """Give the header's names, and the rows under it."""
    spreadsheets.check_size(len(data))
    if spreadsheets.is_workbook(data):
        for rows in spreadsheets.sheets(data).values():
            if header := _header(rows):
                return _under(header, rows)
    else:
        text = _as_text(data)
        for delimiter in spreadsheets.DELIMITERS:
            if header := _header(spreadsheets.text_rows(text, delimiter, strict=False)):
                return _under(header, spreadsheets.text_rows(text, delimiter))
    message = _("No header was found. Name the columns slide, outcome and, if you have it, per_ul.")
    raise Refused("header", message)


def _as_text(data: bytes) -> str:
    try:
        return spreadsheets.as_text(data, "utf-8")
    except Refused as refusal:
        if refusal.code != "encoding":
            raise
        # Unlike a patient list, this one offers no choice of encoding.
        message = _("The file is not UTF-8 text. Save it as “CSV UTF-8” or XLSX.")
        raise Refused("encoding", message) from refusal


def _header(rows: Iterable[Row]) -> Row | None:
    first = islice(rows, HEADER_WITHIN)
    return next((row for row in first if {*COLUMNS[:2]} <= {*_headings(row[1])}), None)


def _under(header: Row, rows: Iterable[Row]) -> tuple[list[str], list[Row]]:
    names = _headings(header[1])
    if any(names.count(name) > 1 for name in COLUMNS):
        raise Refused("header", _("The header names a column twice."))
    return names, spreadsheets.limited(row for row in rows if row[0] > header[0])


def _headings(cells: list[spreadsheets.Cell]) -> list[str]:
    return [plain(cell).replace("μ", "u").replace("perul", "per ul") for cell in cells]


def _reference(slide: str, outcome: str, density: str) -> Reference:
    if plain(outcome) not in OUTCOMES:
        message = _("The outcome is “%(outcome)s”. Write positive or none_seen.")
        raise Refused("outcome", message % {"outcome": shown(outcome)})
    row = Reference(codes.clean(slide), OUTCOMES[plain(outcome)], _density(density))
    if row.outcome == NONE_SEEN and row.per_ul:
        raise Refused("density", _("A slide with no parasites seen cannot have a density."))
    return row


def _density(text: str) -> int | None:
    digits = " ".join(text.split())
    if plain(digits) in ("", "na", "n a", "null", "none", "nan"):
        return None
    if grouped := GROUPED.fullmatch(digits):
        # One comma or point before three digits may mark thousands or decimals.
        digits = "" if grouped[1] in ",." and not grouped[2] else digits.replace(grouped[1], "")
    value = float(digits.replace(",", ".")) if DECIMAL.fullmatch(digits) else -1
    if not 0 <= value <= 2 * THIN.assumed_per_ul:
        message = _("per_ul is “%(text)s”. Write a whole number with digits only, such as 1200.")
        raise Refused("density", message % {"text": shown(text)})
    return max(round(value), 1) if value else 0
