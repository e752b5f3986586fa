"""The rows of a CSV or XLSX file, with each cell as its owner sees it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.exceptions import Refused, TooLarge

MAX_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 60_000_000
MAX_ROWS = 20_000
MAX_COLUMNS = 256
ROWS_IN_A_SHEET = 1_048_576
# A spreadsheet keeps this many digits of a number, and puts zeros for the rest.
EXACT_DIGITS = 15
ENCODINGS = {
    "utf-8": gettext_lazy("UTF-8"),
    "windows-1252": gettext_lazy("Western European (Windows)"),
    "mac-roman": gettext_lazy("Western European (Mac)"),
    "utf-16": gettext_lazy("Unicode text (UTF-16)"),
}
DELIMITERS = ",;\t|"

# Only a workbook knows a date from text.
Cell = str | date
# With its line in the file. Empty rows are left out.
Row = tuple[int, list[Cell]]


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        message = _("The file is over the limit of %(mb)g MB. Split the list.")
        raise TooLarge("too_many_bytes", message % {"mb": limit / 1e6})


def as_text(data: bytes, encoding: str) -> str:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refused(
            "format",
            _("This is an old or password-protected Excel file. Save it as XLSX, unprotected."),
        )
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _not_text(encoding) from error
    if "\0" in text:
        raise _not_text(encoding)
    return text


def text_rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """Unless `strict`, a quote that is left open swallows the rows after it."""
    lines = (line.rstrip("\r\n").rstrip(" ") + "\n" for line in io.StringIO(text, newline=""))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            if any(tidy := [_tidy(cell) for cell in cells]):
                yield line, list(tidy)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            message = _("Line %(line)d has a quotation mark that is misplaced or not closed.")
            raise Refused("quote", message % {"line": line}) from error


def sheets(data: bytes) -> dict[str, list[Row]]:
    """The visible sheets of a workbook. Formulas give their saved values, and are never run."""
    import openpyxl  # Slow to load, and seldom needed.

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise _too_many_rows()
        with warnings.catch_warnings(action="ignore"):  # About styles that it does not know.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: list(_sheet_rows(sheet)) for sheet in shown}
    except (Refused, MemoryError):
        raise
    except Exception as error:  # The zip, XML and workbook readers each fail in their own ways.
        message = _("The file is damaged, or is not an XLSX workbook. Save it as XLSX or CSV.")
        raise Refused("format", message) from error


def limited(rows: Iterable[Row]) -> list[Row]:
    if len(kept := list(islice(rows, MAX_ROWS + 1))) > MAX_ROWS:
        raise _too_many_rows()
    return kept


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    for line, cells in enumerate(islice(sheet.iter_rows(), ROWS_IN_A_SHEET), 1):
        if any(shown := [_shown(cell) for cell in cells[:MAX_COLUMNS]]):
            yield line, shown


def _shown(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    if isinstance(value, bool) or not isinstance(value, int | float) or value != int(value):
        return "" if value is None else _tidy(str(value))
    if abs(value) >= 10**EXACT_DIGITS:
        return f"{value:E}"
    return _padded(int(value), cell.number_format or "")


def _padded(number: int, number_format: str) -> str:
    """7 as the formats 0000, "P-"000 and 00-00 show it: 0007, P-007 and 00-07."""
    part = r'"[^"]*"|\\.|[0/ -]'
    if number < 0 or not re.fullmatch(f"(?:{part})+", number_format):
        return str(number)
    parts = re.findall(part, number_format)
    places = [index for index, each in enumerate(parts) if each == "0"]
    shown = [each.strip('"').removeprefix("\\") for each in parts]
    digits = str(number).zfill(len(places))
    if not places:
        return digits
    spare = len(digits) - len(places)
    for index, digit in zip(places, [digits[: spare + 1], *digits[spare + 1 :]], strict=True):
        shown[index] = digit
    return _tidy("".join(shown))


def _tidy(text: str) -> str:
    """Without the padding, and the invisible marks, that copying and pasting leave."""
    return re.sub("[\u200b\u200e\u200f\ufeff]", "", text).replace("\xa0", " ").strip()


def _not_text(encoding: str) -> Refused:
    message = _(
        "The file is not %(encoding)s text. Save it as “CSV UTF-8” or XLSX, or choose its encoding."
    )
    return Refused("encoding", message % {"encoding": encoding.upper()})


def _too_many_rows() -> Refused:
    message = _("The file is too long: the limit is %(limit)d rows. Split the list.")
    return TooLarge("too_many_rows", message % {"limit": MAX_ROWS})
