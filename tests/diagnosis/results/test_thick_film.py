from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from diagnosis.exceptions import Refused
from diagnosis.intake import details
from diagnosis.models import Result
from diagnosis.models.results import ResultSubject
from diagnosis.results import amendments, report, signing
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
    assert Result.objects.get().finding == signing.finding_of(lab.fresh(result.reading))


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
    assert (shown["thick_film"], shown["thick_film_per_ul"]) == ("seen", 240)
    assert (shown["stages"], shown["comment"]) == (stages, "Pigment seen.")
    said = report.describe(result)
    assert said["species"].endswith("P. falciparum (ring) + P. vivax (trophozoite, schizont)")
    assert ("Per µL is based on", "4,000 white cells per µL, measured") in said["method"]


def test_a_thick_film_entered_on_the_slide_decides_and_needs_no_species(site, reviewer):
    slide = lab.analysed_slide(site, reviewer)
    details.update_slide(slide, reviewer, thick_film="seen", thick_film_per_ul=480)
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
    ("second", "agrees"), [(150, True), (250, True), (149, False), (251, False)]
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


def test_results_signed_by_the_thin_film_alone_are_upgraded(site, reviewer, admin_client):
    """Empties the new columns, as they are in 0.2.0's rows, and runs the real data migration."""
    site.minimum_cells = 30
    site.save()
    entered = {"missed": (0, "seen", 480), "heavy": (0, "seen", 320_000), "both": (2, "seen", 900)}
    for code, (infected, _film, _density) in (entered | {"clear": (0, "", None)}).items():
        lab.signed_result(site, reviewer, code, code, infected=infected)
    ResultSubject.objects.all().delete()
    with lifted_to_erase(Result):
        for result in Result.objects.all():
            _infected, film, density = entered.get(result.slide.code, (0, "", None))
            snapshot = result.snapshot | {"thick_film": film, "thick_film_per_ul": density}
            blank = {"outcome": "", "urgent": False, "per_ul": None, "printed": {}}
            Result.objects.filter(pk=result.pk).update(snapshot=snapshot, **blank)
    import_module("diagnosis.migrations.0008_fill_slide_finding").fill(apps, None)

    columns = ("outcome", "per_ul", "urgent", "thin_outcome", "thin_per_ul", "reclassified")
    found = {
        code: row for code, *row in Result.objects.values_list("subject__slide_code", *columns)
    }
    assert found == {
        "missed": ["positive", 480, False, "none_seen", 0, True],
        "heavy": ["positive", 320_000, True, "none_seen", 0, True],
        "both": ["positive", 250_000, True, "positive", 250_000, False],
        "clear": ["none_seen", 0, False, "none_seen", 0, False],
    }
    missed = Result.objects.get(slide__code="missed")
    page = admin_client.get(reverse("result", args=[site.code, missed.pk])).text
    assert "signed as “No parasites seen”" in page
    results, listed = (
        reverse(name, args=[site.code]) for name in ("results", "results-reclassified")
    )
    assert listed in admin_client.get(results).text
    reply = admin_client.get(listed)
    assert {row["result"].slide.code for row in reply.context["rows"]} == {"missed", "heavy"}
    assert reply.context["months"] == [missed.signed_at.astimezone(site.zone).date().replace(day=1)]
    admin_client.post(listed)
    assert listed not in admin_client.get(results).text
