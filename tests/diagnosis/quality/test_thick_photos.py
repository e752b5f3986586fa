"""Cross-checks and practice, for slides counted from photos of the thick film."""

import pytest

from diagnosis.quality import cross_checks, practice, rereading
from diagnosis.quality.models import CrossCheck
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
