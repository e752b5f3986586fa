"""Patient lists as spreadsheets really save them."""

import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.patients import ages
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


@pytest.mark.parametrize(
    "code", [date(2026, 3, 1), 12345678901234567, "1.23457E+11", "#REF!", "1001.0", "1,001"]
)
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
        *(
            "25MAR1990",
            "90-03-25",
            "Sunday, March 25, 1990",
            "1990-03-25 00:00:00",
            "3/25/1990 12:00 AM",
            "1990-03-25T00:00:00Z",
        ),
    ],
)
def test_dates_with_one_reading(text):
    assert rows(born(text))[0][3] == date(1990, 3, 25)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<1990", "not a date"),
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


def details(listed):
    assert listed.problems == []
    return listed.patients["p1"].details


@pytest.mark.parametrize(
    ("heading", "text", "age"),
    [
        ("Age", "34", (34, "years")),
        ("Age", "34.0", (34, "years")),
        ("Age", "about 30 years old", (30, "years")),
        ("Âge", "1,5", (18, "months")),
        ("Age", "1 1/2", (18, "months")),
        ("Age", "8 mois", (8, "months")),
        ("Age", "2y 3m", (27, "months")),
        ("Age", "2 ans et 3 mois", (27, "months")),
        ("Age", "1 6/12", (18, "months")),
        ("Age", "6/12", (6, "months")),
        ("Age", "3/52", (3, "weeks")),
        ("Age", "3 weeks", (3, "weeks")),
        ("Age", "28 days", (28, "days")),
        ("Age", "5j", (5, "days")),
        ("Age", "<1", (0, "years")),
        ("Age", "< 1 month", (0, "months")),
        ("Age (months)", "8", (8, "months")),
        ("Age in days", "8", (8, "days")),
        ("Age;Age unit", "8;Months", (8, "months")),
        ("Âge;Unité d'âge", "21;jour(s)", (21, "days")),
        ("Age (years);Age (months)", "2;3", (27, "months")),
        ("Age (years);Age (months)", "2;27", (27, "months")),
        ("Age (years);Age (months)", "0.67;8", (8, "months")),
        ("Age (years);Age (months);Age (days)", "0;0;9", (9, "days")),
        ("Age;Date of visit", "5;2020-06-15", (11, "years")),
        ("Year of birth", "1985", (40, "years")),
        ("Year of birth;Month of birth", "2025;Jan", (17, "months")),
    ],
)
def test_an_age_is_an_estimate_in_its_own_unit(heading, text, age):
    birth = details(born(text, heading)).birth
    assert (ages.age_in(birth.unit, birth.on, TODAY), birth.unit) == age
    assert birth.is_estimate


@pytest.mark.parametrize(
    ("heading", "text", "words"),
    [
        *(("Age", text, f"“{text}” is not an age") for text in ("Yes", "-3", "<3 months")),
        *(("Age", text, "is not an age") for text in ("130", "3m 2y", "2 3", "3/4", "19850")),
        ("Age;Age unit", "8;", "has no unit"),
        ("Age;Age unit", "8 months;Years", "does not fit its unit"),
        ("Age (years);Age (months)", "2;50", "do not agree"),
        ("DOB;Age", "1970-01-01;4", "“1970-01-01” does not fit the age “4”"),
        ("DOB (BS)", "2020-04-12", "another calendar"),
        ("Date of birth (E.C.)", "25/03/2014", "another calendar"),
        ("DOB;DOB estimated", "1990-01-01;perhaps", "Write Yes or No"),
    ],
)
def test_an_age_or_date_that_is_unclear_or_contradicted_gets_a_message(heading, text, words):
    [problem] = born(text, heading).problems
    assert words in problem


@pytest.mark.parametrize("text", ["Adult", "<5", "60+", "5-9 yrs"])
def test_an_age_group_is_named_and_does_not_stop_the_list(text):
    listed = born(text, "Age")
    assert details(listed).birth is None
    assert listed.notes[0].startswith(f"Line 2: “{text}” is an age group")


@pytest.mark.parametrize(
    ("heading", "text", "is_estimate"),
    [
        ("birthdate;birthdate_estimated", "1990-03-25 00:00:00.0;1", True),
        ("birthdate;birthdate_estimated", "1990-03-25;false", False),
        ("DOB (estimated)", "1990-03-25", True),
        ("DOB", "~25/03/1990", True),
        ("DOB", "25/03/1990 (est.)", True),
        ("DOB;Age", "1990-03-25;35", False),
        ("Year of birth;Month of birth;Day of birth", "1990;3;25", False),
    ],
)
def test_what_qualifies_a_date_is_kept(heading, text, is_estimate):
    assert details(born(text, heading)).birth[:2] == (date(1990, 3, 25), is_estimate)


@pytest.mark.parametrize(
    ("text", "order", "day"),
    [
        ("14-Jun-19", "dmy", date(2019, 6, 14)),
        ("14-Jun-19", "ymd", date(2014, 6, 19)),
        ("3/25/04", "mdy", date(2004, 3, 25)),
        ("25/12/26", "dmy", date(1926, 12, 25)),
    ],
)
def test_a_year_of_two_digits_gets_a_question(text, order, day):
    assert born(text).questions == {"date_order"}
    listed = born(text, date_order=order)
    assert details(listed).birth.on == day
    assert "two digits" in listed.notes[0]


def test_a_heading_settles_the_order_and_an_age_the_century():
    assert details(born("01/02/24;102", "DOB (mm/dd/yy);Age")).birth.on == date(1924, 1, 2)


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("given_name;middle_name;family_name", "Amina;Wanjiru;Otieno"),
        ("Name;Other names;Surname", "Amina;Wanjiru;Otieno"),
        ("Full name;Middle name", "Amina Wanjiru Otieno;Wanjiru"),
    ],
)
def test_a_middle_name_is_kept(heading, text):
    assert details(born(text, heading)).name == "Amina Wanjiru Otieno"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("ID,OPD No,Age (months)\n1,P1,8\n2,P2,4", {"opd no": "code"}),
        ("OPD No,Name,Age (months)\nP1,Awa,8", {"1": "code"}),
        ("Namba,Umri\nP1,8", {"Namba": "code", "Umri": "age-months"}),
        ("Code,Age,Unit\nP1,8,months", {"Unit": "age-unit"}),
        ("Code,Age,In\nP1,8,months", {"3": "age-unit"}),
        ("Code,Age of child\nP1,8", {"Age of child": "age-months"}),
        ("Code,DOB,Age (months)\nP1,1970-01-01,8", {"DOB": "ignore"}),
    ],
)
def test_a_column_in_doubt_is_the_users_to_choose(text, columns):
    assert read(text).questions == {"columns"}
    assert details(read(text, columns=columns)).birth.on == date(2025, 9, 30)


def test_unrelated_columns_raise_no_question():
    listed = read("ID,Age,Age group,Place of birth,Village,Unit\nP1,8,5-14,Ahero,Ahero,OPD")
    assert details(listed).birth.unit == "years"
    assert listed.notes == ["These columns are ignored: Age group, Place of birth, Village, Unit."]


@pytest.mark.parametrize(("code", "meant"), [("HA&&é", "HA112"), ("àà(", "005"), ("P)èç", "P-79")])
def test_a_code_scanned_on_a_french_keyboard_is_named(code, meant):
    [problem] = read(f"code\n{code}").problems
    assert f"looks like “{meant}” scanned with the wrong keyboard layout" in problem


def test_odd_codes_that_are_meant_are_kept():
    meant = ["N'DIAYE", "José", "A&E-12", "2231/26", "12.5", "AB-CD_E", "2231.026"]
    assert [row[0] for row in rows(read("code\n" + "\n".join(meant)))] == meant


@pytest.mark.parametrize(("cell", "count"), [(b"<c><v>1</v></c>", 300), (b"<c/>", 2_000_000)])
def test_a_very_wide_workbook_is_refused(cell, count):
    source = zipfile.ZipFile(io.BytesIO(workbook(list=[["code"], ["A"]])))
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as wide:
        for name in source.namelist():
            wide.writestr(name, source.read(name).replace(b"</row>", cell * count + b"</row>", 1))
    [problem] = read(saved.getvalue()).problems
    assert "more than 256 columns" in problem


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
        ("ID,Patient\n1,Otieno", "Line 1: The columns “ID” and “Patient”"),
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


def test_a_kobo_form_is_read_without_its_groups_and_as_of_its_day():
    header = "today;reg/patient_id;reg/name;mother/name;reg/sex;reg/age_years;_submission_time"
    text = f"{header}\n2024-03-04;K-1;Tumaini;Neema;female;3;2024-03-09T06:06:00"
    listed = read(text)
    assert rows(listed) == [("K-1", "Tumaini", "female", date(2020, 9, 4))]
    assert not any("brackets" in note for note in listed.notes)

    undated = text.replace("today", "start")
    assert "_submission_time" in read(undated).problems[0]
    assert rows(read(undated, columns={"_submission_time": "age-date"}))[0][3] == date(2020, 9, 9)


@pytest.mark.parametrize("group", ["guardian", "Father", "next_of_kin/details", "hh_head"])
def test_a_group_about_someone_else_is_not_the_patient(group):
    listed = read(f"reg/patient_id;{group}/name;reg/sex\nK-1;John Okello;female")
    assert rows(listed) == [("K-1", "", "female", None)]
