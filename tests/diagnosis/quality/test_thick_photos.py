"""Cross-checks, practice and the report, for slides counted from photos of the thick film."""

import pytest
from django.utils import timezone

from diagnosis.quality import cross_checks, practice, rereading
from diagnosis.quality.models import CrossCheck
from diagnosis.reporting.site_report.report import site_report
from tests.diagnosis import lab


@pytest.fixture
def result(site, reviewer):
    """Two of three suspects confirmed against four white cells, beside a clear thin film."""
    site.cross_check_share, site.minimum_cells = 1, 10
    site.save()
    slide = lab.thick_field(site, reviewer, suspects=3).slide
    lab.analysed_field(site, reviewer)
    return lab.read(slide, reviewer, parasites=2)


@pytest.mark.parametrize(("parasites", "state"), [(2, "agreed"), (0, "disputed")])
def test_a_cross_check_counts_the_thick_film_again(site, result, admin, parasites, state):
    reading = cross_checks.start_next(site, admin)
    lab.decide(reading, admin, parasites)
    lab.sign(reading, admin)
    assert CrossCheck.objects.get().state == state


@pytest.mark.parametrize(
    ("found", "marks"), [(2, (True, True)), (1, (True, False)), (0, (False, False))]
)
def test_practice_is_marked_by_the_thick_films_density(site, result, microscopist, found, marks):
    reading, field = practice.start_next(site, microscopist), result.slide.fields.get(film="thick")
    for n in range(found):
        box = [12 * n, 0, 12 * n + 10, 10]
        cell = f"{field.pk}:a{'xy'[n]}"
        lab.act(reading, microscopist, "add", cell=cell, box=box, name="infected")
    lab.act(reading, microscopist, "species", species=["falciparum"])
    lab.sign(reading, microscopist)
    attempt = practice.attempts(site, microscopist).get()
    assert (attempt.detection, attempt.density) == marks
    missed = rereading.differences(lab.fresh(reading), result)
    assert (len(missed.only_in_result), missed.only_in_reread) == (2 - found, [])


def test_each_films_models_have_their_own_figures(site, result, admin, admin_client):
    today = timezone.localdate(None, site.zone)
    report = site_report(site, admin, today, today)
    thin, thick = report["model"], report["thick_model"]
    assert (thin["false_alarms_per_1000"], thin["clear_slides_unsuspected"]["part"]) == (0, 1)
    assert (thick["false_alarms_per_field"], thick["suspects_confirmed"]["part"]) == (1, 2)
    assert "False alarms per photo" in admin_client.get("/sites/kisumu/report/").text
