import pytest
from django.urls import reverse
from django.utils import timezone

from diagnosis.films import Conditions, Opinion, ThinTally, assess
from diagnosis.models import Field, Result, Slide
from diagnosis.quality import competence, cross_checks, practice, rereading
from diagnosis.quality.models import Comparison
from diagnosis.results import amendments
from diagnosis.review import readings
from labsite.models import AuditEntry
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed

PF, PV = ["falciparum"], ["vivax"]


@pytest.fixture
def site(site):
    site.cross_check_share, site.minimum_cells = 0, 10
    site.save()
    return site


def opinion(counts, species):
    return Opinion(assess(Conditions(), [ThinTally(red_cells=5000, **counts)]), species)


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
    assert practice.mark(opinion(truth, true_species), opinion(answer, species)) == marks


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
    assert (row["username"], row["density"]["right"], row["density"]["marked"]) == (
        "microscopist",
        0,
        1,
    )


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


def practise(site, user, **answer):
    reading = practice.start_next(site, user)
    lab.decide(reading, user, **answer)
    lab.sign(reading, user)


def species_score(site, user):
    return [
        (score["species"]["right"], score["species"]["marked"])
        for score in competence.scores(site, user)
    ]


@pytest.mark.parametrize("amended_first", [True, False])
def test_marks_follow_an_amendment(site, reviewer, microscopist, amended_first):
    result = lab.signed_result(site, reviewer, infected=1)
    attempt = practice.start_next(site, microscopist)
    lab.decide(attempt, microscopist, 1, PV)
    if not amended_first:
        lab.sign(attempt, microscopist)
        assert species_score(site, microscopist) == [(0, 1)]
    reading = amendments.reopen(result.slide, reviewer)
    lab.act(reading, reviewer, "species", species=PV)
    lab.sign(reading, reviewer, reason="Wrong species")
    if amended_first:
        lab.sign(attempt, microscopist)
    assert species_score(site, microscopist) == [(1, 1)]


def test_an_attempt_at_other_photos_than_the_result_counts_is_left_out(
    site, reviewer, microscopist, microscopist_api
):
    result = lab.signed_result(site, reviewer, infected=1)
    practise(site, microscopist, parasites=1)
    lab.analysed_field(site, reviewer)
    lab.read(result.slide, reviewer, reason="One more photo")
    assert competence.scores(site) == []
    (attempt,) = microscopist_api.get("/api/v1/practice/?site=kisumu").json()["results"]
    assert attempt["not_counted_because"] == "replaced"


def test_only_a_first_reading_of_a_slide_counts(site, reviewer, microscopist, admin_api):
    lab.signed_result(site, reviewer, infected=1)
    practise(site, microscopist, parasites=1, species=PV)
    practise(site, microscopist, parasites=1)
    practise(site, reviewer, parasites=1)  # They signed it.
    (score,) = admin_api.get("/api/v1/practice/scores/?site=kisumu").json()
    assert score["species"] == {"right": 0, "marked": 1, "percent": 0, "level": None}


@pytest.mark.parametrize(
    ("name", "right", "levels"),
    [
        ("detection", [90, 89, 80, 79, 70, 69], [1, 2, 2, 3, 3, 4]),
        ("species", [90, 89, 80, 79, 70, 69], [1, 2, 2, 3, 3, 4]),
        ("density", [50, 49, 40, 39, 30, 29], [1, 2, 2, 3, 3, 4]),
    ],
)
def test_levels(name, right, levels):
    marks = ([True] * n + [False] * (100 - n) + [None] for n in right)
    assert [competence.skill(name, each)["level"] for each in marks] == levels


def test_the_level_is_that_of_the_weakest_skill_in_the_latest_slides(
    site, reviewer, microscopist, monkeypatch
):
    monkeypatch.setattr(competence, "LATEST", 2)
    monkeypatch.setattr(competence, "LEAST_MARKS", 2)
    levels = []
    for n, species in enumerate([PV, PF, PF]):
        lab.signed_result(site, reviewer, f"S{n}", infected=1)
        practise(site, microscopist, parasites=1, species=species)
        levels.append(competence.scores(site)[0]["level"])
    assert levels == [None, 4, 1]


def test_photos_are_marked_against_the_thin_film_alone(site, reviewer, microscopist):
    for code, infected in [("both", 2), ("thick only", 0)]:
        slide = lab.analysed_slide(site, reviewer, code, infected=infected)
        reading = readings.open_slide(slide, reviewer)
        lab.act(reading, reviewer, "thick_count", count=signed.thick(30))
        lab.decide(reading, reviewer, infected)
        lab.act(reading, reviewer, "species", species=PF)
        lab.sign(reading, reviewer, count="thick-eyepiece")
    assert [result.slide.code for result in practice.pool(site, microscopist)] == ["both"]
    practise(site, microscopist, parasites=2)
    assert practice.attempts(site, microscopist).get().density
    Field.objects.update(photo_deleted_at=timezone.now())
    assert practice.start_next(site, microscopist) is None
