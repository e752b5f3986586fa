from datetime import date

import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake import requests
from diagnosis.intake.register import register_slide
from diagnosis.models import Patient, PatientIdentity, Slide
from diagnosis.patients import duplicates, erasure
from tests.diagnosis.api import calls

FORM = "/sites/kisumu/requests/new/"
AISSA = {"name": "Aïssa N’Guessan", "age": 24, "sex": "female"}
EVERYTHING = {
    "pregnant": True,
    "ward": "Maternity",
    "requester": "Dr Sow",
    "order_number": "O-77",
    "priority": "urgent",
    "rapid_test": "falciparum",
    "case": "new",
}


def number(site, n):
    return f"{timezone.localdate(None, site.zone):%y}-{n:05}"


def test_the_form_saves_everything_and_comes_back_empty_with_the_label(site, microscopist_client):
    page = microscopist_client.post(FORM, AISSA | EVERYTHING, follow=True)
    slide = Slide.objects.get()
    assert {name: getattr(slide, name) for name in EVERYTHING} == EVERYTHING
    assert (slide.code, slide.patient.code) == (number(site, 1), "P" + number(site, 1))
    assert (slide.setting, slide.patient.identity.age_on(timezone.localdate())) == (
        "ward",
        "24 years",
    )
    assert f"Saved as lab number {slide.code}" in page.text
    assert not page.context["form"]["name"].value()
    today = microscopist_client.get(reverse("today", args=[site.code])).context["work"]
    assert (today.received, today.to_read, today.urgent_slides) == (1, [slide], [slide])


def test_a_lab_number_is_never_given_twice(site, other_site, admin, outsider, settings, tmp_path):
    settings.SMEARLAB_HOME = tmp_path
    first, _ = requests.create(site, admin, name="Ama Mensah", key="k")
    erasure.erase(first.patient, admin)
    register_slide(site, "typed", number(site, 2), admin)
    assert requests.create(site, admin, name="Ama Mensah", key="k")[0].code == number(site, 3)
    assert requests.create(other_site, outsider, name="Ama Mensah")[0].code == number(other_site, 1)
    with pytest.raises(Conflict, match="already registered"):
        requests.create(site, admin, name="Kofi Boateng", code=number(site, 3))


def test_a_code_from_a_scanner_with_the_wrong_keyboard_makes_no_patient(microscopist_client):
    assert microscopist_client.post(FORM, {"patient": "HA&&é"}).context["form"].errors
    assert not Patient.objects.exists()


def test_a_form_sent_twice_is_one_request_but_an_edited_one_is_another(microscopist_client):
    for name in ("Ama Mensah", "Ama Mensah", "Kofi Boateng"):
        assert microscopist_client.post(FORM, {"name": name, "key": "k"}).status_code == 302
    assert Slide.objects.count() == 2


@pytest.mark.parametrize(
    ("typed", "is_alike"),
    [
        ({"name": "NGUESSAN, Aissa"}, True),
        ({"name": "Aisa Marie Nguessan"}, True),
        ({"name": "Aissa Nguessan", "sex": "female", "born_on": date(2001, 1, 1)}, True),
        ({"name": "Aissa Nguessan", "sex": "male"}, False),
        ({"name": "Aissa Nguessan", "born_on": date(2020, 1, 1)}, False),
        ({"name": "Aissa Diop"}, False),
        ({"name": "Aissa"}, False),
        ({"name": "(.*"}, False),
    ],
)
def test_likely_duplicates(site, admin, typed, is_alike):
    requests.create(site, admin, name=AISSA["name"], sex="female", born_on=date(2002, 5, 1))
    assert bool(duplicates.likely(site, admin, **typed)) == is_alike


def test_a_likely_duplicate_is_asked_about_and_either_answer_is_kept(site, admin, admin_client):
    first, _ = requests.create(site, admin, **AISSA)
    again = {"name": "Nguessan Aissa", "age": 25}
    asked = admin_client.post(FORM, again)
    assert asked.context["question"].code == "likely_duplicate"
    same = again | {"use": first.patient.code}
    assert admin_client.post(FORM, same).context["question"].code == "second_request"
    assert Slide.objects.count() == 1

    admin_client.post(FORM, same | {"confirmed": "second_request"})
    assert (Patient.objects.count(), first.patient.slides.count()) == (1, 2)
    admin_client.post(FORM, again | {"confirmed": "likely_duplicate"})
    assert Patient.objects.count() == 2


def test_a_mistyped_code_is_asked_about_and_never_rewrites_the_record(site, admin):
    slide, _ = requests.create(site, admin, patient="P1", order_number="O-1", **AISSA)
    record = PatientIdentity.objects.values().get()
    other = {
        "patient": "p1",
        "name": "Kofi Boateng",
        "age": 3,
        "sex": "male",
        "order_number": "o-1",
    }
    confirmed = []
    for expected in ("other_details", "second_request", "order_number_used"):
        with pytest.raises(requests.NeedsConfirmation) as asked:
            requests.create(site, admin, confirmed=confirmed, **other)
        assert asked.value.code == expected
        confirmed.append(expected)
    assert requests.create(site, admin, confirmed=confirmed, **other)[0].patient == slide.patient
    assert PatientIdentity.objects.values().get() == record


@pytest.mark.parametrize(
    ("values", "at_fault"),
    [
        ({}, "name"),
        ({"name": "A\x07"}, "name"),
        ({"name": "A", "age": 10**9}, "age"),
        ({"name": "A", "age": 3, "born_on": date(1990, 1, 1)}, "age"),
        ({"name": "A", "born_on": date(1, 1, 1)}, "born_on"),
        ({"name": "A", "sex": "male", "pregnant": True}, "pregnant"),
        ({"name": "A", "ward": "B\nC"}, "ward"),
    ],
)
def test_a_refused_request_leaves_nothing_and_spends_no_number(site, admin, values, at_fault):
    with pytest.raises(Refused) as refusal:
        requests.create(site, admin, **values)
    assert (refusal.value.code, Patient.objects.count()) == (at_fault, 0)
    assert requests.create(site, admin, name="Ama")[0].code == number(site, 1)


def test_the_api_registers_a_request_and_tells_the_days_work(site, microscopist_client):
    def send(status, **more):
        body, key = {"site": "kisumu", **AISSA, **more}, {"Idempotency-Key": str(len(more))}
        reply = microscopist_client.post("/api/v1/requests/", body, "application/json", headers=key)
        assert reply.status_code == status, reply.text
        return reply.json()

    slide = send(201, **EVERYTHING)
    assert {name: slide[name] for name in EVERYTHING} == EVERYTHING
    assert send(200, **EVERYTHING)["id"] == slide["id"]
    send(201, confirmed=[send(409)["code"]])
    work = calls.get(microscopist_client, "today", site="kisumu")
    assert (work["to_read_count"], work["urgent_slides"][0]["code"]) == (2, slide["code"])
