"""The rows of a CSV or XLSX file, with each cell as its owner sees it."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice, pairwise
from typing import IO, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.exceptions import Refused, TooLarge

MAX_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 60_000_000
MAX_ROWS = 20_000
MAX_COLUMNS = 256
ROWS_IN_A_SHEET = 1_048_576
# Reading a workbook costs time for each XML tag, and memory for all the tags of one row.
MAX_TAGS, MAX_TAGS_TOGETHER, MAX_CELLS = 5_000_000, 100_000, 3_000_000
ROW_START = re.compile(rb"<(?:\w{1,20}:)?(?:row|si)\b")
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


def plain(text: Cell) -> str:
    """Reduce text to lower-case words with no accents or punctuation."""
    letters = unicodedata.normalize("NFKD", str(text)[:1000].replace("º", "°").casefold())
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+", bare))


def shown(cell: Cell) -> str:
    """Shorten a cell for a message, without anything that a terminal would act on."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(str(cell)[:60].split()))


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
    if max(text.count("\n"), text.count("\r")) > ROWS_IN_A_SHEET:
        raise _too_many_rows()
    return text


def text_rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """Yield the rows of CSV text. Unless `strict`, an open quote swallows the rows after it."""
    lines = (line.rstrip("\r\n").rstrip(" ") + "\n" for line in io.StringIO(text, newline=""))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            if strict and any(cells[MAX_COLUMNS:]):
                raise _too_wide()
            if any(cells) and any(tidy := [_tidy(cell) for cell in cells[:MAX_COLUMNS]]):
                yield line, list(tidy)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            message = _("Line %(line)d has a quotation mark that is misplaced or not closed.")
            raise Refused("quote", message % {"line": line}) from error


class _CheckedArchive(zipfile.ZipFile):
    """Refuses a part of a workbook that would take too long or too much memory to read."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.tags: dict[object, int] = {}
        if sum(part.file_size for part in self.infolist()) > MAX_UNPACKED_BYTES:
            raise _too_many_rows()

    def open(self, name: Any, *args: Any, **kwargs: Any) -> IO[bytes]:
        if name not in self.tags:
            with super().open(name) as part:
                xml = part.read()
            self.tags[name] = xml.count(b"<")
            first_rows = [
                row.start() for row in islice(ROW_START.finditer(xml), ROWS_IN_A_SHEET + 1)
            ]
            for start, end in pairwise([0, *first_rows, len(xml)]):
                if (
                    end - start > MAX_TAGS_TOGETHER
                    and xml.count(b"<", start, end) > MAX_TAGS_TOGETHER
                ):
                    raise _too_wide()
            if sum(self.tags.values()) > MAX_TAGS:
                raise _too_many_rows()
        return super().open(name, *args, **kwargs)


def sheets(data: bytes) -> dict[str, list[Row]]:
    """Read a workbook's visible sheets. Formulas give their saved values, and are never run."""
    from openpyxl.reader.excel import ExcelReader  # Slow to load, and seldom needed.

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles that it does not know.
            reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            reader.archive = _CheckedArchive(data)
            reader.read()
            visible = [sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"]
            # Enough rows to tell a list that is too long, even under a title.
            return {each.title: list(islice(_sheet_rows(each), MAX_ROWS + 100)) for each in visible}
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
    count = 0
    for line, cells in enumerate(islice(sheet.iter_rows(), ROWS_IN_A_SHEET), 1):
        count += len(cells)
        if count > MAX_CELLS or any(cell.value is not None for cell in cells[MAX_COLUMNS:]):
            raise _too_wide()
        if any(values := [_displayed(cell) for cell in cells[:MAX_COLUMNS]]):
            yield line, values


def _displayed(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    if isinstance(value, bool) or not isinstance(value, int | float) or value != int(value):
        return "" if value is None else _tidy(str(value))
    if abs(value) >= 10**EXACT_DIGITS:
        return f"{value:E}"
    return _padded(int(value), cell.number_format or "")


def _padded(number: int, number_format: str) -> str:
    """Write 7 as the formats 0000, "P-"000 and 00-00 show it: 0007, P-007 and 00-07."""
    part = r'"[^"]*"|\\.|[0/ -]'
    if number < 0 or not re.fullmatch(f"(?:{part})+", number_format):
        return str(number)
    parts = re.findall(part, number_format)
    places = [index for index, each in enumerate(parts) if each == "0"]
    text = [each.strip('"').removeprefix("\\") for each in parts]
    digits = str(number).zfill(len(places))
    if not places:
        return digits
    spare = len(digits) - len(places)
    for index, digit in zip(places, [digits[: spare + 1], *digits[spare + 1 :]], strict=True):
        text[index] = digit
    return _tidy("".join(text))


def _tidy(text: str) -> str:
    """Remove the padding, and the invisible marks, that copying and pasting leave."""
    return re.sub("[\u200b\u200e\u200f\ufeff]", "", text).replace("\xa0", " ").strip()


def _not_text(encoding: str) -> Refused:
    message = _(
        "The file is not %(encoding)s text. Save it as “CSV UTF-8” or XLSX, or choose its encoding."
    )
    return Refused("encoding", message % {"encoding": encoding.upper()})


def _too_wide() -> Refused:
    message = _(
        "The file has more than %(limit)d columns, or too much formatting. "
        "Copy the list’s own columns into a new file."
    )
    return TooLarge("too_many_columns", message % {"limit": MAX_COLUMNS})


def _too_many_rows() -> Refused:
    message = _("The file is too long: the limit is %(limit)d rows. Split the list.")
    return TooLarge("too_many_rows", message % {"limit": MAX_ROWS})
