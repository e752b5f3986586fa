import pytest
from django.urls import reverse

from diagnosis.exceptions import Refused
from diagnosis.intake import details
from diagnosis.models import Result
from diagnosis.results import amendments, report
from diagnosis.review import readings
from labsite.db.append_only import lifted_to_erase
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import CLEAR, HEAVY, LIGHT


@pytest.fixture
def slide(site, reviewer):
    return eyepiece.request(site, reviewer)


def lead(result):
    said = report.describe(Result.objects.get(pk=result.pk))
    return said["headline"], said["brief"], said["tone"], said["urgent"]


@pytest.mark.parametrize(
    ("thick", "expected"),
    [
        (
            CLEAR,
            ("No parasites seen", "100 fields of the thick film were examined", "success", False),
        ),
        (LIGHT, ("Positive", "480 parasites per µL", "danger", False)),
        (HEAVY, ("Positive", "320,000 parasites per µL", "danger", True)),
        (CLEAR | {"gametocytes": 1}, ("Positive", "Gametocytes only", "danger", False)),
        (
            {"fields": 60},
            (
                "Inconclusive",
                "Too few fields of the thick film were examined (60).",
                "warning",
                False,
            ),
        ),
    ],
)
def test_a_thick_film_alone_gives_a_result(slide, reviewer, thick, expected):
    result = eyepiece.read(slide, reviewer, thick)
    assert lead(result) == expected
    assert Result.objects.get().finding == lab.fresh(result.reading).opinion.finding


def test_a_clear_thin_film_alone_is_not_shown_as_an_all_clear(slide, reviewer):
    reading = readings.open_slide(slide, reviewer)
    lab.act(
        reading, reviewer, "manual_count", count={"red_cells": 5000, "asexual": 0, "gametocytes": 0}
    )
    _headline, brief, tone, _urgent = lead(lab.sign(reading, reviewer))
    assert ("cannot rule malaria out: up to 3,000" in brief, tone) == (True, "info")


def test_the_api_gives_both_films_stages_and_the_comment(slide, reviewer, reviewer_api):
    details.update_slide(slide, reviewer, white_cells_per_ul=4000)
    reading = eyepiece.count(slide, reviewer, LIGHT)
    stages = {"falciparum": ["ring"], "vivax": ["trophozoite", "schizont"]}
    lab.act(reading, reviewer, "species", species=list(stages), stages=stages)
    lab.act(reading, reviewer, "comment", text="Pigment seen.")
    result = lab.sign(reading, reviewer)
    shown = reviewer_api.get(reverse("api-result-detail", args=[result.pk])).json()
    films = shown["finding"]["films"]
    assert (films["thin"], films["thick"]["fields"], shown["finding"]["per_ul"]) == (None, 40, 240)
    assert "asexual" not in shown["finding"]
    assert (shown["stages"], shown["comment"]) == (stages, "Pigment seen.")
    said = report.describe(result)
    assert said["species"].endswith("P. falciparum (ring) + P. vivax (trophozoite, schizont)")
    assert ("Per µL is based on", "4,000 white cells per µL, measured") in said["method"]


def test_a_thick_film_stated_through_the_api_decides_and_needs_no_species(
    site, reviewer, reviewer_api
):
    slide = lab.analysed_slide(site, reviewer)
    stated = {"thick_film": "seen", "thick_film_per_ul": 480}
    shown = reviewer_api.patch(f"/api/v1/slides/{slide.pk}/", stated, "application/json").json()
    assert shown.items() >= stated.items()
    assert readings.open_slide(slide, reviewer).thick_count["stated_per_ul"] == 480
    result = lab.read(slide, reviewer)
    assert (result.outcome, result.per_ul, result.species) == ("positive", 480, ["undetermined"])


def test_a_positive_count_needs_its_species_and_white_cells(slide, reviewer):
    with pytest.raises(Refused, match="species"):
        eyepiece.read(slide, reviewer, LIGHT, species=())
    with pytest.raises(Refused, match="white cells"):
        eyepiece.read(slide, reviewer, {"asexual": 300})
    reading = eyepiece.count(slide, reviewer, LIGHT)
    lab.act(reading, reviewer, "species", species=["vivax"], stages={"vivax": ["gametocyte"]})
    with pytest.raises(Refused, match="gametocytes"):
        lab.sign(reading, reviewer, gametocytes_seen=None)


@pytest.mark.parametrize(
    ("second", "agrees"), [(150, True), (250, True), (255, True), (140, False), (280, False)]
)
def test_a_second_reader_is_compared_with_the_first(site, slide, reviewer, admin, second, agrees):
    site.second_reader = True
    site.save()
    assert eyepiece.read(slide, reviewer, {"white_cells": 200, "asexual": 200}) is None
    assert readings.open_slide(slide, admin).thick_count is None
    result = eyepiece.read(slide, admin, {"white_cells": 200, "asexual": second})
    assert (result and result.per_ul) == (8000 if agrees else None)


def test_an_amendment_starts_from_the_signed_count(slide, reviewer):
    eyepiece.read(slide, reviewer, {"white_cells": 200, "asexual": 3750})
    reading = amendments.reopen(slide, reviewer)
    lab.act(reading, reviewer, "species", species=["knowlesi"])
    result = lab.sign(reading, reviewer, reason="Species")
    assert (result.per_ul, result.urgent, result.reverses) == (150_000, True, None)


def test_counts_that_are_far_apart_make_the_signer_choose(site, reviewer, reviewer_api):
    slide = lab.thick_field(site, reviewer, suspects=1, white_cells=4).slide
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, 1)
    details.state_thick_film(slide, reviewer, stated="seen", stated_per_ul=300_000)
    review = reviewer_api.get(f"/api/v1/reviews/{reading.pk}/").json()
    assert (review["finding"]["per_ul"], review["finding"]["urgent"]) == (300_000, True)
    choices = {each["id"]: each["urgent"] for each in review["count_choices"]}
    assert choices == {"thick-entered": True, "thick-photos": False}
    for count in ("", "thin-photos"):
        with pytest.raises(Refused, match="Choose the one"):
            lab.sign(reading, reviewer, count=count)

    result = lab.sign(reading, reviewer, count="thick-photos")
    assert (result.per_ul, result.urgent) == (2000, False)
    assert "300,000 per µL" in " ".join(report.describe(result)["cautions"])


def test_a_second_reader_who_agrees_can_still_make_the_result_urgent(site, slide, reviewer, admin):
    site.second_reader = True
    site.save()
    eyepiece.read(slide, reviewer, {"white_cells": 200, "asexual": 6000})
    result = eyepiece.read(slide, admin, {"white_cells": 200, "asexual": 6500, "gametocytes": 1})
    assert (result.per_ul, result.urgent, result.has_gametocytes) == (240_000, True, True)
    title, lines = report.describe(result)["films"][-1]
    assert ("another reader" in title, "260,000 per µL" in lines) == (True, True)


def test_the_admin_is_told_of_upgraded_results_until_they_have_seen_all(
    site, reviewer, admin_client
):
    results, listed = (
        reverse(name, args=[site.code]) for name in ("results", "results-reclassified")
    )
    for code, signed_as in [("S1", "none_seen"), ("S2", "positive")]:
        result = eyepiece.read(eyepiece.request(site, reviewer, code), reviewer, LIGHT)
        with lifted_to_erase(Result):
            Result.objects.filter(pk=result.pk).update(reclassified=True, thin_outcome=signed_as)
        assert listed in admin_client.get(results).text
        reply = admin_client.get(listed)
        assert reply.context["rows"][0]["result"] == result
        month = result.signed_at.astimezone(site.zone).date().replace(day=1)
        assert reply.context["months"] == [month]
        admin_client.post(listed)
        assert listed not in admin_client.get(results).text
        page = admin_client.get(reverse("result", args=[site.code, result.pk])).text
        assert f"signed as “{'Gametocytes only' if code == 'S2' else 'No parasites seen'}”" in page
