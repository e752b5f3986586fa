"""Reads a patient list into rows and problems. It needs no database."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.patients.lists import birth_dates, headings, spreadsheets
from diagnosis.patients.lists.birth_dates import DateOrder
from diagnosis.patients.lists.cells import Record, read_code, read_details
from diagnosis.patients.lists.headings import Column, Header, Meaning, meaning_of
from diagnosis.patients.lists.patient_details import Details
from diagnosis.patients.lists.spreadsheets import Cell, Row, plain, shown
from diagnosis.patients.lists.stated_ages import AGE_GROUP

TOTAL = re.compile(r"(grand |sub|sous-)?(total|totals|totaux|sum|somme)($|[ :])", re.IGNORECASE)
# The refusals that an option of `read_list` settles.
QUESTIONS = {"columns", "date_order", "encoding", "sheet"}
DATES = (Meaning.BORN_ON, Meaning.AGE_ON)


@dataclass(frozen=True)
class ListedPatient:
    line: int
    code: str
    details: Details


@dataclass
class PatientList:
    """A list's patients, the `problems` that forbid importing it, and `notes` on assumptions."""

    # By the key of the code.
    patients: dict[str, ListedPatient] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    questions: set[str] = field(default_factory=set)
    # The sheets that hold a list.
    sheets: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)

    def refuse(self, refusal: Refused, line: int | None = None) -> None:
        self.problems.append(on_line(line, refusal.message) if line else refusal.message)
        self.questions |= {refusal.code} & QUESTIONS


def on_line(line: int, message: str) -> str:
    text = "".join(each if each.isprintable() or each.isspace() else "?" for each in message)
    return _("Line %(line)d: %(message)s") % {"line": line, "message": text}


def read_list(
    data: bytes,
    today: date,
    *,
    date_order: str = "",
    encoding: str = "utf-8",
    sheet: str = "",
    columns: Mapping[str, str] | None = None,
) -> PatientList:
    """Read a CSV or XLSX file. `columns` gives a `Meaning` to columns, by heading or number."""
    listed = PatientList()
    try:
        spreadsheets.check_size(len(data))
        if spreadsheets.is_workbook(data):
            header, rows = _from_workbook(listed, data, sheet)
        else:
            header, rows = _from_text(listed, spreadsheets.as_text(data, encoding))
        listed.columns = headings.assign(header, rows, columns or {})
        for doubt in headings.doubts(listed.columns):
            listed.refuse(Refused("columns", doubt), header.line)
        if "columns" not in listed.questions:
            _read_records(listed, _records(listed, header, rows), date_order, today)
    except Refused as refusal:
        listed.refuse(refusal)
    if not listed.patients and not listed.problems:
        listed.problems.append(_("The list has no patient under its header."))
    return listed


def _no_header() -> Refused:
    message = _(
        "No header was found. One of the first rows must name the columns, such as “Patient code”."
    )
    return Refused("header", message)


def _from_workbook(listed: PatientList, data: bytes, sheet: str) -> tuple[Header, list[Row]]:
    sheets = spreadsheets.sheets(data)
    headers = {name: header for name, rows in sheets.items() if (header := Header.find(rows))}
    headers = {
        name: each for name, each in headers.items() if each.names_code or name == sheet
    } or headers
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


def _records(listed: PatientList, header: Header, rows: list[Row]) -> dict[int, Record]:
    """Take the cells of the columns in use from each row that is about a patient, by line."""
    used = [column for column in listed.columns if column.meaning != Meaning.IGNORE]
    if unused := [column.title for column in listed.columns if column.meaning == Meaning.IGNORE]:
        listed.notes.append(
            _("These columns are ignored: %(names)s.") % {"names": ", ".join(unused)}
        )
    titles, records = [cell for cell in header.cells if cell], {}
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        if filled == titles:
            continue  # The header again, at the top of a printed page.
        record: Record = {}
        for column in used:
            cell = cells[column.number - 1] if column.number <= len(cells) else ""
            earlier = record.get(column.meaning)
            record[column.meaning] = f"{earlier} {cell}" if earlier else cell
        # A name on its own is a patient whose code is missing.
        alone = len(filled) == 1 and len(titles) > 1 and not record.get(Meaning.NAME)
        if _is_remark(filled[0], alone=alone) and record[Meaning.CODE] in ("", filled[0]):
            message = _("“%(value)s” is taken for a remark, and left out.")
            listed.notes.append(on_line(line, message % {"value": shown(filled[0])}))
        else:
            records[line] = record
    return records


def _read_records(listed: PatientList, records: dict[int, Record], order: str, today: date) -> None:
    dates = [record[key] for record in records.values() for key in DATES if key in record]
    stated_order, is_estimated = _read_remarks(listed)
    if not order and (order := birth_dates.order_shown_by(dates) or stated_order):
        message = _("All dates are read in the order that the list shows. %(order)s.")
        listed.notes.append(message % {"order": DateOrder(order).label})
    for line, record in records.items():
        if is_estimated:
            record[Meaning.ESTIMATED] = "yes"
        if AGE_GROUP.fullmatch(str(record.get(Meaning.AGE, ""))):
            message = _("“%(value)s” is an age group and not an age, so it is left out.")
            listed.notes.append(on_line(line, message % {"value": shown(record.pop(Meaning.AGE))}))
        try:
            code = read_code(record[Meaning.CODE])
            _add(listed, ListedPatient(line, code, read_details(record, order, today)))
        except Refused as refusal:
            listed.refuse(refusal, line)
    if order and any(map(birth_dates.has_short_year, dates)):
        listed.notes.append(
            _(
                "A year of two digits is read as the latest that is not in the future, unless the "
                "age says otherwise. Write four digits for anyone over 100."
            )
        )
    _note_placeholder(listed)


def _read_remarks(listed: PatientList) -> tuple[str, bool]:
    """Return the order of dates that the headings state, and if they call the dates estimates."""
    order, is_estimated = "", False
    for column in listed.columns:
        if column.meaning == Meaning.IGNORE or not (remark := column.remark):
            continue
        is_date, names = column.meaning in DATES, {"name": column.title}
        if is_date and birth_dates.OTHER_CALENDAR.search(plain(remark)):
            message = _(
                "The column “%(name)s” seems to use another calendar. Convert its dates to the "
                "Gregorian calendar and rename it, or leave it out."
            )
            listed.refuse(Refused("columns", message % names))
        elif is_date and birth_dates.order_named_by(remark):
            order = birth_dates.order_named_by(remark)
        elif column.meaning == Meaning.BORN_ON and re.search(r"\b(est|approx)", plain(remark)):
            is_estimated = True
        elif meaning_of(column.heading):
            message = _("The words in brackets in “%(name)s” are not taken into account.")
            listed.notes.append(message % names)
    return order, is_estimated


def _note_placeholder(listed: PatientList) -> None:
    births = (row.details.birth for row in listed.patients.values())
    exact = Counter(birth.on for birth in births if birth and not birth.is_estimate)
    for day, count in exact.most_common(1):
        if day == date(1970, 1, 1) or count >= max(3, exact.total() / 10):
            message = _("Rows with the date of birth %(date)s: %(count)d. Is it a placeholder?")
            listed.notes.append(message % {"date": day, "count": count})


def _is_remark(first: Cell, *, alone: bool) -> bool:
    """Tell a total, or a sentence on a row of its own."""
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
