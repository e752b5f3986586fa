"""The result reaches the ward: calls, delivery, printing many, and the clinician's look-up."""

import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from pypdf import PdfReader

from diagnosis.models import Reading
from diagnosis.models.results import Delivery
from diagnosis.patients.details import update_patient
from diagnosis.results import amendments
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import CLEAR, HEAVY, LIGHT


@pytest.fixture
def sign(site, reviewer):
    def signed(code, thick, name="", **answers):
        slide = eyepiece.request(site, reviewer, code, f"P-{code}")
        update_patient(slide.patient, reviewer, name=name)
        return eyepiece.read(slide, reviewer, thick, **answers)

    return signed


@pytest.fixture
def url(site):
    return lambda name, *ids: reverse(name, args=[site.code, *ids])


def listed(reply):
    return [row["result"] for row in reply.context["rows"]]


def test_an_urgent_result_is_listed_until_someone_was_told(sign, url, microscopist_client):
    sign("told", HEAVY, told="Dr Okello")
    sign("routine", LIGHT)
    urgent = sign("urgent", HEAVY)
    assert Delivery.objects.to_call().get().result == urgent
    told = url("result-told", urgent.pk)
    for page in (url("results"), url("result", urgent.pk), url("today")):
        assert told in microscopist_client.get(page).text
    assert told in microscopist_client.post(told, {"told": " "}, follow=True).text
    reply = microscopist_client.post(told, {"told": "Nurse Wanjiru", "next": "//elsewhere.test/"})
    assert reply.url == url("results")
    assert not Delivery.objects.to_call()
    again = microscopist_client.post(told, {"told": "Nobody"}, follow=True)
    assert "has already recorded who was told" in again.text
    assert "told Nurse Wanjiru" in microscopist_client.get(url("result", urgent.pk)).text


def test_telling_while_a_second_reader_is_awaited_makes_a_preliminary_result(site, sign):
    site.second_reader = True
    site.save()
    assert sign("S1", HEAVY, told="Dr Okello") is None
    delivery = Delivery.objects.get()
    assert (delivery.result.status, delivery.told.text) == ("preliminary", "Dr Okello")


def test_an_urgent_reading_is_listed_while_it_awaits_a_second_reader(
    site, sign, url, reviewer_client, admin_client
):
    site.second_reader = True
    site.save()
    sign("S1", HEAVY)
    pk = Reading.objects.get().pk
    assert url("eyepiece", pk) in reviewer_client.get(url("today")).text
    assert "320,000" not in admin_client.get(url("today")).text  # They may read it blind.
    assert url("reading-preliminary", pk) in reviewer_client.get(url("eyepiece", pk)).text
    reply = reviewer_client.post(url("reading-preliminary", pk), {"told": "Ward 3"}, follow=True)
    assert "PRELIMINARY" in reply.text
    assert "Tell the ward now" not in reviewer_client.get(url("today")).text


def test_an_amendment_must_be_delivered_again(sign, url, reviewer, microscopist_client):
    first, second = sign("S1", CLEAR), sign("S2", CLEAR)

    def waiting():
        return listed(microscopist_client.get(url("results"), {"show": "undelivered"}))

    microscopist_client.post(url("results-delivered"), {"result": [first.pk, "x", "9" * 30]})
    assert waiting() == [second]
    amended = [
        lab.sign(amendments.reopen(each.slide, reviewer), reviewer, reason="Checked")
        for each in (second, first)
    ]
    assert waiting() == amended[::-1]


def test_the_api_records_calls_and_deliveries(site, sign, microscopist_api):
    result = sign("S1", HEAVY)

    def ids(**filters):
        found = microscopist_api.get(reverse("api-result-list"), filters).json()["results"]
        return [each["id"] for each in found]

    assert ids(needs_call="true") == ids(undelivered="true") == ids(standing="true") == [result.pk]
    told = reverse("api-result-told", args=[result.pk])
    shown = microscopist_api.post(told, {"told": "Ward 3"}, "application/json").json()["delivery"]
    assert (shown["told"], shown["needs_call"], shown["delivered_at"]) == ("Ward 3", False, None)
    microscopist_api.post(reverse("api-result-delivered", args=[result.pk]))
    assert ids(needs_call="true") == ids(undelivered="true") == ids(standing="false") == []
    slips = microscopist_api.get(reverse("api-result-slips"), {"site": site.code})
    assert len(PdfReader(io.BytesIO(slips.content)).pages) == 1


@pytest.mark.parametrize(("name", "pages"), [("results-a4", 5), ("results-slips", 2)])
def test_the_days_results_print_in_one_go(site, sign, url, microscopist_client, name, pages):
    site.address, site.telephone = "PO Box 12\nKisumu", "+254 57 000"
    site.save()
    for number in range(5):
        sign(f"SLIDE-{number}", LIGHT)
    printed = PdfReader(io.BytesIO(microscopist_client.get(url(name)).content)).pages
    text = "".join(page.extract_text() for page in printed)
    assert len(printed) == pages
    assert text.count("PO Box 12 · Kisumu · +254 57 000") == text.count("480 parasites per µL") == 5
    assert all(f"P-SLIDE-{number}" in text for number in range(5))
    reply = microscopist_client.get(url(name), {"day": "2020-01-01"}, follow=True)
    assert "There is no result to print." in reply.text


def test_a_clinician_finds_released_results(site, sign, url, reviewer, make_member, client_for):
    result = sign("S1", HEAVY, name="Aïssa N’Guessan")
    sign("S2", CLEAR, name="Omar Diop")
    eyepiece.count(eyepiece.request(site, reviewer, "S3", "P-S1"), reviewer, LIGHT)
    ward = client_for(make_member("nurse", site, "clinician"))
    for text in ("nguessan, aissa", "p-s1", "s1"):
        assert listed(ward.get(url("results"), {"q": text})) == [result]
        found = ward.get(reverse("api-result-list"), {"q": text}).json()["results"]
        assert [each["printed_patient"]["name"] for each in found] == ["Aïssa N’Guessan"]
    for bad in ({"q": "x" * 100_000}, {"q": "\0"}, {"q": "?"}, {"day": "9999-12-31"}):
        assert listed(ward.get(url("results"), bad)) == []
    page = ward.get(url("result", result.pk)).text
    assert "320,000 parasites per µL" in page
    for name, pk in [("slide", result.slide_id), ("result-told", result.pk)]:
        assert f'"{url(name, pk)}"' not in page


def test_lists_and_printing_make_no_query_for_each_result(sign, url, microscopist_client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for address in (url("results"), url("results-slips"), reverse("api-result-list")):
                assert microscopist_client.get(address).status_code == 200
        return len(captured)

    sign("S0", HEAVY)
    queries()
    few = queries()
    sign("S1", HEAVY)
    sign("S2", HEAVY, told="Ward 3")
    assert queries() == few


def test_a_clinician_is_offered_only_filters_that_work(site, make_member, client_for):
    client = client_for(make_member("nurse", site, "clinician"))
    offered = re.findall(r'<option value="(\w*)"', client.get("/sites/kisumu/results/").text)
    assert offered == ["", "urgent"]
