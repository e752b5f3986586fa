import pytest
from django.core.files.base import ContentFile
from django.test import Client

from diagnosis.capture import pairing
from diagnosis.models import Analysis, Field, PatientIdentity, Reading, Slide
from diagnosis.patients import erasure
from diagnosis.patients.details import update_patient
from tests.diagnosis import lab


@pytest.fixture
def phone(site, reviewer):
    token = pairing.accept(pairing.offer(site, reviewer), "Bench 2")["token"]
    return Client(headers={"Authorization": f"Bearer {token}"})


def check(phone, *held, site="kisumu", **more):
    """Each slide is named by its id, or by a pair of codes."""
    slides = [
        {"id": each} if isinstance(each, int) else {"patient": each[0], "slide": each[1]}
        for each in held
    ]
    asked = {"site": site, "slides": [each | {"shown": True} for each in slides], **more}
    return phone.post("/capture/check/", asked, "application/json")


def test_each_slide_gets_its_state_and_only_one_a_name(site, other_site, reviewer, outsider, phone):
    slide = lab.analysed_slide(site, reviewer, "S1", "P1", infected=2)
    update_patient(slide.patient, reviewer, name="Ada Okoth")
    signed = lab.signed_result(site, reviewer, "S2", "P1").slide
    states = {
        ("p1", "s1"): "ready",
        slide.pk: "ready",
        ("P1", "S2"): "closedSlide",
        signed.pk: "closedSlide",
        ("P1", "S9"): "unknownSlide",
        ("P9", "S1"): "otherPatient",
        ("P1", "S\0"): "unknownSlide",
        lab.upload(other_site, outsider).slide_id: "gone",
    }
    shown, *others = answers = check(phone, *states).json()["slides"]
    assert [answer["state"] for answer in answers] == list(states.values())
    assert (shown["name"], shown["fields"][0]["suspects"]) == ("Ada Okoth", 2)
    assert not any("name" in answer for answer in others)
    assert answers[-3:] == [{"state": state} for state in list(states.values())[-3:]]


def test_the_best_suspects_come_first_each_picture_once_and_none_to_a_blind_reader(
    site, reviewer, phone
):
    weak = lab.analysed_field(site, reviewer, false_alarms=8).analysis
    strong = lab.analysed_field(site, reviewer, infected=3).analysis

    def suspects(**more):
        return check(phone, ("P1", "S1"), **more).json()["slides"][0]["suspects"]

    best = suspects()
    assert [int(each["ref"].split(":")[0]) for each in best] == [strong.pk] * 3 + [weak.pk] * 5
    again = suspects(pictures=[each["ref"] for each in best[1:]])
    assert ["picture" in each for each in again] == [True] + [False] * 7
    Reading.objects.create(
        site=site, slide=weak.field.slide, round=1, kind="second", reader=reviewer
    )
    assert suspects() is None


def test_a_phone_lists_the_waiting_slides_and_finds_a_signed_one_by_its_whole_code(
    site, other_site, reviewer, outsider, phone
):
    lab.upload(site, reviewer, "26-01", "P1")
    lab.signed_result(site, reviewer, "26-02", "P2")
    lab.upload(other_site, outsider, "26-03", "P3")

    def listed(search):
        asked = {"site": "kisumu", "search": search}
        slides = phone.post("/capture/slides/", asked, "application/json").json()["slides"]
        return [(each["slide"], each["is_exact"]) for each in slides]

    assert listed("") == listed("26-0") == [("26-01", False)]
    assert [listed(code) for code in ("26-01", "26-02")] == [[("26-01", True)], [("26-02", True)]]
    assert listed("26-03") == listed("\x01") == []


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
    assert upload(reopen_round=0, slide_id=result.slide_id) == 409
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
