import pytest
from django.core.files.base import ContentFile
from django.test import Client

from diagnosis.capture import pairing
from diagnosis.models import Analysis, Field, PatientIdentity, Slide
from diagnosis.patients import erasure
from diagnosis.patients.details import update_patient
from tests.diagnosis import lab


@pytest.fixture
def phone(site, reviewer):
    token = pairing.accept(pairing.offer(site, reviewer), "Bench 2")["token"]
    return Client(headers={"Authorization": f"Bearer {token}"})


def check(phone, *pairs, site="kisumu"):
    slides = [{"patient": patient, "slide": slide, "shown": True} for patient, slide in pairs]
    return phone.post("/capture/check/", {"site": site, "slides": slides}, "application/json")


def test_each_pair_of_codes_gets_its_state_and_only_one_a_name(site, reviewer, phone):
    slide = lab.analysed_slide(site, reviewer, "S1", "P1", infected=2)
    update_patient(slide.patient, reviewer, name="Ada Okoth")
    lab.signed_result(site, reviewer, "S2", "P1")
    pairs = {
        ("p1", "s1"): "ready",
        ("P1", "S9"): "ready",
        ("P1", "S2"): "signedSlide",
        ("P9", "S9"): "newPatient",
        ("P9", "S1"): "otherPatient",
        ("P1", "S\0"): "badCodes",
    }
    shown, *others = answers = check(phone, *pairs).json()["slides"]
    assert [answer["state"] for answer in answers] == list(pairs.values())
    assert (shown["name"], shown["fields"][0]["suspects"]) == ("Ada Okoth", 2)
    assert not any("name" in answer for answer in others)


def test_a_paired_phone_can_do_nothing_but_capture(site, other_site, reviewer, phone):
    result = lab.signed_result(site, reviewer)
    for url in ("patients/", "slides/", f"results/{result.pk}/"):
        assert phone.get(f"/api/v1/{url}").status_code == 403
    assert phone.post(f"/api/v1/slides/{result.slide_id}/reopen/").status_code == 403
    assert check(phone, ("P1", "S1"), site=other_site.code).status_code == 404


def test_an_upload_is_refused_if_its_check_no_longer_holds(site, admin, phone, settings, tmp_path):
    def upload(**expected):
        image = ContentFile(lab.photo(), "photo.jpg")
        codes = {"site": "kisumu", "patient": "P1", "slide": "S1", "image": image}
        return phone.post("/api/v1/fields/", codes | expected).status_code

    settings.SMEARLAB_HOME = tmp_path
    result = lab.signed_result(site, admin)
    assert upload(reopen_round=0) == 409
    assert Slide.objects.get().state == "signed"
    assert upload(reopen_round=1, patient_id=result.patient_id) == 201
    erasure.erase(result.patient, admin)
    assert upload(reopen_round=0, patient_id=result.patient_id) == 409
    assert not PatientIdentity.objects.exists()


@pytest.mark.parametrize(
    ("white_cells", "suspects", "text", "note"),
    [
        (210, 99, "210 of 500 white cells", ""),
        (150, 100, "150 of 200 white cells", ""),
        (210, 100, "210 of 200 white cells", "Enough, if the reviewer confirms 100 parasites."),
        (500, 0, "500 of 500 white cells", "The target is reached."),
    ],
)
def test_each_film_has_its_own_total(site, reviewer, phone, white_cells, suspects, text, note):
    thick = lab.analysed_field(site, reviewer)
    lab.analysed_field(site, reviewer, red_cells=40)
    lab.analysed_field(site, reviewer, red_cells=20, flags=["blurred"])
    Field.objects.filter(pk=thick.pk).update(film="thick")
    Analysis.objects.filter(field=thick).update(
        red_cells=0, white_cells=white_cells, suspects=suspects
    )
    (answer,) = check(phone, ("P1", "S1")).json()["slides"]
    totals = [(total["text"], total["note"]) for total in answer["totals"]]
    assert totals == [(text, note), ("40 of 5,000 red cells", "")]
    assert answer["fields"][0]["cells"] == f"White cells: {white_cells}"
    assert answer["fields"][2]["advice"].startswith("Blurred")
