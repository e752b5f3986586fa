import pytest
from django.urls import reverse

from diagnosis.films.parasitaemia import Counts, assess
from diagnosis.models import Result, Slide
from diagnosis.quality import cross_checks, practice, rereading
from diagnosis.quality.models import Comparison
from diagnosis.results import amendments
from labsite.models import AuditEntry
from tests.diagnosis import lab

PF, PV = ["falciparum"], ["vivax"]


@pytest.fixture
def site(site):
    site.cross_check_share, site.minimum_cells = 0, 10
    site.save()
    return site


def finding(**counts):
    return assess(Counts(red_cells=3000, **counts), minimum_cells=1000, urgent_percent=5)


@pytest.mark.parametrize(
    ("truth", "true_species", "answer", "species", "marks"),
    [
        ({"asexual": 100}, PF, {"asexual": 75}, PF, (True, True, True)),
        ({"asexual": 100}, PF, {"asexual": 125}, PV, (True, False, True)),
        ({"asexual": 100}, PF, {"asexual": 74}, PF, (True, True, False)),
        ({"asexual": 100}, PF, {"asexual": 126}, ["undetermined"], (True, False, False)),
        ({"asexual": 1}, PF, {}, [], (False, False, False)),
        ({"asexual": 4}, PF + PV, {"asexual": 4}, PF, (True, False, True)),
        ({"asexual": 4}, ["undetermined"], {"asexual": 4}, PF, (True, None, True)),
        ({"gametocytes": 1}, PF, {"gametocytes": 1}, PF, (True, True, None)),
        ({}, [], {}, [], (True, None, None)),
        ({}, [], {"asexual": 1}, PF, (False, None, None)),
        ({}, [], {"unsure": 1}, [], (False, None, None)),
    ],
)
def test_marks(truth, true_species, answer, species, marks):
    assert practice.mark(finding(**truth), true_species, finding(**answer), species) == marks


def test_a_trainee_is_marked_and_changes_nothing(
    site, reviewer, microscopist, microscopist_client, reviewer_client, admin_client
):
    lab.signed_result(site, reviewer, "SLIDE-A", "PATIENT-A", infected=3)
    before = list(Slide.objects.values()), AuditEntry.objects.count()
    started = microscopist_client.post(reverse("practice-start", args=[site.code]))
    reading = practice.in_progress(site, microscopist)
    assert started.url == reverse("bench", args=[site.code, reading.pk])
    score = reverse("practice-score", args=[site.code, reading.pk])
    assert microscopist_client.get(score).status_code == 302  # No answer before signing.

    lab.decide(reading, microscopist, parasites=2)
    assert lab.sign(reading, microscopist) is None

    page = microscopist_client.get(score)
    attempt = page.context["attempt"]
    assert (attempt.detection, attempt.species, attempt.density) == (True, True, False)
    assert page.context["only_in_result"]["total"] == 1
    assert b"SLIDE-A" not in page.content
    assert b"PATIENT-A" not in page.content
    assert (list(Slide.objects.values()), AuditEntry.objects.count()) == before
    assert (Result.objects.count(), Comparison.objects.count()) == (1, 0)

    home = reverse("practice", args=[site.code])
    assert reviewer_client.get(score).status_code == 404
    assert reviewer_client.get(home).context["everyone"] == []
    (row,) = admin_client.get(home).context["everyone"]
    assert (row["username"], row["density_right"], row["density_of"]) == ("microscopist", 0, 1)


def test_only_the_sites_standing_conclusive_slides_are_reread(
    site, other_site, reviewer, outsider, microscopist
):
    lab.signed_result(other_site, outsider, infected=1)
    lab.analysed_slide(site, reviewer, "unsigned")
    assert lab.signed_result(site, reviewer, "few", red_cells=8).outcome == "inconclusive"
    amendments.reopen(lab.signed_result(site, reviewer, "reopened", infected=1).slide, reviewer)
    assert practice.start_next(site, microscopist) is None


def test_new_slides_come_before_ones_already_read(site, reviewer, microscopist):
    slides = {lab.signed_result(site, reviewer, f"S{n}", infected=n).slide_id for n in range(3)}
    offered = []
    for _ in range(4):
        offered.append(practice.start_next(site, microscopist).slide_id)
        practice.abandon(site, microscopist)
    assert set(offered[:3]) == slides
    assert offered[3] in slides


def test_practice_never_gives_away_a_slide_that_one_may_have_to_check(site, reviewer, admin):
    site.cross_check_share = 1
    site.save()
    lab.signed_result(site, reviewer, infected=1)
    assert practice.start_next(site, admin) is None
    assert cross_checks.start_next(site, admin)
    assert practice.start_next(site, admin) is None


def test_a_cell_that_both_added_is_no_difference(site, reviewer, microscopist):
    result = lab.signed_result(site, reviewer, infected=1)
    field = result.slide.fields.get().pk
    reading = amendments.reopen(result.slide, reviewer)
    lab.act(reading, reviewer, "add", cell=f"{field}:aone", box=[0, 0, 8, 8], name="infected")
    result = lab.sign(reading, reviewer, reason="One more")

    reread = practice.start_next(site, microscopist)
    lab.act(reread, microscopist, "add", cell=f"{field}:atwo", box=[1, 1, 9, 9], name="infected")
    lab.decide(reread, microscopist, parasites=1)
    assert rereading.differences(lab.fresh(reread), result) == ([], [])
