import re
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from diagnosis.intake import refiling, requests, today
from diagnosis.models import Patient, Result, Slide
from diagnosis.models.results import Delivery
from diagnosis.patients import reminders
from diagnosis.reporting import case_table
from diagnosis.reporting.site_report.report import site_report
from tests.diagnosis.api.remote import Remote
from tests.diagnosis.reporting import signed

PAGE = "/sites/kisumu/paper/"


def send(client, *rows, **more):
    form = {"form-TOTAL_FORMS": 20, "form-INITIAL_FORMS": 0, "key": "k", **more}
    for n, row in enumerate(rows):
        form |= {f"form-{n}-{name}": value for name, value in row.items()}
    return client.post(PAGE, form, follow=True)


def ago(site, days):
    return timezone.localdate(None, site.zone) - timedelta(days)


@pytest.fixture
def first(site, microscopist):
    """What a grid's first row needs."""
    return {"day": f"{ago(site, 1):%d/%m}", "reader": microscopist.pk}


def test_rows_count_in_the_month_in_which_they_were_read(site, admin, admin_client, first):
    day = ago(site, 40)
    heavy = {"name": "Awa Sow", "age": "59m", "thick_film": "seen:falciparum", "per_ul": 400000}
    rows = [
        first | {"day": f"{day:%d/%m}"} | heavy,
        {"name": "Kofi Boateng", "age": "30", "rapid_test": "falciparum"},
        {},
        {"patient": "P7", "thick_film": "seen:falciparum+vivax", "rapid_test": "both"},
        {"patient": "P8", "thick_film": "none_seen"},
    ]
    for _twice in range(2):
        page = send(admin_client, *rows)
        assert "4 results are entered" in page.text
        assert f"The figures of {day:%B %Y} have changed" in page.text
    assert page.text.count("Entered later by admin") == Result.objects.count() == 4

    month = case_table.of_month(site, day)["new"]
    tests = month["groups"]["all"]
    assert [(n["tested"], n["positive"]) for n in tests.values()] == [(3, 2), (0, 0), (2, 2)]
    assert month["groups"]["under_5"]["microscopy"]["positive"] == 1
    assert month["species"]["mixed"]["microscopy"] == 1
    totals = site_report(site, admin, day, ago(site, 0))["totals"]
    assert (totals["signed"], totals["backlog"]) == (3, 0)
    assert totals["turnaround"]["median_minutes"] is None

    result = Result.objects.get(urgent=True)
    shown = admin_client.get(reverse("result", args=[site.code, result.pk])).context["report"]
    assert [value for _label, value in shown["signature"][::2]] == ["microscopist", "admin"]
    history = admin_client.get(f"/sites/kisumu/slides/{result.slide_id}/history/").text
    assert "Read by: microscopist" in history
    assert signed.amended(result, admin, thick=signed.thick(30), red_cells=1).version == 2


def test_past_results_raise_no_alarm(site, reviewer, reviewer_client, first):
    site.second_reader = True
    site.save()
    urgent = {"thick_film": "seen:falciparum", "per_ul": 400000}
    rows = [first | {"patient": "P1", "thick_film": "none_seen"}, {"patient": "P2", **urgent}]
    send(reviewer_client, *rows, {"day": f"{ago(site, 0):%d/%m}", "patient": "P3", **urgent})
    assert Result.objects.filter(urgent=True).count() == 2
    work = today.work(site, reviewer)
    assert (work.urgent_count, work.to_read_count) == (0, 0)
    assert (reminders.pending(site, reviewer), Delivery.objects.count()) == ([], 0)


def test_an_illness_that_is_over_warns_of_no_failing_treatment(site, admin_client, first):
    row = first | {"patient": "P1", "thick_film": "seen:falciparum"}
    send(admin_client, *(row | {"day": f"{ago(site, n):%d/%m}"} for n in (40, 37)))
    page = admin_client.get(f"/sites/kisumu/patients/{Patient.objects.get().pk}/").text
    assert "Still positive on day 3" in page
    assert "Tell the clinician" not in page


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"rapid_test": ""}, "This row has no result"),
        ({"day": "31/2"}, "Write a past day"),
        ({"day": "1/1/2099"}, "Write a past day"),
        ({"age": "old"}, "is not an age"),
        ({"age": "3", "pregnant": "on"}, "cannot be pregnant"),
        ({"per_ul": "80"}, "only when parasites were seen"),
        ({"thick_film": "seen:vivax", "per_ul": "4.0"}, "Enter a whole number"),
        ({"thick_film": "none_seen"}, "reactive, and the film is clear"),
        ({"patient": "=2"}, "That row is not above"),
        ({"name": ""}, "Give the patient’s name or code"),
        ({"reader": "999"}, "Select a valid choice"),
    ],
)
def test_one_bad_row_saves_nothing_and_loses_nothing(reviewer_client, first, row, message):
    good = {"name": "<b>Awa</b>", "rapid_test": "not_reactive"}
    page = send(reviewer_client, first | good, {"name": "Kofi", "rapid_test": "other"} | row)
    assert message in page.text
    assert 'value="&lt;b&gt;Awa&lt;/b&gt;"' in page.text
    assert not Patient.objects.exists()


def test_a_row_that_was_entered_before_is_asked_about(reviewer_client, first):
    row = first | {"name": "Awa Sow", "rapid_test": "other"}
    send(reviewer_client, row)
    assert "-00001 (Awa Sow)" in send(reviewer_client, row, key="2").text
    row["patient"] = Patient.objects.get().code
    assert 'value="same_day"' in send(reviewer_client, row, key="2").text
    send(reviewer_client, row | {"confirmed": "same_day"}, key="2")
    assert Result.objects.count() == 2


def test_a_request_from_before_the_power_cut_gets_its_result(site, admin, admin_client, first):
    slide, _ = requests.create(site, admin, name="Awa Sow", code="S1")
    row = first | {"code": "s1", "thick_film": "seen:vivax", "age": "7"}
    assert "Give the patient’s name or code" in send(admin_client, row).text
    row["name"] = "Awa Sow"
    assert "received after this day" in send(admin_client, row).text
    row["day"] = f"{ago(site, 0):%d/%m}"
    other = row | {"patient": slide.patient.code, "name": "Kofi Boateng"}
    page = send(admin_client, other).text
    assert "another name" in page
    assert "It is the same person" in page
    for _twice in range(2):
        assert "1 result is entered" in send(admin_client, row).text
    result = Slide.objects.get().result
    assert (result.species, result.subject.age()) == (["vivax"], "7 years")
    assert result.signed_at >= slide.created_at


@pytest.mark.parametrize(
    ("waiting", "typed"),
    [
        ({"name": "Awa Sow"}, {"name": "Kofi Boateng"}),
        ({"name": "Awa Sow", "age": 30}, {"name": "Awa Sow", "age": "3"}),
        ({"name": "Awa Sow"}, {"name": "Awa Sow", "patient": "P2"}),
        ({}, {"name": "Kofi Boateng"}),
    ],
)
def test_a_number_that_paper_gave_to_someone_else_takes_no_result(
    site, admin, admin_client, waiting, typed
):
    slide, _ = requests.create(site, admin, patient="P1", **waiting)
    row = {"day": f"{ago(site, 0):%d/%m}", "reader": admin.pk, "thick_film": "seen:vivax", **typed}
    page = send(admin_client, row | {"code": slide.code, "confirmed": "other_details"})
    assert "This lab number is that of P1" in page.text
    assert not Result.objects.exists()


def test_a_waiting_request_loses_neither_its_test_nor_its_film_unasked(site, admin, admin_client):
    requests.create(site, admin, patient="P1", code="S1", rapid_test="falciparum")
    row = {"day": f"{ago(site, 0):%d/%m/%y}", "reader": admin.pk, "code": "S1", "patient": "P1"}
    row |= {"rapid_test": "not_reactive", "confirmed": []}
    for question in ("other_test", "no_film"):
        assert f'value="{question}"' in send(admin_client, row).text
        assert not Result.objects.exists()
        row["confirmed"].append(question)
    send(admin_client, row)
    assert Result.objects.get().outcome == "not_reactive"


@pytest.mark.parametrize("typed", ["120.000", "120,000", "120\N{NO-BREAK SPACE}000"])
def test_a_density_may_have_its_thousands_marked(reviewer_client, first, typed):
    send(reviewer_client, first | {"patient": "P1", "thick_film": "seen:vivax", "per_ul": typed})
    assert Result.objects.get().per_ul == 120_000


def test_a_new_patient_in_two_rows_is_named_by_the_row(site, admin, admin_client, first):
    awa = {"name": "Awa Sow", "age": "3", "thick_film": "seen:vivax"}
    rows = [first | awa | {"day": f"{ago(site, 3):%d/%m}"}, first | awa]
    assert "=1 (Awa Sow, 3 years)" in send(admin_client, *rows).text
    requests.create(site, admin, name="Kofi Boateng")  # He takes the code that she would have had.
    send(admin_client, rows[0], rows[1] | {"patient": "=1"})
    assert len({result.patient for result in Result.objects.all()}) == 1
    assert [result.subject.name for result in Result.objects.all()] == ["Awa Sow"] * 2


def test_a_row_under_the_wrong_patient_keeps_its_day(site, admin, admin_client, first):
    send(admin_client, first | {"patient": "P1", "thick_film": "seen:vivax"})
    right = refiling.void_slide(Slide.objects.get(), admin, reason="Wrong line", patient="P2")
    assert timezone.localdate(right.taken_at, site.zone) == ago(site, 1)


def test_a_microscopist_enters_rapid_tests_and_no_film(microscopist_client, first):
    film = first | {"name": "Awa Sow", "thick_film": "none_seen"}
    assert "This row has no result" in send(microscopist_client, film).text
    assert send(microscopist_client, film, more="").context["rows"].total_form_count() == 40
    send(microscopist_client, film | {"rapid_test": "other"})
    assert Result.objects.get().outcome == "reactive"


def type_keys(page, text):
    for part in re.split("(\t)", text):
        (page.keyboard.press if part == "\t" else page.keyboard.type)(part.replace("\t", "Tab"))


def test_twenty_rows_need_no_mouse_and_one_signature(server, page, assert_accessible):
    server.run("add-site", "paper")
    api = Remote(server.url, server.add_user("odile", "paper", "reviewer"))
    server.sign_in(page, "odile")
    page.goto(f"{server.url}/sites/paper/paper/")
    expect(page.get_by_label("Day/month, row 1", exact=True)).to_be_focused()
    type_keys(page, f"{timezone.now() - timedelta(3):%d/%m}\to\t")
    for n in range(20):
        type_keys(page, f"\tH{n}\t\t{n + 1}\tf\t\t" + ("n\n" if n % 2 else "\tv\t800\n"))
    assert_accessible(page)
    page.context.set_offline(True)
    page.keyboard.press("Enter")
    expect(page.get_by_text("The rows were not sent")).to_be_visible()
    page.context.set_offline(False)
    page.context.clear_cookies()
    server.sign_in(page.context.new_page(), "odile")
    page.keyboard.press("Enter")
    expect(page.get_by_text("20 results are entered")).to_be_visible()
    results = api.list("results")
    found = [(each["finding"]["outcome"], each["finding"]["per_ul"]) for each in results]
    assert sorted(found) == [("not_reactive", None)] * 10 + [("positive", 800)] * 10
    assert {each["entered_by"] for each in results} == {"odile"}
