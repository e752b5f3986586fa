import csv
import io

import pytest

from diagnosis.models import Reading
from diagnosis.review import readings
from labsite.models import AuditEntry
from tests.diagnosis.reporting import signed

URL = "/sites/kisumu/exports/results.csv"
MARCH = {"start": "2026-03-01", "end": "2026-03-31"}


def rows(reply):
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


def test_each_slide_has_one_row_with_its_latest_result(
    site, reviewer, reviewer_client, reviewer_api
):
    with signed.at("2026-03-10T12:00Z"):
        first = signed.result(site, reviewer, "007", "=1+1", request={"requester": 'Dr "É", ward'})
        signed.result(site, reviewer, "S2")
    with signed.at("2026-04-01T12:00Z"):
        signed.amended(first, reviewer, asexual=50)
        signed.result(site, reviewer, "S3")
    reply = reviewer_client.get(URL, MARCH)
    positive, clear = rows(reply)
    assert (
        positive.items()
        >= {
            "patient": "'=1+1",
            "slide": "'007",
            "requester": 'Dr "É", ward',
            "status": "amended",
            "percent": "1",
            "per_ul": "50000",
            "signed_at": "2026-04-01 15:00:00",
        }.items()
    )
    assert clear["finding"] == "No parasites seen in 5,000 red cells"
    assert (clear["percent"], clear["missed_per_ul"]) == ("", "3000")
    same = reviewer_api.get("/api/v1/reports/results-csv/", {"site": "kisumu", **MARCH})
    assert same.content == reply.content
    assert AuditEntry.objects.filter(action="results.exported").count() == 2


def test_a_blinded_reader_gets_the_row_without_its_finding(site, reviewer, admin, admin_client):
    with signed.at("2026-03-10T12:00Z"):
        result = signed.result(site, reviewer, asexual=50)
    readings.start(result.slide, Reading.Kind.CROSS_CHECK, admin)
    (row,) = rows(admin_client.get(URL, MARCH))
    assert (row["slide"], row["status"], row["outcome"], row["asexual"]) == (
        "S1",
        "blinded",
        "",
        "",
    )


@pytest.mark.parametrize(
    ("start", "message"),
    [("2026-04-01", "ends before"), ("2024-01-01", "one year"), ("01/03/2026", "valid date")],
)
def test_a_bad_period_is_explained(reviewer_client, start, message):
    reply = reviewer_client.get(URL, MARCH | {"start": start})
    assert reply.status_code == 400
    assert message in reply.text


def test_each_film_has_its_own_columns(site, reviewer, reviewer_client):
    with signed.at("2026-03-10T12:00Z"):
        signed.result(site, reviewer, thick=signed.thick(30), red_cells=5000)
    (row,) = rows(reviewer_client.get(URL, MARCH))
    thick = ("thick_film", "thick_film_per_ul", "thick_asexual", "thick_white_cells")
    assert [row[name] for name in thick] == ["seen", "480", "30", "500"]
    thin = ("thin_film", "thin_film_per_ul", "red_cells", "missed_per_ul")
    assert [row[name] for name in thin] == ["none_seen", "", "5000", ""]
