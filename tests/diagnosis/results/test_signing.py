import pytest
from django.db import IntegrityError, transaction

from diagnosis.exceptions import Conflict, Forbidden, Refused
from diagnosis.intake import details
from diagnosis.models import BundleVersion, Field, Reading, Result, Slide
from diagnosis.results import amendments, signing, wording
from diagnosis.review import queue, readings
from labsite.models import Role
from tests.diagnosis import lab


@pytest.fixture(autouse=True)
def _small_minimum(site):
    site.minimum_cells = 30
    site.save()


def state(slide):
    return Slide.objects.get(pk=slide.pk).state


def test_a_positive_result(site, reviewer):
    slide = lab.analysed_slide(site, reviewer, red_cells=100, infected=2, false_alarms=3)
    result = lab.read(slide, reviewer, parasites=2, species=["vivax", "falciparum"])
    assert (result.status, result.outcome, result.signer) == ("final", "positive", reviewer)
    assert (result.finding.films.thin.percent, result.per_ul, result.urgent) == (
        2.0,
        100_000,
        False,
    )
    assert result.species == ["falciparum", "vivax"]
    agreement = {"fields": 1, "suspects": 5, "confirmed": 2, "dismissed": 3, "missed": 0}
    assert result.snapshot["model"] == result.snapshot["model_by_film"]["thin"] == agreement
    assert (result.snapshot["bundles"], len(result.snapshot["examples"])) == (["drawn-truth"], 2)
    assert state(slide) == "signed"


def test_false_alarms_do_not_make_a_slide_positive(site, reviewer):
    result = lab.read(lab.analysed_slide(site, reviewer, red_cells=100, false_alarms=6), reviewer)
    assert wording.headline(result.finding) == "No parasites seen in 100 red cells"
    assert "187,500 parasites per µL could have been missed" in wording.details(result.finding)[0]


def test_an_undecided_suspect_blocks(site, reviewer):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer, false_alarms=1), reviewer)
    with pytest.raises(Conflict, match="1 cell is undecided"):
        lab.sign(reading, reviewer)


@pytest.mark.parametrize("trouble", ["waiting", "failed", "flagged"])
def test_a_troubled_field_blocks_until_rejected(site, reviewer, trouble):
    slide = lab.analysed_slide(site, reviewer)
    if trouble == "flagged":
        field = lab.analysed_field(site, reviewer, flags=["blurred"])
    else:
        field = lab.upload(site, reviewer)
    if trouble == "failed":
        Field.objects.filter(pk=field.pk).update(status="failed")
    reading = readings.open_slide(slide, reviewer)
    with pytest.raises(Conflict) as refusal:
        lab.sign(reading, reviewer)
    assert refusal.value.code == trouble
    lab.act(reading, reviewer, "verdict", field=field.pk, name="rejected", reason="focus")
    assert lab.sign(reading, reviewer).finding.films.thin.red_cells == 40
    assert Field.objects.get(pk=field.pk).rejection == "focus"


def test_a_picture_with_no_red_cells_is_never_clean(site, reviewer):
    field = lab.analysed_field(site, reviewer, red_cells=0, flags=["no_red_cells"])
    reading = readings.open_slide(field.slide, reviewer)
    lab.act(reading, reviewer, "verdict", field=field.pk, name="accepted")
    assert lab.sign(reading, reviewer).outcome == "inconclusive"


def test_rejecting_the_field_with_the_parasite_does_not_clear_the_slide(site, reviewer):
    slide = lab.analysed_slide(site, reviewer)
    field = lab.analysed_field(site, reviewer, infected=1)
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=1)
    lab.act(reading, reviewer, "verdict", field=field.pk, name="rejected", reason="focus")
    result = lab.sign(reading, reviewer)
    assert (result.outcome, result.species) == ("inconclusive", [])


def test_bulk_acceptance_falls_with_the_singles_behind_it(site, reviewer):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer, infected=6), reviewer)
    refs = lab.undecided(reading)
    for ref in refs[:3]:
        lab.act(reading, reviewer, "label", cells=[ref], name="infected")
    lab.act(reading, reviewer, "accept", cells=refs)
    lab.act(reading, reviewer, "label", cells=refs[:3], name="uninfected")
    with pytest.raises(Conflict, match="accepted in bulk"):
        lab.sign(reading, reviewer)


def test_signing_asks_for_species_and_gametocytes(site, reviewer):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer, infected=1), reviewer)
    cell = lab.undecided(reading)
    lab.act(reading, reviewer, "label", cells=cell, name="infected")
    with pytest.raises(Refused, match="species"):
        lab.sign(reading, reviewer)
    lab.act(reading, reviewer, "species", species=["falciparum"])
    for answer in (None, True):
        with pytest.raises(Refused, match="gametocytes"):
            lab.sign(reading, reviewer, gametocytes_seen=answer)
    lab.act(reading, reviewer, "label", cells=cell, name="infected", stage="gametocyte")
    with pytest.raises(Refused, match="gametocytes"):
        lab.sign(reading, reviewer, gametocytes_seen=False)
    result = lab.sign(reading, reviewer, gametocytes_seen=True)
    assert (
        result.outcome,
        result.finding.films.thin.percent,
        result.finding.films.thin.gametocytes,
    ) == ("positive", 0, 1)


def test_a_signature_covers_only_what_the_signer_saw(site, reviewer):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer), reviewer)
    seen = lab.as_seen(reading)
    lab.analysed_field(site, reviewer)
    with pytest.raises(Conflict, match="just changed"):
        signing.sign(reading, reviewer, **seen)


def test_a_manual_count_stands_in_for_analysis(site, reviewer):
    field = lab.upload(site, reviewer)
    details.update_slide(field.slide, reviewer, red_cells_per_ul=4_000_000)
    reading = readings.open_slide(field.slide, reviewer)
    lab.act(reading, reviewer, "verdict", field=field.pk, name="rejected", reason="not_analysed")
    count = {"red_cells": 2000, "asexual": 120, "gametocytes": 0}
    lab.act(reading, reviewer, "manual_count", count=count)
    lab.act(reading, reviewer, "species", species=["falciparum"])
    result = lab.sign(reading, reviewer)
    assert (result.finding.films.thin.percent, result.per_ul, result.urgent) == (6, 240_000, True)
    assert "Manual count" in wording.cautions(result.finding, result.snapshot)[0]


def test_a_signed_result_never_changes(site, reviewer):
    result = lab.signed_result(site, reviewer)
    before = Result.objects.values().get()
    with pytest.raises(Conflict, match="closed"):
        lab.act(result.reading, reviewer, "species", species=["vivax"])
    with pytest.raises(Conflict, match="closed"):
        lab.sign(result.reading, reviewer)
    with pytest.raises(IntegrityError), transaction.atomic():
        Result.objects.update(outcome="positive")
    BundleVersion.objects.update(sensitivity=0.1)
    lab.analysed_field(site, reviewer, infected=5)
    assert Result.objects.values().get() == before
    assert lab.counts(result.reading).red_cells == 40


def test_a_late_field_asks_for_an_amendment_and_keeps_the_labels(site, reviewer):
    first = lab.signed_result(site, reviewer, infected=2)
    slide = lab.analysed_slide(site, reviewer, infected=1)
    assert (slide.awaits_amendment, slide.result) == (True, first)
    with pytest.raises(Conflict):
        amendments.call_off(slide, reviewer)
    reading = queue.take_next(site, reviewer)
    assert len(lab.undecided(reading)) == 1
    lab.decide(reading, reviewer, parasites=1)
    with pytest.raises(Refused, match="required"):
        lab.sign(reading, reviewer, reason=" ")
    second = lab.sign(reading, reviewer, reason="One more field")
    assert (second.version, second.status, second.finding.films.thin.asexual) == (2, "amended", 3)
    assert (second.note.text, Result.objects.current().get()) == ("One more field", second)


def test_an_amendment_by_choice_can_be_called_off(site, reviewer):
    result = lab.signed_result(site, reviewer, infected=1)
    reading = amendments.reopen(result.slide, reviewer)
    cell = lab.state(reading).parasites[0].ref
    lab.act(reading, reviewer, "label", cells=[cell], name="uninfected")
    amendments.call_off(result.slide, reviewer)
    assert state(result.slide) == "signed"
    assert lab.counts(amendments.reopen(result.slide, reviewer)).asexual == 1


def test_a_preliminary_result_records_who_was_told(site, reviewer):
    slide = lab.analysed_slide(site, reviewer, infected=8)
    reading = readings.open_slide(slide, reviewer)

    def send(told, user=reviewer):
        return signing.send_preliminary(reading, user, told=told, **lab.as_seen(reading))

    with pytest.raises(Refused, match="confirmed parasite"):
        send("Ward 3")
    lab.act(reading, reviewer, "label", cells=lab.undecided(reading)[:1], name="infected")
    with pytest.raises(Refused, match="Who was told"):
        send("")
    result = send("Ward 3, by phone")
    assert (result.status, result.note.text) == ("preliminary", "Ward 3, by phone")
    assert (result.snapshot["undecided"], state(slide)) == (7, "open")
    assert not Result.objects.current()
    assert lab.read(slide, reviewer, parasites=7).status == "final"


class TestSecondReader:
    @pytest.fixture
    def slide(self, site, reviewer):
        site.second_reader = True
        site.save()
        slide = lab.analysed_slide(site, reviewer, red_cells=100, infected=2, false_alarms=1)
        assert lab.read(slide, reviewer, parasites=2) is None
        return slide

    def test_must_be_another_reviewer(self, site, slide, reviewer, microscopist):
        assert queue.take_next(site, reviewer) is queue.take_next(site, microscopist) is None
        with pytest.raises(Conflict, match="another reviewer"):
            readings.open_slide(slide, reviewer)
        with pytest.raises(Forbidden):
            readings.open_slide(slide, microscopist)

    def test_sees_nothing_of_the_first(self, site, slide, reviewer, admin):
        first = slide.readings.get()
        signing.send_preliminary(first, reviewer, told="Ward 3", **lab.as_seen(first))
        assert not Reading.objects.visible_to(admin)
        assert not Result.objects.visible_to(admin)
        second = queue.take_next(site, admin)
        assert (len(lab.undecided(second)), second.species) == (3, [])
        assert list(Reading.objects.visible_to(admin)) == [second]
        assert list(Reading.objects.visible_to(reviewer)) == [first]

    def test_agreement_gives_a_result_with_both_names(self, slide, reviewer, admin):
        result = lab.read(slide, admin, parasites=2)
        assert (result.signer, result.cosigner, result.finding.films.thin.asexual) == (
            reviewer,
            admin,
            2,
        )
        assert Result.objects.visible_to(admin).get() == result

    @pytest.mark.parametrize("opinion", [{"parasites": 0}, {"parasites": 2, "species": ["vivax"]}])
    def test_disagreement_goes_to_a_third(self, site, slide, admin, make_member, opinion):
        assert lab.read(slide, admin, **opinion) is None
        assert (state(slide), queue.take_next(site, admin)) == ("third", None)
        third = make_member("third", site, Role.REVIEWER)
        assert not Reading.objects.visible_to(third)
        result = lab.read(slide, third, parasites=1)
        assert (result.signer, result.finding.films.thin.asexual) == (third, 1)

    def test_a_new_field_returns_it_to_the_first_and_loses_no_work(
        self, site, slide, reviewer, admin
    ):
        lab.decide(readings.open_slide(slide, admin), admin, parasites=2)
        lab.analysed_field(site, reviewer)
        assert state(slide) == "open"
        assert lab.read(slide, reviewer) is None
        assert lab.read(slide, admin).finding.films.thin.red_cells == 140

    def test_an_amendment_needs_one_only_if_it_changes_the_finding(self, slide, reviewer, admin):
        lab.read(slide, admin, parasites=2)
        same = amendments.reopen(slide, reviewer)
        assert lab.sign(same, reviewer, reason="Requester added").status == "amended"
        other = amendments.reopen(slide, reviewer)
        lab.act(other, reviewer, "species", species=["ovale"])
        assert lab.sign(other, reviewer, reason="Species") is None
