"""CSV that a spreadsheet opens as meant: accents intact, numbers as numbers, text as text."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from django.http import HttpResponse
from django.utils import formats, timezone
from django.utils.functional import Promise
from django.utils.http import content_disposition_header

Cell = str | Promise | int | float | date | None

FORMULA = re.compile(r"[\t\r\n]|\s*['=+\-@＝＋－＠]")
# A spreadsheet set to another separator starts a new cell there, quoted or not.
FORMULA_WITHIN = re.compile(r'(?<=[,;\t\r\n])(?="*[=+\-@])')
# Shown as typed, although it becomes a number. Twelve digits would turn into 1.2E+11.
PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")
# A site's own lab numbers, such as 27-00045. No date has a part of five digits.
LAB_NUMBER = re.compile(r"[0-9]{2}-[0-9]{5}")
MONTH = "(jan|f[eé][bv]|mar|a[pv]r|ma[iy]|ju[inl]|aug|ao[uû]|sep|oct|nov|d[eé]c)[a-zéû]{0,6}"
# What would be rewritten as a number, a date, a time or a truth value: 007, 1E5, 3-12, MAR1.
CONVERTED = re.compile(
    rf"(?=.*\d)([\d\s.,:/%$€£()+-]|(?<=\d)e(?=[\d+-])|(?<=[\d ])[ap]m?$|{MONTH}(?![a-z]))+"
    r"|true|false|vrai|faux",
    re.IGNORECASE,
)


def as_text(text: str) -> str:
    """Puts an apostrophe where a spreadsheet would run or rewrite the text."""
    text = FORMULA_WITHIN.sub("'", text)
    rewritten = CONVERTED.fullmatch(text) and not (
        PLAIN_NUMBER.fullmatch(text) or LAB_NUMBER.fullmatch(text)
    )
    return f"'{text}" if rewritten or FORMULA.match(text) else text


def _written(cell: Cell, decimal_mark: str) -> str:
    match cell:
        case None:
            return ""
        case int():
            return str(int(cell))
        case float():
            return f"{cell:.6f}".rstrip("0").removesuffix(".").replace(".", decimal_mark)
        case datetime():
            local = cell if timezone.is_naive(cell) else timezone.localtime(cell)
            return f"{local:%Y-%m-%d %H:%M:%S}"
        case date():
            return cell.isoformat()
    return as_text(str(cell))


def csv_response(
    filename: str, header: Sequence[Cell], rows: Iterable[Sequence[Cell]]
) -> HttpResponse:
    """A download. Pass numbers, dates and times as such: every string is kept as text.

    Times are written in the active time zone. Where the active language has a decimal comma,
    cells are separated by semicolons, as spreadsheets in that language expect.
    """
    decimal_mark = formats.get_format("DECIMAL_SEPARATOR")
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    # Without the mark, Excel reads the file in the computer's own code page.
    response.write(codecs.BOM_UTF8)
    writer = csv.writer(response, delimiter=";" if decimal_mark == "," else ",")
    writer.writerow(_written(cell, decimal_mark) for cell in header)
    writer.writerows([_written(cell, decimal_mark) for cell in row] for row in rows)
    return response
