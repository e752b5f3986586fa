"""The models' calls of slides, the blind study, and the page that pairs them with a reference."""

import csv
import io
import re
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpResponse
from django.urls import reverse

from continual import changes, runs, schedule, studies, validation
from diagnosis import rounds
from diagnosis.analysis import bundles, crops, deployments, jobs
from diagnosis.capture import progress
from diagnosis.exceptions import Conflict
from diagnosis.intake import photos, refiling, requests
from diagnosis.intake.register import register_slide
from diagnosis.models import Analysis, ReferenceResult, Slide, SlideCall
from diagnosis.results import amendments, direct
from diagnosis.review import queue, readings
from diagnosis.vision.film_classification import UNKNOWN_FILM
from diagnosis.vision.images import decode, encode
from diagnosis.vision.pipeline import WRONG_FILM
from diagnosis.vision.quality import NO_RED_CELLS
from diagnosis.vision.thick_quality import NOTHING_STAINED
from labsite.models import AuditEntry, Site
from tests.continual import sites
from tests.diagnosis import lab

LEARNING = "/sites/kisumu/learning/"


def read_by_eye(slide, user, asexual=0):
    reading = readings.open_slide(Slide.objects.get(pk=slide.pk), user)
    count = {
        "fields": 100,
        "white_cells": 500 * bool(asexual),
        "asexual": asexual,
        "gametocytes": 0,
    }
    lab.act(reading, user, "thick_count", count=count)
    if asexual:
        lab.act(reading, user, "species", species=["falciparum"])
    return lab.sign(reading, user, reason="Read again")


def ratios(table):
    shares = (table["figures"][name] for name in ("sensitivity", "specificity"))
    return [(share["part"], share["whole"]) for share in shares]


def test_a_call_follows_the_photos_until_the_slide_is_signed_and_ignores_the_review(site, admin):
    slide = lab.analysed_slide(site, admin, infected=3)
    lab.analysed_field(site, admin, false_alarms=9, flags=["blurred"])
    second = lab.analysed_field(site, admin, infected=2)
    before = SlideCall.objects.values().get()
    assert [before[name] for name in ("outcome", "suspects", "strong")] == ["positive", 5, 5]

    reading = readings.open_slide(slide, admin)
    lab.act(reading, admin, "verdict", field=slide.fields.get(number=2).pk, name="accepted")
    assert lab.read(slide, admin).outcome != "positive"
    lab.analysed_field(site, admin, infected=7)
    assert SlideCall.objects.values().get() == before
    refiling.move_field(second, admin, patient="P2", slide="S2", reason="Misfiled")
    assert [(call.slide.code, call.suspects) for call in SlideCall.objects.all()] == [("S2", 2)]


def test_a_film_that_is_scanned_only_after_signing_gets_a_call(site, admin):
    slide = register_slide(site, "P1", "S1", admin)
    read_by_eye(slide, admin, 50)
    lab.analysed_field(site, admin, infected=3)
    lab.analysed_field(site, admin, infected=2)
    [(row, pair)] = validation.groups(site, "thin", admin)[0].slides
    assert (row.suspects, pair.call, pair.reference) == (5, "positive", "positive")

    reading = readings.open_slide(Slide.objects.get(), admin)
    lab.decide(reading, admin, parasites=5)
    lab.sign(reading, admin, reason="Scanned later", count="thin-photos")
    lab.analysed_field(site, admin, infected=7)
    lab.thick_field(site, admin, suspects=40)
    assert dict(SlideCall.objects.values_list("film", "suspects")) == {"thin": 5, "thick": 40}


@pytest.mark.parametrize(
    "flag", [UNKNOWN_FILM, NO_RED_CELLS, NOTHING_STAINED, *WRONG_FILM.values()]
)
def test_a_photo_that_may_show_no_film_never_feeds_a_call(site, admin, flag):
    lab.analysed_field(site, admin, infected=9, flags=[flag, "blurred"])
    assert not SlideCall.objects.exists()
    lab.analysed_field(site, admin, infected=2, flags=["blurred"])
    assert SlideCall.objects.get().suspects == 2


def test_a_cell_in_two_photos_counts_once_in_the_call(site, admin):
    first = lab.analysed_field(site, admin, infected=3, red_cells=120)
    again = encode(decode(crops.read_photo(first)).pixels // 10 * 9)
    field = photos.receive(site, admin, patient="P1", slide="S1", data=again).field
    jobs.store_analysis(field, crops.open_picture(field), first.analysis.unpack(), lab.bundle())
    call = SlideCall.objects.get()
    assert (call.suspects, call.strong, call.reference) == (3, 3, first.analysis.red_cells)


def test_a_positive_call_comes_before_a_slide_with_as_much_doubt(site, admin):
    lab.analysed_slide(site, admin, "doubtful", "P1", doubtful=30)
    lab.analysed_slide(site, admin, "positive", "P2", infected=2)
    assert [slide.code for slide in queue.entries(site, admin)] == ["positive", "doubtful"]


def test_the_threshold_follows_the_sites_own_negative_slides(site, admin):
    Site.objects.update(minimum_cells=1)
    outcomes = []
    for number in range(4):
        patient = sites.patient_in("train", site)
        slide = lab.analysed_slide(site, admin, f"S{number}", patient, false_alarms=4)
        outcomes.append(slide.calls.get().outcome)
        reading = readings.open_slide(slide, admin)
        lab.decide(reading, admin)
        read_by_eye(slide, admin)
    assert (outcomes[0], outcomes[-1]) == ("positive", "none_seen")


def test_blind_pairs_are_counted_by_patient_and_apart_from_the_others(site, admin, admin_client):
    lab.signed_result(site, admin, "before", "P0", infected=3)
    admin_client.post(f"{LEARNING}study/", {"start": ""})
    # The suspects in the photos, and the parasites by eye.
    cases = {"found": (4, 50), "missed": (0, 5), "cleared": (0, 0), "alarm": (3, 0)}
    for code, (suspects, parasites) in cases.items():
        slide = lab.analysed_slide(site, admin, code, code, infected=suspects)
        assert read_by_eye(slide, admin, parasites).snapshot["counted_fields"] == []
    read_by_eye(lab.analysed_slide(site, admin, "follow-up", "found"), admin, 9)
    lab.analysed_slide(site, admin, "unsigned", "P9", infected=3)
    # Having seen the suspects, the reader agrees with the model.
    reading = amendments.reopen(Slide.objects.get(code="alarm"), admin)
    lab.decide(reading, admin, parasites=3)
    assert lab.sign(reading, admin, reason="The suspects are real").outcome == "positive"

    page = admin_client.get(LEARNING)
    (blind,), (other,) = page.context["blind_tables"], page.context["other_tables"]
    assert (ratios(blind), ratios(other)) == ([(1, 2), (1, 2)], [(1, 1), (0, 0)])
    assert "found 1 of 2 positive patients, and cleared 1 of 2 negative" in page.text
    text = admin_client.get(f"{LEARNING}slides.csv").content.decode("utf-8-sig")
    columns = ("blind", "counted", "reference", "reference_per_ul", "call")
    rows = {r["slide"]: [r[name] for name in columns] for r in csv.DictReader(io.StringIO(text))}
    assert rows.keys() == {*cases, "before", "follow-up"}
    assert rows["missed"] == ["1", "1", "positive", "80", "none_seen"]
    assert (rows["follow-up"][:2], rows["before"][:2]) == (["1", "0"], ["0", "1"])


def test_reviewers_are_told_of_parasites_that_a_blind_reading_may_have_missed(
    site, admin, admin_client, microscopist_client
):
    studies.start(site, admin)
    for code, suspects, parasites in (("found", 4, 50), ("clear", 0, 0), ("MISSED-7", 4, 0)):
        slide = lab.analysed_slide(site, admin, code, code, infected=suspects)
        assert not studies.needing_second_look(site, admin)
        result = read_by_eye(slide, admin, parasites)
    studies.end(site, admin)
    places = [("today",), ("queue",), ("slide", slide.pk), ("result", result.pk)]
    urls = [reverse(name, args=["kisumu", *ids]) for name, *ids in places]

    def warned(client):
        return ["The model suspects parasites" in client.get(url).text for url in urls]

    assert list(studies.needing_second_look(site, admin)) == [slide]
    assert (warned(admin_client), warned(microscopist_client)) == ([True] * 4, [False] * 4)
    assert "MISSED-7" in admin_client.get(urls[1]).text
    assert len(lab.undecided(amendments.reopen(slide, admin))) == 4
    amendments.call_off(slide, admin)
    assert warned(admin_client) == [False] * 4


def test_a_blind_slide_that_is_signed_before_its_photos_are_analysed_still_counts(site, admin):
    studies.start(site, admin)
    first = lab.analysed_field(site, admin, infected=3)
    late, cells = sites.upload(site, admin, "train", slide="S1", patient="P1", infected=2)
    read_by_eye(first.slide, admin, 50)
    found = replace(first.analysis.unpack(), cells=tuple(cells))
    jobs.store_analysis(late, crops.open_picture(late), found, lab.bundle())
    assert SlideCall.objects.get().suspects == 5
    lab.analysed_field(site, admin, infected=7)
    assert SlideCall.objects.get().suspects == 5


def test_a_slide_whose_suspects_can_be_seen_before_it_is_read_leaves_the_study(site, admin):
    misfiled = lab.signed_result(site, admin, "misfiled", "P0", infected=3).slide
    studies.start(site, admin)
    refiled = refiling.void_slide(misfiled, admin, reason="Another patient", patient="P1")
    assert len(lab.undecided(readings.open_slide(refiled, admin))) == 3

    rapid = register_slide(site, "P2", "rapid", admin)
    Slide.objects.filter(pk=rapid.pk).update(rapid_test="not_reactive")
    direct.issue_rapid_test(rapid, admin)
    hidden = lab.analysed_field(site, admin, "wrong", "P3")
    refiling.move_field(hidden, admin, patient="P4", slide="right", reason="Misfiled")
    assert {slide.code for slide in Slide.objects.exclude(study=None)} == {"wrong", "right"}


def test_the_models_density_uses_a_measured_cell_count_as_the_result_does(site, admin):
    studies.start(site, admin)
    slide = lab.thick_field(site, admin, suspects=40).slide
    Slide.objects.update(white_cells_per_ul=16_000)
    read_by_eye(slide, admin, 2000)
    [(row, pair)] = validation.groups(site, "thick", admin)[0].slides
    assert (pair.reference_per_ul, pair.per_ul) == (64_000, 2 * row.per_ul)
    assert pair.microlitres == 4 / 16_000


def test_a_lab_that_scans_only_thick_films_sees_those_first(site, admin, admin_client):
    studies.start(site, admin)
    read_by_eye(lab.thick_field(site, admin, suspects=40).slide, admin, 2000)
    page = admin_client.get(LEARNING, follow=True).context
    assert (page["film"], ratios(page["blind_tables"][0])) == ("thick", [(1, 1), (0, 0)])
    assert not admin_client.get(f"{LEARNING}?film=thin").context["blind_tables"]


def test_an_imported_list_is_a_reference_of_its_own(
    site, other_site, admin, outsider, admin_client, network_admin_client
):
    def send(text):
        file = SimpleUploadedFile("pcr.csv", f"slide,outcome\n{text}".encode())
        return admin_client.post(f"{LEARNING}references/", {"file": file}, follow=True)

    lab.analysed_slide(other_site, outsider, "theirs")
    studies.start(site, admin)
    read_by_eye(lab.analysed_slide(site, admin, "CODE-7"), admin)
    assert "Line 3" in send("code-7,positive\ntheirs,perhaps").text
    assert "No slide of this site" in send("theirs,positive").text
    send("code-7,none_seen")
    page = send("code-7,positive\ntheirs,positive")
    assert "no slide has their code: 1 (theirs)" in page.text
    by_kind = {table["group"].reference: ratios(table) for table in page.context["blind_tables"]}
    assert by_kind == {"signed": [(0, 0), (1, 1)], "listed": [(0, 1), (0, 0)]}
    assert Slide.objects.get(code="CODE-7").result.outcome == "none_seen"
    assert "CODE-7" in page.text
    assert "CODE-7" not in network_admin_client.get(LEARNING).text


def test_a_wrong_reference_can_be_removed(site, other_site, admin, outsider, admin_client):
    def remove(**form):
        return admin_client.post(f"{LEARNING}references/remove/", form, follow=True)

    for where, user in ((site, admin), (other_site, outsider)):
        for code in "ABC":
            slide, _ = requests.create(where, user, patient=code, code=code)
            ReferenceResult.objects.create(site=where, slide=slide, outcome="positive")
    assert remove(slide=" a ").context["references"] == 2
    assert "no such reference" in remove(slide="a").text
    assert remove(slide="").context["references"] == 2
    assert "References removed: 2" in remove(all="").text
    assert [each.site for each in ReferenceResult.objects.all()] == [other_site] * 3
    assert AuditEntry.objects.filter(action="references.removed", actor=admin).count() == 2


def test_nothing_about_a_studys_slide_depends_on_its_suspects_until_it_is_signed(
    site, admin, admin_client, admin_api, make_member
):
    Site.objects.update(second_reader=True, minimum_cells=1)
    studies.start(site, admin)
    field = lab.analysed_field(site, admin, red_cells=120)
    slide = Slide.objects.get()
    reading = readings.open_slide(slide, admin)

    def seen():
        places = [("today",), ("queue",), ("slides",), ("slide", slide.pk), ("bench", reading.pk)]
        urls = [reverse(name, args=["kisumu", *ids]) for name, *ids in places]
        pages = [admin_client.get(f"{url}?photos") for url in urls]
        paths = [f"slides/{slide.pk}/", f"fields/{field.pk}/", f"reviews/{reading.pk}/"]
        answers = [admin_api.get(f"/api/v1/{path}") for path in ("queue/?site=kisumu", *paths)]
        assert {each.status_code for each in (*pages, *answers)} == {200}
        pages.append(HttpResponse(repr(progress.of_slide(Slide.objects.get(), admin, [], []))))
        changing = r'"[A-Za-z0-9]{64}"|nonce="[^"]*"|"revision": ?\d+'
        return [re.sub(changing, "", each.text) for each in (*pages, *answers)]

    healthy = seen()
    cells = [[*row[:4], "infected", 0.99, *row[6:]] for row in field.analysis.cells[:90]]
    Analysis.objects.update(cells=cells + field.analysis.cells[90:], suspects=90, doubtful=0)
    SlideCall.objects.all().delete()
    rounds.recount(Slide.objects.get())
    assert SlideCall.objects.get().outcome == "positive"
    assert seen() == healthy
    tiled = {"cells": f"{field.pk}:{field.analysis.tiled[0]}"}
    assert admin_client.get(reverse("tiles", args=["kisumu"]), tiled).json() == {}
    for path in (
        f"/api/v1/fields/{field.pk}/explanations/?cell=0",
        f"/api/v1/reviews/{reading.pk}/cells/?field_id={field.pk}",
    ):
        assert admin_api.get(path).status_code == 404

    assert read_by_eye(slide, admin) is None
    second = make_member("second", site, "reviewer")
    assert not lab.state(readings.open_slide(slide, second)).fields
    read_by_eye(slide, second)
    assert admin_api.get(f"/api/v1/slides/{slide.pk}/").json()["suspects"] == 90
    assert admin_api.get(f"/api/v1/fields/{field.pk}/").json()["analysis"]["infected"] == 90


def test_the_model_is_fixed_until_the_study_ends(site, admin, settings, copy_of_starter, tmp_path):
    waiting = [sites.with_features(site, admin) for _ in range(2)]
    studies.start(site, admin)
    fixed = deployments.live(site.pk)
    for field in waiting:
        sites.sign(field, admin, range(sites.PARASITES), dismissed=range(sites.PARASITES, 20))
    schedule.learn_now(site)
    settings.SMEARLAB_BUNDLE = str(copy_of_starter(tmp_path / "own", "own").folder)
    assert deployments.live(site.pk) == fixed
    settings.SMEARLAB_BUNDLE = ""
    for change in (
        lambda: changes.pin(site, bundles.configured(), admin),
        lambda: runs.start(site, admin),
        lambda: studies.start(site, admin),
    ):
        with pytest.raises(Conflict, match="blind study"):
            change()

    unsigned = readings.open_slide(lab.analysed_slide(site, admin, infected=2), admin)
    assert lab.undecided(unsigned) == []
    studies.end(site, admin)
    assert len(lab.undecided(unsigned)) == Slide.objects.get(code="S1").suspects == 2
    schedule.do_what_is_due()
    assert deployments.serving(site.pk).adapter
