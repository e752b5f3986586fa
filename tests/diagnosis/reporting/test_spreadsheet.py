import csv
import io
from datetime import UTC, date, datetime

import pytest
from django.utils import timezone, translation
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.reporting.spreadsheet import as_text, csv_response


def cells(response, delimiter=","):
    text = response.content.decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize(
    "text",
    [
        *["=1+1", "+33 6", "-2", "@SUM(A1)", " =1+1", "\t1", "'quoted"],
        *["007", "1E5", "3-12", "24/0012", "MAR1", "1.50", "123456789012", "TRUE", "5%", "1 PM"],
    ],
)
def test_text_that_would_be_run_or_rewritten_is_marked(text):
    assert as_text(text) == "'" + text


@pytest.mark.parametrize("text", ["P-007", "Aïcha N'Diaye", "12345", "Marie", "3 years", "S1", ""])
def test_other_text_is_left_alone(text):
    assert as_text(text) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(alphabet='=+-@,;"\t\r\n a1', max_size=8))
def test_no_cell_is_a_formula_whichever_separator_is_expected(text):
    response = csv_response("x.csv", ["a", "b"], [["first", text]])
    for delimiter in ",;\t":
        for row in cells(response, delimiter):
            assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row)


def test_numbers_and_times_are_written_for_the_language_and_zone():
    row = ["Thiès, 2", 0.00005, -3, 100.0, None, date(2026, 1, 2)]
    row.append(datetime(2026, 1, 1, 22, tzinfo=UTC))
    with timezone.override("Africa/Nairobi"):
        english = csv_response("résultats.csv", "abcdefg", [row])
        with translation.override("fr"):
            french = csv_response("x.csv", "abcdefg", [row])
    rest = ["-3", "100", "", "2026-01-02", "2026-01-02 01:00:00"]
    assert cells(english)[1] == ["Thiès, 2", "0.00005", *rest]
    assert cells(french, ";")[1] == ["Thiès, 2", "0,00005", *rest]
    assert english.content.startswith(b"\xef\xbb\xbf")
    assert english["Content-Disposition"] == "attachment; filename*=utf-8''r%C3%A9sultats.csv"


def test_a_lab_number_is_written_as_it_is():
    assert [as_text(text) for text in ("27-00045", "12-2026")] == ["27-00045", "'12-2026"]
