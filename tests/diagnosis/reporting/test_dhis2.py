from datetime import UTC, date, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from diagnosis.reporting.models import Dhis2Element, Dhis2Mapping
from labsite.models import AuditEntry, Membership, Role, Site
from tests.diagnosis.reporting import signed

PAGE = "/sites/kisumu/exports/"


def uid(name):
    return name.replace("_", "").ljust(11, "0")[:11]


def save(client, *rows, **changes):
    form = {"org_unit": uid("Unit"), "data_set": uid("Set"), **changes}
    form |= {"form-TOTAL_FORMS": len(rows) + 1, "form-INITIAL_FORMS": 0}
    for n, row in enumerate(rows):
        row = {"data_element": uid(row["figure"]), **row}
        form |= {f"form-{n}-{name}": value for name, value in row.items()}
    return client.post(f"{PAGE}dhis2/", form)


def counts(client, month):
    values = client.get(f"{PAGE}dhis2.json", {"month": month}).json()["dataValues"]
    return [int(value["value"]) for value in values]


def test_the_file_is_a_data_value_set(site, reviewer, admin_client, reviewer_api):
    rows = [{"figure": "examined"}, {"figure": "vivax", "category_option_combo": uid("Combo")}]
    assert save(admin_client, *rows).status_code == 302
    with signed.at("2026-03-10T12:00Z"):
        signed.result(site, reviewer)
    assert reviewer_api.get("/api/v1/reports/dhis2/?site=kisumu&month=2026-03").json() == {
        "dataSet": "Set00000000",
        "period": "202603",
        "orgUnit": "Unit0000000",
        "dataValues": [
            {"dataElement": "examined000", "value": "1"},
            {"dataElement": "vivax000000", "categoryOptionCombo": "Combo000000", "value": "0"},
        ],
    }
    assert AuditEntry.objects.get(action="dhis2.mapped").after["org_unit"] == "Unit0000000"


def test_each_figure_counts_its_slides(site, reviewer, other_site, outsider, admin_client):
    slides = [
        {"request": {"rapid_test": "other"}},
        {"red_cells": 10, "request": {"rapid_test": "not_reactive"}},
        {"asexual": 300},
        {"gametocytes": 1},
        {"asexual": 1, "species": ["falciparum", "vivax"]},
        {"asexual": 1, "species": ["undetermined"]},
    ]
    with signed.at("2026-03-10T12:00Z"):
        signed.result(other_site, outsider, asexual=1)
        for n, figures in enumerate(slides):
            signed.result(site, reviewer, f"S{n}", f"P{n}", **figures)
    figures = Dhis2Element.Figure.values
    save(admin_client, *({"figure": figure} for figure in figures))
    counted = dict(zip(figures, counts(admin_client, "2026-03"), strict=True))
    ones = ["none_seen", "inconclusive", "mixed", "undetermined", "gametocytes", "urgent"]
    expected = {"examined": 6, "positive": 4, "falciparum": 2, **dict.fromkeys(ones, 1)}
    expected |= {"rapid_tested": 2, "rapid_positive": 1}
    assert counted == dict.fromkeys(figures, 0) | expected


def test_a_slide_counts_once_in_the_sites_own_month(site, reviewer, admin_client):
    save(admin_client, {"figure": "examined"}, {"figure": "positive"})
    with signed.at("2026-03-31T20:59Z"):
        march = signed.result(site, reviewer, "S1")
    with signed.at("2026-03-31T21:00Z"):  # Midnight in Kisumu.
        signed.result(site, reviewer, "S2", "P2")
    with signed.at("2026-04-02T12:00Z"):
        signed.amended(march, reviewer, asexual=3)
    assert [counts(admin_client, month) for month in ("2026-03", "2026-04")] == [[1, 1], [1, 0]]


def test_age_is_that_at_collection_and_gaps_are_told(site, reviewer, admin_client):
    request = {"collected_at": datetime(2026, 3, 10, 9, tzinfo=UTC)}
    births = [date(2021, 3, 11), date(2021, 3, 10), date(2011, 3, 10), None]
    with signed.at("2026-03-12T12:00Z"):
        for n, born_on in enumerate(births):
            person = {"born_on": born_on, "sex": "female" if n else "male"}
            signed.result(site, reviewer, f"S{n}", f"P{n}", person=person, request=request)
    bands = [("under_5", ""), ("under_5", "female"), ("5_to_14", ""), ("from_5", "female")]
    rows = [
        {"figure": "examined", "ages": ages, "sex": sex, "category_option_combo": uid(f"c{n}")}
        for n, (ages, sex) in enumerate(bands)
    ]
    save(admin_client, *rows)
    assert counts(admin_client, "2026-03") == [1, 0, 1, 2]
    assert "1 test is missing" in admin_client.get(PAGE, {"month": "2026-03"}).text
    total = {"figure": "examined"}
    save(admin_client, *rows, total)
    assert "1 test is missing" in admin_client.get(PAGE, {"month": "2026-03"}).text
    save(admin_client, *rows, total, total | {"ages": "unknown", "data_element": uid("u")})
    assert "is missing" not in admin_client.get(PAGE, {"month": "2026-03"}).text


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        ([{"figure": "examined"}], {"org_unit": "1bcdefghijk"}, "a letter followed by ten"),
        ([{"figure": "examined", "data_element": ""}], {}, "This field is required"),
        ([{"figure": "examined"}, {"figure": "examined", "sex": "male"}], {}, "Two rows go to"),
    ],
)
def test_a_bad_mapping_is_refused_and_the_old_one_stays(admin_client, rows, changes, message):
    save(admin_client, {"figure": "positive"})
    assert message in save(admin_client, *rows, **changes).text
    assert Dhis2Element.objects.get().figure == "positive"
    assert Dhis2Mapping.objects.get().org_unit == uid("Unit")


def test_a_box_counts_new_cases_unless_it_asks_for_others(site, reviewer, admin_client):
    with signed.at("2026-03-10T12:00Z"):
        for n in range(4):
            signed.result(site, reviewer, f"S{n}", thick=signed.thick(30))
        signed.result(site, reviewer, "S5", "P5", request={"pregnant": True}, asexual=1)
    boxes = [{}, {"cases": "follow_up"}, {"cases": "all"}, {"sex": "pregnant"}]
    boxes += [{"cases": "all", "films": "thick"}, {"films": "thin_only"}]
    rows = [
        {"figure": "positive", "category_option_combo": uid(f"c{n}"), **box}
        for n, box in enumerate(boxes)
    ]
    save(admin_client, *rows)
    assert counts(admin_client, "2026-03") == [2, 3, 5, 1, 4, 1]


def test_only_a_whole_month_of_a_whole_form_is_marked_complete(site, admin_client):
    Site.objects.update(created_at=datetime(2026, 3, 15, tzinfo=UTC))
    this_month = f"{timezone.localdate(None, site.zone):%Y-%m}"

    def complete():
        months = ("2026-03", "2026-04", this_month)
        files = {month: admin_client.get(f"{PAGE}dhis2.json", {"month": month}) for month in months}
        assert [each["Smearlab-Whole-Month"] for each in files.values()] == [
            "false",
            "true",
            "false",
        ]
        return [month for month in months if "completeDate" in files[month].json()]

    save(admin_client, {"figure": "examined"})
    assert complete() == []
    save(admin_client, {"figure": "examined"}, fills_whole_form="on")
    assert complete() == ["2026-04"]
    assert "Send it after its last day" in admin_client.get(PAGE, {"month": this_month}).text
    assert "only a part of the month" in admin_client.get(PAGE, {"month": "2026-03"}).text


def test_a_mapping_goes_to_another_site_without_its_organisation_unit(
    admin, other_site, admin_client
):
    Membership.objects.create(user=admin, site=other_site, role=Role.ADMIN)
    save(admin_client, {"figure": "positive", "ages": "29d_to_4", "sex": "male"})
    exported = admin_client.get(f"{PAGE}dhis2/mapping.json").content
    assert uid("Unit").encode() not in exported

    def upload(data):
        form = {"import": "", "file": SimpleUploadedFile("mapping.json", data)}
        return admin_client.post("/sites/thies/exports/dhis2/", form)

    for bad in (b"", b"[]", b"\xff", exported[:-9], exported.replace(b'"male"', b"[]")):
        assert "not a mapping that Smearlab exported" in upload(bad).text
    for mistyped in ((b'"ages"', b'"age"'), (b"false", b'"false"')):
        assert "not a mapping that Smearlab exported" in upload(exported.replace(*mistyped)).text
    assert "Row 1, Ages" in upload(exported.replace(b"29d_to_4", b"young")).text
    page = upload(b"\xef\xbb\xbf" + exported)
    assert '<option selected value="29d_to_4">29 days to 4 years' in page.text
    assert Dhis2Mapping.objects.count() == 1

    rows = page.context["rows"]
    shown = [*page.context["form"], *rows.management_form, *rows[0]]
    form = {each.html_name: each.value() or "" for each in shown} | {"org_unit": uid("Thies")}
    assert admin_client.post("/sites/thies/exports/dhis2/", form).status_code == 302
    assert admin_client.get("/sites/thies/exports/dhis2/mapping.json").content == exported


def test_a_row_can_be_removed(admin_client):
    save(admin_client, {"figure": "positive"}, {"figure": "mixed"})
    save(admin_client, {"figure": "positive", "DELETE": "on"}, {"figure": "mixed"})
    assert Dhis2Element.objects.get().figure == "mixed"


def test_no_file_is_made_that_would_mislead(site, admin_client):
    def download(month):
        reply = admin_client.get(f"{PAGE}dhis2.json", {"month": month})
        assert "Content-Disposition" not in reply
        return reply.text

    assert "has yet to enter" in download("2026-03")
    save(admin_client, {"figure": "examined"})
    assert "did not use Smearlab yet" in download("2026-03")
    assert "has not begun" in download("2099-01")
    assert "Enter a valid date" in download("03/2026")
    site.is_demo = True
    site.save()
    assert "not real" in download("2026-03")


@pytest.mark.parametrize(
    ("path", "statuses"),
    [
        ("", [403, 200, 200]),
        ("dhis2/", [403, 403, 200]),
        ("dhis2.json?month=2026-03", [403, 409, 409]),
        ("results.csv?start=2026-03-01&end=2026-03-31", [403, 200, 200]),
    ],
)
def test_each_page_needs_its_role(
    microscopist_client, reviewer_client, admin_client, path, statuses
):
    clients = (microscopist_client, reviewer_client, admin_client)
    assert [client.get(PAGE + path).status_code for client in clients] == statuses
