"""The daily register, the monthly table and the district's table."""

import csv
from datetime import UTC, date, datetime, timedelta

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from diagnosis.intake import details, register
from diagnosis.models import Reading, Slide
from diagnosis.patients.details import update_patient
from diagnosis.quality.models import StainCheck
from diagnosis.reporting import case_table
from diagnosis.review import readings
from labsite.models import Membership, Role, Site
from tests.diagnosis.reporting import signed
from tests.diagnosis.reporting.signed import CLEAR_THICK, thick

MARCH = date(2026, 3, 1)


def rows(reply):
    return list(csv.DictReader(reply.content.decode("utf-8-sig").splitlines()))


def counts(tested):
    return tested["tested"], tested["positive"]


def smear(site, user, day, asexual, case=""):
    """A smear of one child, `day` days after 1 March."""
    when = datetime(2026, 3, 1, 9, tzinfo=UTC) + timedelta(day)
    with signed.at(when.isoformat()):
        request = {"collected_at": when, "case": case}
        return signed.result(site, user, f"S{day}", request=request, thick=thick(asexual))


@pytest.mark.parametrize(
    ("smears", "new", "follow_up"),
    [
        ([(0, 900), (1, 150), (2, 20), (3, 0)], (1, 1), (3, 2)),
        ([(0, 0), (0.5, 0), (1, 0)], (1, 0), (2, 0)),
        ([(0, 0), (1, 5, "follow_up"), (2, 5)], (2, 1), (1, 1)),
        ([(-10, 5), (18, 5)], (0, 0), (1, 1)),
        ([(-10, 5), (19, 5)], (1, 1), (0, 0)),
        ([(0, 5), (20, 5, "new")], (2, 2), (0, 0)),
        ([(0, 5, "follow_up")], (0, 0), (1, 1)),
    ],
)
def test_one_illness_is_one_case(site, reviewer, smears, new, follow_up):
    for each in smears:
        smear(site, reviewer, *each)
    table = case_table.of_month(site, MARCH)
    found = [counts(table[kind]["groups"]["all"]["microscopy"]) for kind in ("new", "follow_up")]
    assert found == [new, follow_up]


def test_the_month_by_test_age_sex_pregnancy_and_species(site, reviewer, reviewer_client):
    now, today = timezone.now(), timezone.localdate(None, site.zone)
    yesterday = {"collected_at": now - timedelta(1)}
    slides = [
        ({"age": 5, "age_unit": "years", "sex": "male"}, yesterday, {"thick": thick(3)}),
        ({"age": 59, "age_unit": "months"}, {"rapid_test": "both"}, {"thick": CLEAR_THICK}),
        ({"sex": "female"}, {"pregnant": True, "rapid_test": "not_reactive"}, {"asexual": 2}),
        ({}, {"rapid_test": "invalid"}, {"thick": thick(3), "species": ["vivax", "ovale"]}),
    ]
    for n, (person, request, figures) in enumerate(slides):
        signed.result(site, reviewer, f"S{n}", f"P{n}", person=person, request=request, **figures)
    table = case_table.of_month(site, today)["new"]
    found = {name: list(map(counts, tests.values())) for name, tests in table["groups"].items()}
    none = (0, 0)
    assert found == {
        "all": [(3, 2), (1, 1), (2, 1)],
        "under_5": [(1, 0), none, (1, 1)],
        "5_to_14": [(1, 1), none, none],
        "from_15": [none] * 3,
        "unknown": [(1, 1), (1, 1), (1, 0)],
        "female": [none, (1, 1), (1, 0)],
        "male": [(1, 1), none, none],
        "other": [none] * 3,
        "sex_unknown": [(2, 1), none, (1, 1)],
        "pregnant": [none, (1, 1), (1, 0)],
    }
    species = {name: tuple(n.values()) for name, n in table["species"].items() if any(n.values())}
    assert species == {"falciparum": (1, 1), "mixed": (1, 0)}
    first = rows(reviewer_client.get("/sites/kisumu/month/?csv"))[0]
    assert list(first.values())[2:] == ["new", "all", "microscopy", "3", "2", "0"]


def test_a_return_visit_moves_no_signed_figure(site, reviewer):
    today = timezone.localdate(None, site.zone)
    result = signed.result(site, reviewer, person={"age": 4, "sex": "female"}, thick=thick(30))
    before = case_table.of_month(site, today)
    assert counts(before["new"]["age_and_sex"]["under_5"]["female"]["microscopy"]) == (1, 1)
    update_patient(result.patient, reviewer, age=15, sex="other")
    details.update_slide(result.slide, reviewer, collected_at=timezone.now(), pregnant=True)
    details.update_slide(result.slide, reviewer, case="follow_up")
    assert case_table.of_month(site, today) == before


def test_a_site_draws_its_own_age_bands_and_has_a_weekly_table(site, reviewer, reviewer_client):
    site.age_limits = "29d, 6m, 5"
    site.save()
    sunday = datetime(2026, 3, 8, 20, 59, tzinfo=UTC)  # The week's last minute in Kisumu.
    births = [(2026, 2, 8), (2026, 2, 7), (2025, 9, 9), (2025, 9, 8), (2021, 3, 8), (2021, 3, 8)]
    for n, born in enumerate(births):
        with signed.at((sunday + timedelta(minutes=n == 5)).isoformat()):
            person, request = {"born_on": date(*born), "sex": "male"}, {"collected_at": sunday}
            signed.result(site, reviewer, f"S{n}", f"P{n}", person=person, request=request)
    page = reviewer_client.get("/sites/kisumu/week/", {"day": "2026-03-04"})
    table = page.context["table"]
    tested = {
        age: n["male"]["thin_only"]["tested"] for age, n in table["new"]["age_and_sex"].items()
    }
    assert tested == {"under_29d": 1, "29d_to_5m": 2, "6m_to_4": 1, "from_5": 1, "unknown": 0}
    assert (table["week"], "29 days to 5 months" in page.text) == ("2026-W10", True)
    file = rows(reviewer_client.get("/api/v1/reports/week-csv/?site=kisumu&day=2026-03-09"))
    found = {row["group"] for row in file if row["tested"] == "1" and row["week"] == "2026-03-09"}
    assert found == {"all", "from_5", "male", "from_5/male"}


@pytest.mark.parametrize("limits", ["15, 5", "0, 5", "5, 60m", "five", "5;15", "5,", "1.5"])
def test_age_bands_that_overlap_or_cannot_be_read_are_refused(site, limits):
    site.age_limits = limits
    with pytest.raises(ValidationError, match="rising ages"):
        site.full_clean()


def test_a_voided_result_counts_nowhere(site, admin, admin_api):
    signed.voided(smear(site, admin, 0, 50), admin)
    smear(site, admin, 1, 0)

    def get(path, **query):
        return admin_api.get(f"/api/v1/reports/{path}/", query)

    days = {"site": "kisumu", "start": MARCH, "end": timezone.localdate() + timedelta(1)}
    totals = get("site", **days).json()["totals"]
    assert [totals[name] for name in ("received", "signed", "positive", "backlog")] == [1, 1, 0, 0]
    assert [row["slide"] for row in rows(get("results-csv", **days))] == ["S1"]
    month = get("month", site="kisumu", month="2026-03").json()
    assert counts(month["new"]["groups"]["all"]["microscopy"]) == (1, 0)
    assert counts(get("district", month="2026-03").json()["total"]) == (1, 0)


def test_the_register_lists_the_days_slides(site, reviewer, microscopist_client):
    signed.result(site, reviewer, person={"name": "<i>Aïssa</i>"}, thick=thick(30))
    register.register_slide(site, "P2", "S2", reviewer)
    earlier = register.register_slide(site, "P3", "S3", reviewer)
    midnight = datetime(2026, 3, 1, tzinfo=site.zone)
    Slide.objects.filter(pk=earlier.pk).update(created_at=midnight)

    page = microscopist_client.get("/sites/kisumu/register/")
    assert [line["state"] for line in page.context["lines"]] == ["signed", "open"]
    assert all(text in page.text for text in ("&lt;i&gt;Aïssa", "480 per µL", "P. falciparum"))
    for day, listed in [("2026-02-28", False), ("2026-03-01", True)]:
        assert (
            ">S3<" in microscopist_client.get(page.wsgi_request.path, {"day": day}).text
        ) is listed


def test_the_register_keeps_a_reading_blind(site, reviewer, admin, admin_api):
    request = {"rapid_test": "falciparum"}
    checked = signed.result(site, reviewer, request=request, thick=thick(30))
    readings.start(checked.slide, Reading.Kind.CROSS_CHECK, admin, [])
    site.second_reader = True
    site.save()
    signed.result(site, reviewer, "S2", "P2", request=request, thick=thick(30))
    query = {"site": "kisumu", "day": timezone.localdate(None, site.zone)}
    lines = admin_api.get("/api/v1/reports/register/", query).json()
    shown = [
        [line[n] for n in ("slide", "patient", "state", "rapid_test", "result")] for line in lines
    ]
    assert shown == [["S1", "", "blinded", "", None], ["S2", "P2", "blinded", "", None]]


def test_the_register_shows_what_was_signed_and_what_is_void(site, admin, admin_client):
    result = signed.result(site, admin, person={"age": 4})
    update_patient(result.patient, admin, age=9)
    signed.voided(signed.result(site, admin, "S2", "P2"), admin)
    lines = admin_client.get("/sites/kisumu/register/").context["lines"]
    assert (lines[0]["age"], lines[1]["words"]["state"]) == ("4 years", "Void")


@pytest.mark.parametrize(
    "path",
    [
        "register/?day=0001-01-01",
        "register/?day=",
        "week/?day=2100-12-31",
        "month/?month=9999-12",
        "district/?month=x&csv",
    ],
)
def test_a_bad_date_is_explained(admin_client, path):
    reply = admin_client.get(f"/sites/kisumu/{path}")
    assert (reply.status_code, "errorlist" in reply.text) == (400, True)


def test_the_district_holds_the_sites_that_one_oversees(
    site, admin, other_site, outsider, admin_client, admin_api, network_admin_client
):
    demo = Site.objects.create(code="demo", name="=Demo", is_demo=True, cross_check_share=0)
    Membership.objects.create(user=admin, site=demo, role=Role.ADMIN)
    with signed.at("2026-03-31T22:00Z"):  # April has begun in Kisumu, but not in Thiès.
        for where, user in [(site, admin), (other_site, outsider), (demo, admin)]:
            register.register_slide(where, "P1", "S1", user)
            Slide.objects.update(created_at=datetime(2026, 3, 31, 21, 20, tzinfo=UTC))
            signed.result(where, user, thick=thick(30))
    register.register_slide(other_site, "P2", "S2", outsider)

    def table(client, path="/sites/kisumu/district/"):
        return client.get(path, {"month": "2026-03"}).context["table"]

    membership = Membership.objects.create(user=admin, site=other_site, role=Role.REVIEWER)
    assert [row["site"] for row in table(admin_client)["sites"]] == ["kisumu", "demo"]
    membership.role = Role.ADMIN
    membership.save()
    found = table(admin_client)
    assert found == table(network_admin_client, "/network/district/")
    assert [counts(row) for row in found["sites"]] == [(0, 0), (1, 1), (1, 1)]
    assert (counts(found["total"]), found["total"]["backlog"]) == ((1, 1), 1)
    thies = found["sites"][1]
    assert thies["turnaround"]["median_minutes"] == 40
    assert "/sites/thies/learning/" in admin_client.get("/sites/kisumu/district/").text
    assert timezone.now() - thies["last_activity_at"] < timedelta(minutes=10)

    exported = rows(admin_client.get("/sites/kisumu/district/?month=2026-03&csv"))
    assert [(row["name"], row["positive"]) for row in exported][1:] == [
        ("Thiès", "1"),
        ("'=Demo", "1"),
    ]
    by_token = admin_api.get("/api/v1/reports/district/?month=2026-03").json()
    assert [row["site"] for row in by_token["sites"]] == ["kisumu"]


def test_the_report_shows_working_days_with_no_stain_entry(site, admin, admin_client):
    for day in (2, 3, 4, 6):
        slide = register.register_slide(site, "P1", f"S{day}", admin)
        Slide.objects.filter(pk=slide.pk).update(
            created_at=datetime(2026, 3, day, tzinfo=site.zone)
        )
    for day, control in [(4, "poor"), (5, "good")]:
        values = {"lot": "A", "buffer_ph": 7.2, "control": control, "author": admin}
        StainCheck.objects.create(site=site, day=date(2026, 3, day), **values)
    page = admin_client.get("/sites/kisumu/report/", {"start": MARCH, "end": "2026-03-31"})
    log = page.context["report"]["stain_log"]
    assert ([day.day for day in log["days_missing"]], log["problems"]) == ([2, 3, 6], 1)
    assert "2 Mar – 3 Mar" in page.text


def test_more_slides_and_sites_take_no_more_queries(site, admin, admin_client):
    def add_work(n):
        zone = ["Asia/Dhaka", "Africa/Dakar", "UTC"][n]
        centre = Site.objects.create(code=f"c{n}", name="Centre", time_zone=zone)
        Membership.objects.create(user=admin, site=centre, role=Role.ADMIN)
        for where in (site, centre):
            signed.result(where, admin, f"S{n}", f"P{n}", thick=thick(n))
            register.register_slide(where, f"P{n}", f"T{n}", admin)
        values = {"lot": "A", "buffer_ph": 7.2, "control": "good", "author": admin}
        StainCheck.objects.create(site=site, day=MARCH, **values)

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            assert admin_client.get(f"/sites/kisumu/{path}").status_code == 200
        return len(made)

    today = timezone.localdate(None, site.zone)
    paths = ["register/", "month/", "district/", "quality/stain-log/"]
    paths.append(f"exports/results.csv?start={today}&end={today}")
    add_work(0)
    few = [queries(path) for path in paths]
    add_work(1)
    add_work(2)
    assert [queries(path) for path in paths] == few
