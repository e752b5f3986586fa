from datetime import date, timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake import requests
from diagnosis.intake.register import register_slide
from diagnosis.models import Patient, PatientIdentity, Slide
from diagnosis.patients import duplicates, erasure
from diagnosis.patients.details import update_patient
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
        ({"name": "A", "age": 2, "pregnant": True}, "pregnant"),
        ({"name": "A", "age": 0, "collected_at": timezone.now() - timedelta(400)}, "collected_at"),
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


def asked(site, user, **values):
    with pytest.raises(requests.NeedsConfirmation) as question:
        requests.create(site, user, confirmed=["second_request"], **values)
    return question.value.code


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Sutrisno", "Pak Sutrisno"),
        ("Mas Wibowo", "Wibowo"),
        ("Abdul Rahman", "Abdulrahman"),
        ("Nurul Huda Binti Ali", "Nurulhuda Binti Ali"),
        ("Fatuma Ali", "Mama Fatuma Ali"),
        ("Baby of Rehema Achieng", "B/O Rehema Achieng"),
    ],
)
def test_spacing_and_titles_hide_no_duplicate(site, admin, first, second):
    requests.create(site, admin, name=first, age=31)
    assert asked(site, admin, name=second, age=31) == "likely_duplicate"


def test_a_baby_under_the_mothers_code_leaves_her_record_alone(site, admin, admin_client):
    requests.create(site, admin, patient="M1", name="Rehema Achieng", sex="female", pregnant=True)
    record = PatientIdentity.objects.values().get()
    baby = {"patient": "M1", "name": "Baby of Rehema Achieng", "age": 2, "age_unit": "days"}
    assert asked(site, admin, **baby) == "other_details"
    requests.create(site, admin, confirmed=requests.QUESTIONS, **baby)
    with pytest.raises(Refused, match="cannot be pregnant"):
        requests.create(site, admin, confirmed=requests.QUESTIONS, **baby | {"name": ""})
    assert PatientIdentity.objects.values().get() == record

    admin_client.post(FORM, baby | {"use": ""})
    assert PatientIdentity.objects.exclude(code="M1").get().name == baby["name"]


@pytest.mark.parametrize(
    ("first", "second", "is_asked"),
    [
        ({"age": 4}, {"age": 5}, False),
        ({"age": 40}, {"age": 45}, False),
        ({"age": 3}, {"age": 5}, True),
        ({"age": 18, "age_unit": "months"}, {"age": 2, "age_unit": "days"}, True),
        ({"born_on": date(2020, 3, 4)}, {"born_on": date(2020, 4, 3)}, True),
    ],
)
def test_an_age_that_cannot_be_the_recorded_one_is_asked_about(
    site, admin, first, second, is_asked
):
    requests.create(site, admin, patient="P1", **first)
    if is_asked:
        assert asked(site, admin, patient="P1", **second) == "other_details"
    else:
        requests.create(site, admin, confirmed=["second_request"], patient="P1", **second)


def test_details_are_checked_against_each_other_after_an_edit(site, admin, admin_client):
    slide, _ = requests.create(site, admin, name="Kim Odera", age=30, pregnant=True)
    for values in ({"sex": "male"}, {"age": 2}, {"age": 80}):
        with pytest.raises(Refused, match=f"slide {slide.code}"):
            update_patient(slide.patient, admin, **values)
    page = reverse("slide-edit", args=[site.code, slide.pk])
    form = {"name": "Kim Odera", "sex": "male", "initial-pregnant": "True", "priority": "routine"}
    assert "cannot be pregnant" in admin_client.post(page, form | {"pregnant": "True"}).text
    assert PatientIdentity.objects.get().sex == ""
    assert admin_client.post(page, form | {"pregnant": "False"}).status_code == 302


def test_a_sample_from_last_year_is_asked_about_wherever_it_is_entered(site, admin, admin_client):
    last_year = timezone.now() - timedelta(days=365)
    assert asked(site, admin, name="Pendo", collected_at=last_year) == "old_sample"
    assert not Slide.objects.exists()
    slide, _ = requests.create(site, admin, name="Pendo")

    page = reverse("slide-edit", args=[site.code, slide.pk])
    form = {"name": "Pendo", "collected_at": f"{last_year:%Y-%m-%dT%H:%M}"}
    assert "This date is right" in admin_client.post(page, form).text
    assert Slide.objects.get().collected_at is None
    assert admin_client.post(page, form | {"is_old": "on"}).status_code == 302

    body = {"collected_at": (last_year - timedelta(1)).isoformat()}
    for more, status in (({}, 409), ({"confirmed": ["old_sample"]}, 200)):
        reply = admin_client.patch(f"/api/v1/slides/{slide.pk}/", body | more, "application/json")
        assert reply.status_code == status


def test_a_scanned_code_finds_its_patient_in_either_input(site, admin, admin_client):
    slide, _ = requests.create(site, admin, patient="H-12", name="Ama Mensah")
    form = admin_client.post(FORM, {"name": "\\000026h-12"}).context["form"]
    assert (form["patient"].value(), form["name"].value()) == ("H-12", "Ama Mensah")
    assert Slide.objects.count() == 1
    again, _ = requests.create(site, admin, confirmed=["second_request"], patient="\\000026H-12")
    assert again.patient == slide.patient
