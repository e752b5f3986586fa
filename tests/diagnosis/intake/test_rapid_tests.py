"""A rapid test that is reported alone."""

import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.exceptions import Conflict
from diagnosis.intake import refiling, requests, today
from diagnosis.models import Result, Slide
from diagnosis.patients import reminders
from diagnosis.quality import sampling
from diagnosis.quality.models import CrossCheck
from diagnosis.reporting import case_table
from diagnosis.reporting.district import table as district
from diagnosis.reporting.site_report.report import site_report
from diagnosis.results import amendments, direct
from diagnosis.review import readings
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed, test_dhis2

FORM = "/sites/kisumu/requests/new/"


def alone(site, user, test, patient="P1", **values):
    slide, _ = requests.create(
        site, user, patient=patient, rapid_test=test, rapid_test_alone=True, **values
    )
    return slide.result


def month(site):
    tests = case_table.of_month(site, timezone.localdate(None, site.zone))["new"]["groups"]["all"]
    return [(each["tested"], each["positive"]) for each in tests.values()]


def test_a_microscopist_issues_one_from_the_form(site, microscopist, microscopist_client):
    form = {"name": "Awa Sow", "age": 3, "then": "rapid_test"}
    assert microscopist_client.post(FORM, form).context["form"].errors["rapid_test"]
    assert not Slide.objects.exists()
    page = microscopist_client.post(FORM, form | {"rapid_test": "falciparum"}, follow=True)
    result = Result.objects.get()
    assert (result.outcome, result.signer, result.status) == ("reactive", microscopist, "final")

    paths = ["register/", "slides/", "results/"]
    paths += [f"patients/{result.patient_id}/", f"slides/{result.slide_id}/"]
    pages = [page, *(microscopist_client.get(f"/sites/kisumu/{path}") for path in paths)]
    for each in [*pages, microscopist_client.get(reverse("result", args=[site.code, result.pk]))]:
        assert "Rapid test reactive" in each.text, each.wsgi_request.path
        assert "Thin film only" not in each.text
    assert "case=follow_up" in pages[-2].text
    pdf = microscopist_client.get(f"/api/v1/results/{result.pk}/pdf/")
    assert pdf.content.startswith(b"%PDF")
    assert today.work(site, microscopist).to_read_count == 0


def test_it_counts_as_a_rapid_test_and_as_no_slide(site, admin, admin_client):
    for n, test in enumerate(["falciparum", "not_reactive", "not_reactive", "invalid"]):
        alone(site, admin, test, f"P{n}")
    day = timezone.localdate(None, site.zone)
    assert month(site) == [(0, 0), (0, 0), (3, 1)]
    figures = ("examined", "positive", "inconclusive", "rapid_tested", "rapid_positive")
    test_dhis2.save(admin_client, *({"figure": figure} for figure in figures))
    assert test_dhis2.counts(admin_client, f"{day:%Y-%m}") == [0, 0, 0, 3, 1]
    totals = site_report(site, admin, day, day)["totals"]
    assert [totals[name] for name in ("received", "signed", "backlog")] == [0, 0, 0]
    total = district.build(admin, day)["total"]
    assert [total[n] for n in ("tested", "rapid_tests_alone", "rapid_tests_reactive")] == [0, 3, 1]
    file = admin_client.get("/sites/kisumu/exports/results.csv", {"start": day, "end": day})
    assert file.text.count(",rapid_test,") == 4 + 1
    sampling.draw(site, day.replace(day=1))
    assert (reminders.pending(site, admin), CrossCheck.objects.count()) == ([], 0)


def test_one_that_was_signed_on_an_unread_slide_is_no_thin_film(site, reviewer):
    slide, _ = requests.create(site, reviewer, patient="P1", rapid_test="other")
    assert signed.sign(readings.open_slide(slide, reviewer), reviewer).outcome == "inconclusive"
    assert month(site) == [(0, 0), (0, 0), (1, 1)]


def test_a_correction_is_an_amendment_that_skips_the_queue(site, admin, microscopist_client):
    first = alone(site, admin, "not_reactive", age=30)
    page, form = f"/sites/kisumu/slides/{first.slide_id}/details/", {"rapid_test": "other"}
    assert microscopist_client.post(page, form).context["form"].errors["reason"]
    microscopist_client.post(page, form | {"reason": "Misread"})
    slide = Slide.objects.get()
    assert (slide.state, slide.result.status, slide.result.reverses) == ("signed", "amended", first)
    assert slide.result.delivery.needs_call

    renamed = form | {"initial-rapid_test": "other", "name": "Awa Sow", "reason": "Name"}
    microscopist_client.post(page, renamed)
    assert Slide.objects.get().result.subject.name == "Awa Sow"
    with pytest.raises(Conflict, match="Edit its details"):
        amendments.reopen(slide, admin)
    assert month(site) == [(0, 0), (0, 0), (1, 1)]
    refiling.void_slide(slide, admin, reason="Wrong patient")
    assert month(site) == [(0, 0)] * 3


def test_a_waiting_request_can_be_issued_alone_until_it_has_a_film(site, admin, admin_client):
    waiting, begun = (requests.create(site, admin, patient=p, rapid_test="other")[0] for p in "AB")
    lab.analysed_field(site, admin, begun.code, "B")
    with pytest.raises(Conflict, match="already has a photo"):
        direct.issue_rapid_test(begun, admin)
    page = f"/sites/kisumu/slides/{waiting.pk}/"
    assert "Issue the rapid test alone" in admin_client.get(page).text
    for _twice in range(2):
        admin_client.post(f"{page}rapid-test/")
    assert Result.objects.get().slide == waiting


def test_a_film_that_comes_later_amends_it(site, reviewer):
    first = alone(site, reviewer, "not_reactive")
    slide = lab.analysed_slide(site, reviewer, first.slide.code, infected=2)
    assert lab.read(slide, reviewer, parasites=2, reason="A film was made").reverses == first
    assert month(site) == [(0, 0), (1, 1), (1, 0)]


def test_a_reactive_test_beside_a_clear_film_is_pointed_out(site, reviewer, reviewer_api):
    slide, _ = requests.create(site, reviewer, patient="P1", rapid_test="falciparum")
    reading = readings.open_slide(slide, reviewer)
    for count, is_told in ((signed.CLEAR_THICK, True), (signed.thick(30), False)):
        lab.act(reading, reviewer, "thick_count", count=count)
        cautions = reviewer_api.get(f"/api/v1/reviews/{reading.pk}/").json()["cautions"]
        assert any("Look again before you sign" in line for line in cautions) is is_told


def test_the_film_that_follows_one_is_held_against_it_and_counts_no_second(site, admin, admin_api):
    alone(site, admin, "invalid")
    alone(site, admin, "falciparum")
    with pytest.raises(requests.NeedsConfirmation, match="counts twice"):
        requests.create(site, admin, patient="P1", rapid_test="falciparum")
    reading = readings.open_slide(requests.create(site, admin, patient="P1")[0], admin)
    lab.act(reading, admin, "thick_count", count=signed.CLEAR_THICK)
    assert "Look again before you sign" in admin_api.get(f"/api/v1/reviews/{reading.pk}/").text


def test_one_under_the_wrong_patient_goes_to_the_right_one(site, admin):
    wrong = alone(site, admin, "falciparum").slide
    right = refiling.void_slide(wrong, admin, reason="Wrong card", patient="P2")
    assert direct.issue_rapid_test(right, admin).outcome == "reactive"
    assert month(site) == [(0, 0), (0, 0), (1, 1)]
