"""Patient lists as spreadsheets really save them."""

import io
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.patients.lists import spreadsheets
from diagnosis.patients.lists.patient_list import read_list

TODAY = date(2026, 6, 15)
CLEAN = "Patient code,Name,Sex,Date of birth\n007,Aïssa Diop,F,1990-03-25\nK-2,Otieno,M,\n"
EXPECTED = [("007", "Aïssa Diop", "female", date(1990, 3, 25)), ("K-2", "Otieno", "male", None)]


def read(text, **answers):
    return read_list(text.encode() if isinstance(text, str) else text, TODAY, **answers)


def rows(listed):
    assert listed.problems == []
    return [
        (row.code, row.details.name, row.details.sex, row.details.birth and row.details.birth.on)
        for row in listed.patients.values()
    ]


def born(value, heading="DOB", **answers):
    return read(f"code;{heading}\nP1;{value}", **answers)


def workbook(**sheets):
    """A cell is a value, or a value with its number format."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for line, values in enumerate(table, 1):
            for column, value in enumerate(values, 1):
                value, shown_as = value if isinstance(value, tuple) else (value, None)
                cell = sheet.cell(line, column, value)
                cell.number_format = shown_as or cell.number_format
    book.save(saved)
    return saved.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";;\r\n"),
    "tabs": CLEAN.replace(",", "\t").replace("\n", "\r"),
    "title and gaps": "Patients, June 2026\nPatient\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "spaces": CLEAN.replace(",", "\xa0, "),
    "quotes": '"Patient code","Name","Sex","DOB" \n"007", "Aïssa\nDiop",F,1990-03-25\nK-2,Otieno,M',
    "french": "N°;CODE PATIENT;NOM;Prénom;SEXE;Né(e) le\n1;007;Diop;Aïssa;Féminin;25 mars 1990\n"
    "2;K-2;Otieno;;H;N/A",
    "row numbers": "ID,sex,patient_id,Full name,First name,DOB (dd/mm/yyyy)\n"
    "1,female,007,Aïssa Diop,Aïssa,25/03/1990\n2,MALE,K-2,Otieno,,-",
    "printed": CLEAN + CLEAN + "Total,2,,\nSource: the ward's register\n",
    "guarded": CLEAN.replace("007", '="007"'),
    "apostrophe": CLEAN.replace("007", "'007"),
    "same code again": CLEAN + " k-2 ,OTIENO,,\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_each_way_of_saving_gives_the_same_patients(text):
    assert rows(read(text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["windows-1252", "mac-roman", "utf-16"])
def test_another_encoding_is_asked_for_and_not_guessed(encoding):
    assert read(CLEAN.encode(encoding)).questions == {"encoding"}
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == EXPECTED


def test_a_workbook_keeps_the_zeros_that_it_shows():
    table = [["Ward 4"], [], [None, "Code", "Name", "Sex", "DOB"]]
    table += [[None, (7, "000"), "Aïssa Diop", "F", datetime.fromisoformat("1990-03-25T08:00")]]
    table += [[None, (2, '"K-"0'), "Otieno", "M"], [None, 12.0], [None, (12345, "00\\-00")]]
    more = [("12", "", "", None), ("123-45", "", "", None)]
    assert rows(read(workbook(list=table))) == EXPECTED + more


def test_a_workbook_of_two_lists_needs_a_choice():
    data = workbook(May=[["code"], ["A"]], June=[["code"], ["B"]])
    assert read(data).problems == ["Choose one of the sheets that hold a list: May, June."]
    assert rows(read(data, sheet="June")) == [("B", "", "", None)]


@pytest.mark.parametrize("code", [date(2026, 3, 1), 12345678901234567, "1.23457E+11", "#REF!"])
def test_a_code_that_the_spreadsheet_has_spoilt_is_refused(code):
    [problem] = read(workbook(list=[["code"], [code]])).problems
    assert problem.startswith("Line 2: The spreadsheet has turned this code into")


def test_an_ambiguous_date_names_its_line_value_and_fix():
    assert born("01/02/1990").problems == [
        "Line 2: The date “01/02/1990” is ambiguous. Say whether the day or the month comes "
        "first, or write it as 1990-02-01 or 1990-01-02."
    ]
    assert rows(born("01/02/1990", date_order="dmy"))[0][3] == date(1990, 2, 1)
    assert rows(born("01/02/1990", date_order="mdy"))[0][3] == date(1990, 1, 2)
    assert "not in the chosen order" in born("25/03/1990", date_order="mdy").problems[0]


def test_a_column_settles_its_own_order_unless_it_is_mixed():
    listed = born("01/02/1990\nP2;03/25/1990")
    assert rows(listed)[0][3] == date(1990, 1, 2)
    assert "Month first" in listed.notes[0]
    assert born("01/02/1990\nP2;03/25/1990\nP3;25/03/1990").questions == {"date_order"}


@pytest.mark.parametrize(
    "text",
    [
        *("1990/3/25", "19900325", "25.03.1990", "3/25/90", "25-Mar-90", "March 25th, 1990"),
        *("25MAR1990", "1990-03-25 00:00:00", "3/25/1990 12:00 AM", "1990-03-25T00:00:00Z"),
    ],
)
def test_dates_with_one_reading(text):
    assert rows(born(text))[0][3] == date(1990, 3, 25)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("25/03/19", "four digits"),
        ("31/02/1990", "not a date"),
        ("32957", "not a date"),
        ("1990-03-24T23:00:00Z", "not a date"),
        ("2027-01-01", "in the future"),
        ("1900-01-01", "too long ago"),
    ],
)
def test_dates_that_are_refused(text, words):
    [problem] = born(text).problems
    assert f"“{text}”" in problem
    assert words in problem


@pytest.mark.parametrize(
    ("heading", "text", "day"),
    [
        ("Age", "34", date(1992, 6, 15)),
        ("Âge", "1,5", date(2024, 12, 15)),
        ("Age", "8 mois", date(2025, 10, 15)),
        ("Age (months)", "8", date(2025, 10, 15)),
        ("Age (years);Age (months)", "2;3", date(2024, 3, 15)),
        ("Year of birth", "1985", date(1985, 7, 1)),
    ],
)
def test_an_age_or_a_year_is_an_estimate(heading, text, day):
    assert born(text, heading).patients["p1"].details.birth == (day, True)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (CLEAN + ",Nobody,F,", "Line 4: This row has no patient code"),
        (CLEAN + ",Mary Atieno Ba,,", "Line 4: This row has no patient code"),
        (CLEAN + "-----", "Line 4: This row has no patient code"),
        (CLEAN + "K-3,Ba,2,", "Line 4: “2” is not a sex"),
        (CLEAN + "k-2,Wanjiru,M,", "Line 4: Patient k-2 is also on line 3"),
        (CLEAN + "K-3,Ba, Awa,F,1990-01-01", "Line 4: This row has more values"),
        (CLEAN.replace("Aïssa", '"Aïssa'), "Line 2 has a quotation mark"),
        ("007,Aïssa\n008,Otieno", "No header was found"),
        ("ID,Patient\n1,Otieno", "Line 1: the columns “ID” and “Patient”"),
        ("code,name\n", "The list has no patient"),
        (b"PK\x03\x04 cut off", "The file is damaged"),
        (b"\xd0\xcf\x11\xe0", "This is an old or password-protected"),
        ("code\n" + "1\n" * (spreadsheets.MAX_ROWS + 1), "The file is too long"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_problem_names_its_cause(text, start):
    [problem] = read(text).problems
    assert problem.startswith(start)


CELLS = st.text(max_size=6) | st.from_regex(
    r"[0-9²١]{1,5}([-/. ](\d{1,4}|mar)){0,2}", fullmatch=True
)


@settings(max_examples=60, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=5))
def test_any_row_gives_a_storable_patient_or_a_problem(cells):
    listed = read("code,dob,age,name,sex\n" + ",".join(cells))
    assert listed.patients or listed.problems
    for row in listed.patients.values():
        assert row.code.isprintable()
        assert "\0" not in row.details.name
        assert row.details.birth is None or row.details.birth.on <= TODAY
