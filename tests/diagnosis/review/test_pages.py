import re
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from continual.models import SitePolicy
from diagnosis.intake import details, register
from diagnosis.models import Field, Reading, Slide
from diagnosis.results import signing
from diagnosis.review import readings
from tests.diagnosis import lab


def url(name, *arguments, code="kisumu"):
    return reverse(name, args=[code, *arguments])


def test_home_leads_to_the_days_work_or_offers_a_demo(reviewer_client, network_admin_client):
    assert reviewer_client.get("/").url == url("today")
    assert "Load a demo" in network_admin_client.get("/").text


def test_query_counts_do_not_grow(site, reviewer, reviewer_client):
    def counts(slide):
        reading = readings.open_slide(slide, reviewer)
        dismissal = {"id": "a", "version": 0, "type": "dismiss", "cells": lab.undecided(reading)}
        signature = lab.as_seen(reading) | {"version": 1}
        requests = [
            (url("queue"), None),
            (url("slides"), None),
            (url("slide", slide.pk), None),
            (url("bench", reading.pk), None),
            (f"/api/v1/reviews/{reading.pk}/", None),
            (f"/api/v1/reviews/{reading.pk}/actions/", dismissal),
            (f"/api/v1/reviews/{reading.pk}/sign/", signature),
        ]
        found = []
        for address, body in requests:
            with CaptureQueriesContext(connection) as queries:
                if body:
                    response = reviewer_client.post(address, body, "application/json")
                else:
                    response = reviewer_client.get(address)
            assert response.status_code == 200, response.text
            # The sign-in is renewed by the clock, not by the data.
            found.append(sum(not re.search("django_session|SAVEPOINT", q["sql"]) for q in queries))
        return found

    SitePolicy.objects.create(site=site, random_share=0)
    reviewer_client.get(url("queue"))
    small = counts(lab.analysed_slide(site, reviewer, "small", false_alarms=1))
    for n in range(6):
        lab.analysed_slide(site, reviewer, f"S{n}", f"P{n}")
        lab.signed_result(site, reviewer, f"signed{n}", f"P{n}")
        large = lab.analysed_slide(site, reviewer, "large", red_cells=80, false_alarms=12)
    assert counts(large) == small


def test_codes_stay_text(site, reviewer, reviewer_client):
    nasty = "</script><b>x"
    slide = lab.analysed_slide(site, reviewer, nasty, nasty)
    reading = readings.open_slide(slide, reviewer)
    for address in (url("queue"), url("slides"), url("slide", slide.pk), url("bench", reading.pk)):
        page = reviewer_client.get(address).text
        assert "&lt;b&gt;x" in page
        assert nasty not in page


def test_the_queue_filters_and_searches(site, reviewer, reviewer_client):
    lab.analysed_slide(site, reviewer, "HEAVY", "P1", infected=6)
    lab.analysed_slide(site, reviewer, "BLURRED", "P2", flags=["blurred"])

    def shown(**query):
        return [slide.code for slide in reviewer_client.get(url("queue"), query).context["page"]]

    assert shown() == shown(show="mine") == shown(show="nonsense") == ["HEAVY", "BLURRED"]
    assert shown(show="high") == shown(q="p1") == ["HEAVY"]
    assert shown(show="trouble") == ["BLURRED"]


def test_the_result_shows_what_was_entered_on_the_slide(site, reviewer, reviewer_client):
    site.minimum_cells = 10
    site.save()
    slide = lab.analysed_slide(site, reviewer)
    form = {
        "age": 18,
        "age_unit": "months",
        "sex": "female",
        "requester": "Ward 3",
        "collected_at": "2020-03-01T08:30",
        "is_old": "on",
    }
    assert reviewer_client.post(url("slide-edit", slide.pk), form).status_code == 302
    assert Slide.objects.get().collected_at == datetime(2020, 3, 1, 5, 30, tzinfo=UTC)
    details.state_thick_film(slide, reviewer, stated="seen", stated_per_ul=120)
    page = reviewer_client.get(url("result", lab.read(slide, reviewer).pk)).text
    for words in (
        "Positive",
        "120 parasites per µL",
        "18 months",
        "1 March 2020, 08:30",
    ):
        assert words in page
    assert "negative" not in page.lower()


def test_an_old_copy_of_the_details_form_wipes_nothing(site, reviewer, reviewer_client):
    slide = lab.upload(site, reviewer).slide
    details.update_slide(slide, reviewer, rapid_test="falciparum")
    old_copy = {"age_unit": "years", "initial-age_unit": "years", "requester": "Ward 3"}
    reviewer_client.post(url("slide-edit", slide.pk), old_copy | {"initial-rapid_test": ""})
    slide.refresh_from_db()
    assert (slide.requester, slide.rapid_test) == ("Ward 3", "falciparum")


def test_a_refused_detail_is_shown_beside_its_input(site, reviewer, reviewer_client):
    slide = lab.upload(site, reviewer).slide
    form = {"age": 4, "age_unit": "years", "red_cells_per_ul": 4}
    errors = reviewer_client.post(url("slide-edit", slide.pk), form).context["form"].errors
    assert list(errors) == ["red_cells_per_ul"]


def test_a_replaced_result_says_so(site, reviewer, reviewer_client):
    first = lab.signed_result(site, reviewer)
    assert "/readings/" in reviewer_client.post(url("slide-amend", first.slide_id)).url
    assert "Amendment pending" in reviewer_client.get(url("result", first.pk)).text
    lab.read(first.slide, reviewer, reason="Second look")
    assert "REPLACED by version" in reviewer_client.get(url("result", first.pk)).text


def test_a_microscopist_can_neither_sign_nor_amend(site, microscopist, microscopist_client):
    slide = lab.analysed_slide(site, microscopist)
    reading = readings.open_slide(slide, microscopist)
    signature = (f"/api/v1/reviews/{reading.pk}/sign/", lab.as_seen(reading), "application/json")
    assert microscopist_client.post(*signature).status_code == 403
    assert microscopist_client.post(url("slide-amend", slide.pk)).status_code == 403


def test_no_page_unblinds_a_second_reader(site, reviewer, admin_client):
    site.second_reader = True
    site.save()
    slide = lab.analysed_slide(site, reviewer, infected=3)
    lab.read(slide, reviewer, parasites=3)
    first = Reading.objects.get()
    sent = signing.send_preliminary(first, reviewer, told="Ward 3", **lab.as_seen(first))
    for address in (
        url("bench", first.pk),
        f"/api/v1/reviews/{first.pk}/",
        url("result", sent.pk),
        url("result-example", sent.pk, 0),
    ):
        assert admin_client.get(address).status_code == 404
    for address in (url("slides"), url("slide", slide.pk)):
        assert "Parasitaemia" not in admin_client.get(address).text


def test_a_cross_check_names_no_patient_and_hides_the_result(site, reviewer, admin, admin_client):
    result = lab.signed_result(site, reviewer, "SLIDE-9", "PATIENT-9", infected=2)
    fields = result.snapshot["counted_fields"]
    reading = readings.start(result.slide, Reading.Kind.CROSS_CHECK, admin, fields)
    page = admin_client.get(url("bench", reading.pk)).text
    assert "SLIDE-9" not in page
    assert "PATIENT-9" not in page
    assert "Parasitaemia" not in admin_client.get(url("slides")).text
    assert not admin_client.get(url("slides"), {"show": "positive"}).context["rows"]


@pytest.mark.parametrize("name", ["field-preview", "field-thumbnail"])
def test_images_are_authorised_again_on_each_use(
    site, reviewer, reviewer_client, outsider_client, name
):
    address = url(name, lab.analysed_field(site, reviewer, infected=1).pk)
    first = reviewer_client.get(address)
    assert (first.getvalue()[:2], first["Cache-Control"]) == (b"\xff\xd8", "private, no-cache")
    known = {"If-None-Match": first["ETag"]}
    assert reviewer_client.get(address, headers=known).status_code == 304
    assert outsider_client.get(address, headers=known).status_code == 404


@pytest.mark.parametrize("body", [b"", b"[1", b"[]", b'{"type": []}', b"\xff"])
def test_an_unreadable_request_gets_a_clear_refusal(site, reviewer, reviewer_client, body):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer), reviewer)
    for name in ("actions", "sign", "preliminary"):
        address = f"/api/v1/reviews/{reading.pk}/{name}/"
        response = reviewer_client.post(address, body, "application/json")
        assert (response.status_code, bool(response.json()["detail"])) == (400, True)


def test_imported_slides_are_listed_only_when_asked_for(site, reviewer, reviewer_client):
    lab.upload(site, reviewer)
    Slide.objects.update(state=Slide.State.IMPORTED)
    assert not reviewer_client.get(url("slides")).context["rows"]
    assert reviewer_client.get(url("slides"), {"show": "imported"}).context["rows"]


def test_two_readers_disagree_through_the_pages(site, reviewer, admin, client_for):
    site.second_reader = True
    site.save()
    slide = lab.analysed_slide(site, reviewer, infected=3)
    for user, parasites, news in [(reviewer, 3, "Send a preliminary"), (admin, 0, "third reader")]:
        client = client_for(user)
        bench = client.post(url("queue-next"), follow=True)
        reading = bench.context["reading"]
        assert not reading.labels.exists()
        lab.decide(reading, user, parasites)
        lab.sign(reading, user)
        after = client.get(url("bench-done", reading.pk), follow=True)
        assert after.redirect_chain == [(url("slide", slide.pk), 302)]
        assert news in after.text


def test_a_failed_field_shows_why_and_is_retried(site, microscopist, microscopist_client):
    field = lab.upload(site, microscopist)
    Field.objects.update(status="failed", failure="file")
    assert "could not be read" in microscopist_client.get(url("slide", field.slide_id)).text
    microscopist_client.post(url("field-retry", field.pk))
    assert Field.objects.get().status == "queued"


def test_a_field_is_moved_and_its_empty_slide_withdrawn(site, microscopist, microscopist_client):
    field = lab.upload(site, microscopist)
    move = {"patient": "P2", "slide": "S1", "reason": "Wrong tube"}
    refused = microscopist_client.post(url("field-move", field.pk), move)
    assert "belongs to another patient" in refused.text
    moved = microscopist_client.post(
        url("field-move", field.pk), move | {"slide": "S2"}, follow=True
    )
    assert "Wrong tube" in moved.text
    microscopist_client.post(url("slide-withdraw", field.slide_id), {"reason": "Typo"})
    states = dict(Slide.objects.values_list("code", "state"))
    assert (states, Field.objects.get().slide.code) == ({"S1": "withdrawn", "S2": "open"}, "S2")


def test_a_slide_with_no_photos_opens_at_the_eyepiece(site, reviewer, reviewer_client):
    register.register_slide(site, "P1", "S1", reviewer)
    opened = reviewer_client.post(url("queue-next"), follow=True)
    assert opened.redirect_chain[-1][0] == url("eyepiece", Reading.objects.get().pk)

    slide = lab.analysed_slide(site, reviewer)
    assert reviewer_client.post(url("queue-next"), follow=True).resolver_match.url_name == "bench"
    asked = reviewer_client.post(url("slide-open", slide.pk), {"eyepiece": ""})
    assert asked.url == url("eyepiece", Reading.objects.get().pk)
