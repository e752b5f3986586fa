"""Reads a patient list into rows and problems. It needs no database."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from datetime import date

from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.models import PatientIdentity
from diagnosis.patients.lists import birth_dates, spreadsheets
from diagnosis.patients.lists.birth_dates import Birth, DateOrder
from diagnosis.patients.lists.headings import Header, plain
from diagnosis.patients.lists.patient_details import Details
from diagnosis.patients.lists.spreadsheets import Cell, Row

Sex = PatientIdentity.Sex
SEXES = {
    **dict.fromkeys(("f", "female", "woman", "girl", "femme", "feminin", "fille"), Sex.FEMALE),
    **dict.fromkeys(("m", "male", "man", "boy", "h", "homme", "masculin", "garcon"), Sex.MALE),
    **dict.fromkeys(("o", "x", "other", "autre"), Sex.OTHER),
}
NO_NAME = {"", "n a", "null", "unknown", "inconnu", "inconnue"}
# These others can be a person's name.
NOT_KNOWN = NO_NAME | {"na", "nan", "nd", "none", "u"}
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])|#{3,}")
ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
TOTAL = re.compile(r"(grand |sub|sous-)?(total|totals|totaux|sum|somme)($|[ :])", re.IGNORECASE)
MAX_NAME_LENGTH = 200
# The refusals that an option of `read_list` settles.
QUESTIONS = {"date_order", "encoding", "sheet"}


@dataclass(frozen=True)
class ListedPatient:
    line: int
    code: str
    details: Details


@dataclass
class PatientList:
    """`problems` forbid importing the list. `notes` say what was assumed or left out."""

    # By the key of the code.
    patients: dict[str, ListedPatient] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    questions: set[str] = field(default_factory=set)
    # The sheets that hold a list.
    sheets: list[str] = field(default_factory=list)

    def refuse(self, refusal: Refused, line: int | None = None) -> None:
        self.problems.append(on_line(line, refusal.message) if line else refusal.message)
        self.questions |= {refusal.code} & QUESTIONS


def on_line(line: int, message: str) -> str:
    shown = "".join(each if each.isprintable() or each.isspace() else "?" for each in message)
    return _("Line %(line)d: %(message)s") % {"line": line, "message": shown}


def read_list(
    data: bytes, today: date, *, date_order: str = "", encoding: str = "utf-8", sheet: str = ""
) -> PatientList:
    listed = PatientList()
    try:
        spreadsheets.check_size(len(data))
        if spreadsheets.is_workbook(data):
            header, rows = _from_workbook(listed, data, sheet)
        else:
            header, rows = _from_text(listed, spreadsheets.as_text(data, encoding))
        _read_rows(listed, header, rows, date_order, today)
    except Refused as refusal:
        listed.refuse(refusal)
    if not listed.patients and not listed.problems:
        listed.problems.append(_("The list has no patient under its header."))
    return listed


def _no_header() -> Refused:
    message = _("No header was found. One of the first rows must name a column “Patient code”.")
    return Refused("header", message)


def _from_workbook(listed: PatientList, data: bytes, sheet: str) -> tuple[Header, list[Row]]:
    sheets = spreadsheets.sheets(data)
    headers = {name: header for name, rows in sheets.items() if (header := Header.find(rows))}
    listed.sheets = list(headers)
    if not headers:
        raise _no_header()
    if sheet not in headers and (sheet or len(headers) > 1):
        message = _("Choose one of the sheets that hold a list: %(names)s.")
        raise Refused("sheet", message % {"names": ", ".join(headers)})
    sheet = sheet or listed.sheets[0]
    header = headers[sheet]
    return header, spreadsheets.limited(row for row in sheets[sheet] if row[0] > header.line)


def _from_text(listed: PatientList, text: str) -> tuple[Header, list[Row]]:
    headers = {
        delimiter: header
        for delimiter in spreadsheets.DELIMITERS
        if (header := Header.find(spreadsheets.text_rows(text, delimiter, strict=False)))
    }
    if not headers:
        raise _no_header()
    delimiter, header = max(headers.items(), key=lambda item: item[1].strength)
    width = max(index for index, cell in enumerate(header.cells, 1) if cell)
    rows = []
    below = (row for row in spreadsheets.text_rows(text, delimiter) if row[0] > header.line)
    for line, cells in spreadsheets.limited(below):
        # A comma in a name that is not quoted moves all that follows it.
        if any(cells[width:]):
            message = _("This row has more values than the header has columns.")
            listed.problems.append(on_line(line, message))
        else:
            rows.append((line, cells))
    return header, rows


def _read_rows(
    listed: PatientList, header: Header, rows: list[Row], order: str, today: date
) -> None:
    columns = header.columns()
    if unused := header.unused():
        listed.notes.append(
            _("These columns are ignored: %(names)s.") % {"names": ", ".join(unused)}
        )
    records = {}
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        if filled == [cell for cell in header.cells if cell]:
            continue  # The header again, at the top of a printed page.
        record = {key: cells[index] if index < len(cells) else "" for key, index in columns.items()}
        # A name on its own is a patient whose code is missing.
        alone = len(filled) == 1 and header.strength[1] > 1 and not record.get("name")
        if _is_remark(filled[0], alone=alone) and record["code"] in ("", filled[0]):
            message = _("“%(value)s” is taken for a remark, and left out.")
            listed.notes.append(on_line(line, message % {"value": str(filled[0])[:60]}))
        else:
            records[line] = record

    dates = (record.get("born_on", "") for record in records.values())
    if not order and (order := birth_dates.order_shown_by(dates)):
        message = _("Some dates make sense in one order only, so all are read that way. %(order)s.")
        listed.notes.append(message % {"order": DateOrder(order).label})
    for line, record in records.items():
        try:
            _add(listed, ListedPatient(line, _code(record["code"]), _details(record, order, today)))
        except Refused as refusal:
            listed.refuse(refusal, line)


def _is_remark(first: Cell, *, alone: bool) -> bool:
    """A total, or a sentence on a row of its own."""
    text = str(first)
    is_sentence = len(re.findall(r"\b[^\W\d]{2,}\b ", text[:200])) >= 2 or ": " in text
    return bool(TOTAL.match(text)) or (alone and (is_sentence or text.startswith("# ")))


def _add(listed: PatientList, new: ListedPatient) -> None:
    key = codes.key(new.code)
    earlier = listed.patients.setdefault(key, new)
    if differences := new.details.differences(earlier.details):
        message = _(
            "Patient %(code)s is also on line %(line)d, with “%(there)s” and not “%(here)s”. "
            "Correct one of the two rows."
        )
        here, there = differences[0]
        values = {"code": new.code, "line": earlier.line, "here": here, "there": there}
        raise Refused("twice", message % values)
    listed.patients[key] = replace(earlier, details=earlier.details.completed_by(new.details))


def _code(cell: Cell) -> str:
    if (
        isinstance(cell, date)
        or ROUNDED_NUMBER.fullmatch(cell)
        or SPREADSHEET_ERROR.fullmatch(cell)
    ):
        message = _(
            "The spreadsheet has turned this code into “%(value)s”. "
            "Format the column as text, and enter the code again."
        )
        raise Refused("code", message % {"value": cell})
    # The two ways in which a CSV file tells a spreadsheet that a value is text.
    guarded = re.fullmatch(r'="([^"]*)"|\'([-+=@\d].*)', cell)
    code = (guarded[1] or guarded[2] or "") if guarded else cell
    if plain(code) in ("", "n a", "null", "nan"):
        raise Refused("code", _("This row has no patient code. Enter one, or delete the row."))
    return codes.clean(code)


def _details(record: dict[str, Cell], order: str, today: date) -> Details:
    known = {key: cell for key, cell in record.items() if plain(cell) not in NOT_KNOWN}
    return Details(_name(record), _sex(known.get("sex")), _birth(known, order, today))


def _name(record: dict[str, Cell]) -> str:
    parts = (str(record.get(key, "")) for key in ("given_name", "name", "family_name"))
    given, whole, family = (
        "" if plain(part) in NO_NAME else " ".join(part.split()) for part in parts
    )
    # Beside a "Prénom" or a "Surname", the column "Nom" or "Name" holds the other half.
    words = set(plain(whole).split())
    before, after = ("" if words > set(plain(part).split()) else part for part in (given, family))
    name = unicodedata.normalize("NFC", " ".join(filter(None, (before, whole, after))))
    is_broken = any(unicodedata.category(each) == "Cc" or each == "\ufffd" for each in name)
    if len(name) > MAX_NAME_LENGTH or is_broken or SPREADSHEET_ERROR.fullmatch(name):
        message = _("The name “%(value)s” is too long, or has characters that cannot be read.")
        raise Refused("name", message % {"value": name[:60]})
    return name


def _sex(cell: Cell | None) -> str:
    if cell is not None and plain(cell) not in SEXES:
        message = _("“%(value)s” is not a sex. Write F, M or Other, or leave it empty.")
        raise Refused("sex", message % {"value": str(cell)[:60]})
    return "" if cell is None else SEXES[plain(cell)].value


def _birth(known: dict[str, Cell], order: str, today: date) -> Birth | None:
    if "born_on" in known:
        return birth_dates.from_date(known["born_on"], order, today)
    in_years = birth_dates.from_age(known["age"], today) if "age" in known else None
    if "age_in_months" not in known:
        return in_years
    # Beside a greater age in years, the months are those since the last birthday.
    in_months = birth_dates.from_age(known["age_in_months"], today, in_months=True)
    if in_years and in_years.on < in_months.on:
        return birth_dates.from_age(known["age_in_months"], in_years.on, in_months=True)
    return in_months
