import csv
from collections import Counter
from datetime import date, datetime, timedelta
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from sklearn.metrics import cohen_kappa_score

from diagnosis.intake import register
from diagnosis.models import Field, Result, Slide
from diagnosis.quality import cross_checks, practice
from diagnosis.reporting.models import SlideSummary
from diagnosis.reporting.site_report.agreement import kappa
from diagnosis.reporting.site_report.report import site_report
from diagnosis.results import amendments, signing
from diagnosis.review import readings
from labsite.models import Membership, Role, Site
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed

MARCH = date(2026, 3, 1), date(2026, 3, 31)


@pytest.fixture
def site(site):
    site.cross_check_share, site.minimum_cells = 0, 10
    site.save()
    return site


def signed_at(moment):
    """Results cannot be updated, so their time is set as they are made."""
    return patch.object(Result._meta.get_field("signed_at"), "get_default", lambda: moment)


def arrived(site, user, code, when, **drawing):
    """`when` is by the site's clock."""
    slide = lab.analysed_slide(site, user, code, code, **drawing)
    slide.created_at = datetime.fromisoformat(when).replace(tzinfo=site.zone)
    slide.save(update_fields=["created_at"])
    Field.objects.filter(slide=slide).update(created_at=slide.created_at)
    return slide


def done(site, user, code, when, minutes=10, parasites=0, **drawing):
    slide = arrived(site, user, code, when, **{"infected": parasites, **drawing})
    with signed_at(slide.created_at + timedelta(minutes=minutes)):
        return lab.read(slide, user, parasites)


def today(site, admin):
    day = timezone.localdate(None, site.zone)
    return site_report(site, admin, day - timedelta(1), day + timedelta(1))


def ratio(share):
    return share["part"], share["whole"]


def test_days_are_the_sites_and_the_backlog_carries_over(site, admin):
    done(site, admin, "february", "2026-02-28 23:00")
    done(site, admin, "overnight", "2026-02-28 23:50", minutes=20, parasites=1)
    done(site, admin, "first", "2026-03-01 00:00", minutes=10)
    done(site, admin, "few", "2026-03-01 09:00", minutes=60, red_cells=8)
    done(site, admin, "slow", "2026-03-02 09:00", minutes=48 * 60)
    done(site, admin, "april", "2026-03-31 23:50", minutes=10)
    arrived(site, admin, "forgotten", "2026-01-05 08:00")

    report = site_report(site, admin, *MARCH)
    totals, days = report["totals"], report["steps"]
    counted = ("received", "signed", "positive", "none_seen", "inconclusive", "backlog")
    assert [totals[name] for name in counted] == [4, 4, 1, 2, 1, 2]
    assert ratio(totals["positivity"]) == (1, 3)
    assert totals["turnaround"] == {"median_minutes": 40, "p90_minutes": 2880}
    assert [day["signed"] for day in days[:4]] == [3, 0, 0, 1]
    assert [day["backlog"] for day in days[:4]] == [1, 2, 2, 1]
    assert [day["turnaround"]["median_minutes"] for day in days[:4]] == [20, None, None, 2880]
    assert [day["positivity"]["percent"] for day in days[:4]] == [50, None, None, 0]
    assert report["species"] == {"falciparum": 1}
    assert report["waiting"]["unsigned"] == 1

    for start, step, expected in [
        (date(2025, 12, 1), "week", {date(2026, 2, 23): 4, date(2026, 3, 2): 1}),
        (date(2025, 1, 15), "month", {date(2026, 2, 1): 1, date(2026, 3, 1): 4}),
        (date(2000, 1, 1), "year", {date(2026, 1, 1): 5}),
    ]:
        longer = site_report(site, admin, start, MARCH[1])
        found = {each["start"]: each["signed"] for each in longer["steps"] if each["signed"]}
        assert (longer["step"], found, longer["totals"]["backlog"]) == (step, expected, 2)


def test_a_slide_counts_once_with_its_latest_result(site, admin):
    slide = arrived(site, admin, "S1", "2026-03-10 08:00", infected=1)
    reading = readings.open_slide(slide, admin)
    lab.decide(reading, admin, parasites=1)
    with signed_at(slide.created_at + timedelta(minutes=5)):
        signing.send_preliminary(reading, admin, **lab.as_seen(reading), told="Ward")
    with signed_at(slide.created_at + timedelta(minutes=30)):
        lab.sign(reading, admin)
    reading = amendments.reopen(slide, admin)
    lab.act(reading, admin, "label", cells=[lab.state(reading).parasites[0].ref], name="uninfected")
    with signed_at(slide.created_at + timedelta(days=30)):
        lab.sign(reading, admin, reason="It was debris")

    march = site_report(site, admin, *MARCH)
    assert [march["totals"][n] for n in ("signed", "positive", "none_seen", "amended")] == [
        1,
        0,
        1,
        1,
    ]
    assert march["totals"]["turnaround"]["median_minutes"] == 30
    assert site_report(site, admin, date(2026, 4, 1), date(2026, 4, 30))["totals"]["signed"] == 0


def test_demo_imported_withdrawn_and_practice_work_changes_no_figure(site, admin, microscopist):
    lab.signed_result(site, admin, infected=1)
    before = today(site, admin)

    demo = Site.objects.create(code="demo", name="Demo", is_demo=True)
    Membership.objects.create(user=admin, site=demo, role=Role.ADMIN)
    lab.signed_result(demo, admin, infected=2)
    imported = lab.analysed_slide(site, admin, "set", "set", infected=2)
    Slide.objects.filter(pk=imported.pk).update(state=Slide.State.IMPORTED)
    mistake = register.register_slide(site, "typo", "typo", admin)
    Slide.objects.filter(pk=mistake.pk).update(state=Slide.State.WITHDRAWN)
    reading = practice.start_next(site, microscopist)
    lab.decide(reading, microscopist)
    lab.sign(reading, microscopist)

    assert today(site, admin) == before
    assert today(demo, admin)["is_demo"]


def test_rejected_images(site, admin):
    kept = lab.analysed_field(site, admin, infected=2, false_alarms=3)
    blurred = lab.analysed_field(site, admin, false_alarms=4, flags=["blurred"])
    reading = readings.open_slide(kept.slide, admin)
    lab.act(reading, admin, "verdict", field=blurred.pk, name="rejected", reason="focus")
    lab.decide(reading, admin, parasites=2)
    lab.sign(reading, admin)
    lab.signed_result(site, admin, "S2")
    lab.analysed_field(site, admin, "S2")  # Arrives after signing, and is not judged yet.

    report = today(site, admin)
    assert (ratio(report["images"]["rejected"]), report["images"]["reasons"]) == (
        (1, 3),
        {"focus": 1},
    )
    assert (report["waiting"]["amendments"], report["totals"]["backlog"]) == (1, 0)


def test_reader_against_reader_with_no_query_for_each_pair(
    site, admin, reviewer, make_member, admin_client
):
    with CaptureQueriesContext(connection) as empty:
        today(site, admin)
    site.second_reader, site.cross_check_share = True, 1
    site.save()
    third = make_member("=third", site, Role.REVIEWER)
    for code, first, second in [("both", 2, 2), ("neither", 0, 0), ("split", 2, 0)]:
        slide = lab.analysed_slide(site, admin, code, infected=2)
        lab.read(slide, reviewer, first)
        lab.read(slide, admin, second)
    reading = cross_checks.start_next(site, third)
    lab.decide(reading, third, 2, ["vivax"])
    lab.sign(reading, third)
    # The amendment that follows has two readers too, but they know the result by now.
    slide = Slide.objects.get(code="both")
    lab.act(readings.open_slide(slide, reviewer), reviewer, "species", species=["vivax"])
    lab.read(slide, reviewer, reason="Species")
    lab.read(slide, admin, 2, ["vivax"])

    with CaptureQueriesContext(connection) as full:
        readers = today(site, admin)["readers"]
    assert len(full) == len(empty) + 1  # For the readers' names.
    questions = ("overall", "detection", "species", "density")
    assert [ratio(readers["second"][q]) for q in questions] == [(2, 3), (2, 3), (1, 1), (1, 1)]
    assert [ratio(readers["cross_check"][q]) for q in questions] == [(0, 1), (1, 1), (0, 1), (1, 1)]
    assert (readers["second"]["kappa"], readers["cross_check"]["kappa"]) == (0.4, None)
    pairs = [(pair["readers"], pair["overall"]["whole"]) for pair in readers["pairs"]]
    assert pairs == [(["=third", "reviewer"], 1), (["admin", "reviewer"], 3)]
    assert ",'=third / reviewer," in admin_client.get(reverse("report-csv", args=[site.code])).text


def test_kappa_matches_scikit_learn():
    first, other = "ppppnnnnnnnii", "pppnnnnnnpinn"
    assert kappa(Counter(zip(first, other, strict=True))) == pytest.approx(
        cohen_kappa_score(list(first), list(other))
    )


def test_undefined_figures_say_so_on_the_page_and_in_the_csv(site, admin_client):
    period = {"start": "2099-01-01", "end": "2099-01-02"}
    page = admin_client.get(reverse("report", args=[site.code]), period)
    assert "No slide was timed" in page.text
    assert "<strong>–</strong>" in page.text
    assert "undefined" not in page.text
    assert "0%" not in page.text
    assert page.context["charts"]["positivity"][0]["data"] == [None, None]

    text = admin_client.get(reverse("report-csv", args=[site.code]), period).text
    rows = [row for row in csv.DictReader(text[1:].splitlines()) if row["section"] == "totals"]
    values = {row["figure"]: row["value"] for row in rows}
    assert values["signed"] == "0"
    for figure in ("positivity_percent", "turnaround_median_minutes", "backlog"):
        assert values[figure] == "–"
    every = csv.DictReader(text[1:].splitlines())
    assert all((row["value"] == "–") == bool(row["reason"]) for row in every)


@pytest.mark.parametrize("name", ["report", "report-csv"])
@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("2026-03-02", "2026-03-01", "ends before it starts"),
        ("0001-01-01", "9999-12-31", "from the year 2000 to 2100"),
        ("03/04/2026", "2026-05-01", "Enter a valid date"),
    ],
)
def test_a_bad_period_is_explained(site, admin_client, name, start, end, message):
    reply = admin_client.get(reverse(name, args=[site.code]), {"start": start, "end": end})
    assert (reply.status_code, message in reply.text) == (400, True)


@pytest.mark.parametrize("name", ["report", "report-csv"])
def test_the_report_is_for_the_sites_admins(site, reviewer_client, network_admin_client, name):
    url = reverse(name, args=[site.code])
    assert [each.get(url).status_code for each in (reviewer_client, network_admin_client)] == [
        403,
        404,
    ]


def test_an_upgrade_summarises_slides_as_signing_does(site, admin, monkeypatch):
    blurred = lab.analysed_field(site, admin, flags=["blurred"])
    lab.analysed_field(site, admin, infected=2, false_alarms=1)
    reading = readings.open_slide(blurred.slide, admin)
    lab.act(reading, admin, "verdict", field=blurred.pk, name="rejected", reason="focus")
    lab.read(blurred.slide, admin, parasites=2, species=["vivax", "ovale"])
    signed.amended(signed.result(site, admin, "S2"), admin, asexual=400)
    signed.result(site, admin, "S3", thick=signed.thick(0, 0, fields=0, stated="seen"), species=[])
    signed.voided(signed.result(site, admin, "S4"), admin)
    SlideSummary.objects.update(minutes=None)  # A later migration fills these.
    written = list(SlideSummary.objects.order_by("pk").values())
    SlideSummary.objects.all().delete()
    migration = import_module("diagnosis.reporting.migrations.0004_summarise_signed_slides")
    monkeypatch.setattr(Result, "red_cells", 0, raising=False)
    figures, kept = migration._figures, written[0]  # A later migration drops the other columns.
    monkeypatch.setattr(
        migration,
        "_figures",
        lambda result: {k: v for k, v in figures(result).items() if k in kept},
    )
    migration.summarise_signed_slides(apps, SimpleNamespace(connection=connection))
    assert (len(written), list(SlideSummary.objects.order_by("pk").values())) == (3, written)
