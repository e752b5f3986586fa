"""Overlapping photos, through the worker's storing, the bench's actions and signing."""

import json
import random
from dataclasses import replace

import cv2
import pytest

from diagnosis.analysis import crops, frames, jobs, overlaps
from diagnosis.intake import photo_counts, photos, refiling
from diagnosis.models import Field, Footprint, Overlap, PhotoLandmarks, Slide
from diagnosis.review import blockers, gallery, readings, totals_cache
from diagnosis.review.state import checked_cells
from diagnosis.vision.analysis import INFECTED, Analysis
from diagnosis.vision.images import encode
from tests.diagnosis import lab, stage

FIRST, SECOND, THIRD = (0, 0), (130, 40), (250, 90)


@pytest.fixture
def pair(site, reviewer):
    return [stage.photograph(site, reviewer, *corner) for corner in (FIRST, SECOND)]


@pytest.fixture
def reading(pair, reviewer):
    return readings.open_slide(pair[0].slide, reviewer)


def counted(reading):
    """Red cells, and parasites confirmed or suspected. The stored totals must say the same."""
    totals = lab.state(reading).totals
    stored = totals_cache.load(lab.fresh(reading))
    assert json.dumps(stored.fields, sort_keys=True) == json.dumps(totals.fields, sort_keys=True)
    return totals.sum("reference"), totals.parasites + len(totals.undecided)


def queued(code="S1"):
    slide = Slide.objects.get(code=code)
    return slide.red_cells, slide.suspects


def confirm_all(reading, reviewer):
    lab.decide(reading, reviewer, parasites=len(lab.undecided(reading)))


def reject(reading, user, field):
    return lab.act(reading, user, "verdict", field=field.pk, name="rejected", reason="focus")


def confirmed(reading):
    totals = lab.state(reading).totals
    return totals.parasites, totals.sum("set_aside"), len(totals.undecided)


def test_the_shared_part_counts_once_and_the_reviewer_is_asked_nothing(pair, reading, reviewer):
    red_cells, parasites = stage.truth(FIRST, SECOND)
    assert pair[1].analysis.red_cells == stage.truth(SECOND)[0]
    assert counted(reading) == queued() == (red_cells, parasites)
    assert parasites < stage.truth(FIRST)[1] + stage.truth(SECOND)[1]
    groups = [entry.group for entry in gallery.entries(lab.state(reading))]
    assert groups.count(gallery.SUSPECT) == parasites
    assert [each.code for each in blockers.find(lab.state(reading))] == ["undecided"]

    confirm_all(reading, reviewer)
    thin = lab.sign(reading, reviewer).finding.films.thin
    assert (thin.red_cells, thin.asexual) == (red_cells, parasites)
    assert not PhotoLandmarks.objects.exists()


@pytest.mark.parametrize("seed", range(3))
def test_any_path_analysed_in_any_order_with_any_rejections(site, reviewer, seed):
    rng, corners = random.Random(seed), [(200, 150)]
    while len(corners) < 7:
        step = [value + rng.randint(-150, 150) for value in corners[-1]]
        corners += [tuple(step)] * (0 <= step[0] <= 460 and 0 <= step[1] <= 330)
    fields = [
        photos.receive(site, reviewer, patient="P1", slide="S1", data=encode(pixels)).field
        for pixels, _cells in (stage.view(*corner) for corner in corners)
    ]
    for field, corner in rng.sample(list(zip(fields, corners, strict=True)), len(fields)):
        found = Analysis(field.width, field.height, "", tuple(stage.view(*corner)[1]), ())
        jobs.store_analysis(field, crops.open_picture(field), found, lab.bundle())
        overlaps._index.cache_clear()  # As if another worker took the next one.
    reading = readings.open_slide(fields[0].slide, reviewer)
    assert counted(reading) == queued() == stage.truth(*corners)

    confirm_all(reading, reviewer)
    kept = dict(zip(fields, corners, strict=True))
    for field in rng.sample(fields, 4):
        reject(reading, reviewer, field)
        del kept[field]
        red_cells, parasites = stage.truth(*kept.values())
        assert counted(reading) == (red_cells, parasites)
        assert confirmed(reading) == (parasites, stage.truth(*corners)[1] - parasites, 0)
        (progress,) = photo_counts.progress(site, Field.objects.filter(pk__in=[f.pk for f in kept]))
        assert progress.counted == red_cells


def test_a_rejection_can_be_undone_or_taken_back(pair, reading, reviewer):
    confirm_all(reading, reviewer)
    labels, whole = reading.labels.count(), stage.truth(FIRST, SECOND)
    lab.act(reading, reviewer, "undo", of=reject(reading, reviewer, pair[0]))
    assert (counted(reading), reading.labels.count()) == (whole, labels)
    reject(reading, reviewer, pair[0])
    lab.act(reading, reviewer, "verdict", field=pair[0].pk, name="")
    assert counted(reading) == whole
    assert confirmed(reading) == (whole[1], 0, 0)


def test_a_dismissal_in_a_rejected_photo_is_asked_again(pair, reading, reviewer):
    lab.decide(reading, reviewer)
    reject(reading, reviewer, pair[0])
    shared = stage.truth(FIRST)[1] + stage.truth(SECOND)[1] - stage.truth(FIRST, SECOND)[1]
    assert 0 < len(lab.undecided(reading)) <= shared


def test_a_photo_that_arrives_after_its_twin_was_rejected(site, reviewer):
    first = stage.photograph(site, reviewer, *FIRST)
    reading = readings.open_slide(first.slide, reviewer)
    confirm_all(reading, reviewer)
    reject(reading, reviewer, first)
    stage.photograph(site, reviewer, *SECOND)
    assert confirmed(reading) == (0, stage.truth(FIRST)[1], stage.truth(SECOND)[1])
    confirm_all(reading, reviewer)
    own = stage.truth(SECOND)[1]
    assert confirmed(reading) == (own, stage.truth(FIRST, SECOND)[1] - own, 0)


@pytest.mark.parametrize("is_signed", [False, True])
def test_confirmed_parasites_stay_when_the_earlier_photo_moves(pair, reading, reviewer, is_signed):
    confirm_all(reading, reviewer)
    if is_signed:
        lab.sign(reading, reviewer)
    refiling.move_field(pair[0], reviewer, patient="P1", slide="S2", reason="Wrong slide")
    now = readings.open_slide(pair[1].slide, reviewer)
    assert counted(now) == queued() == stage.truth(SECOND)
    assert confirmed(now) == (stage.truth(SECOND)[1], 0, 0)
    assert queued("S2") == stage.truth(FIRST)
    if is_signed:
        assert counted(reading) == stage.truth(FIRST, SECOND)

    refiling.move_field(pair[0], reviewer, patient="P1", slide="S1", reason="It was right")
    assert counted(now) == queued() == stage.truth(FIRST, SECOND)
    assert confirmed(now)[0] == stage.truth(SECOND)[1]


def test_a_photo_is_matched_on_the_slide_that_it_moves_to(site, reviewer):
    lab.read(stage.photograph(site, reviewer, *FIRST).slide, reviewer)
    stray = stage.photograph(site, reviewer, *SECOND, slide="S2")
    assert queued("S2") == stage.truth(SECOND)
    refiling.move_field(stray, reviewer, patient="P1", slide="S1", reason="Wrong slide")
    assert queued() == stage.truth(FIRST, SECOND)


@pytest.mark.parametrize("is_of_an_earlier_release", [False, True])
def test_a_voided_slides_photos_count_once_under_the_right_patient(
    pair, reading, reviewer, is_of_an_earlier_release
):
    lab.decide(reading, reviewer)
    lab.sign(reading, reviewer)
    if is_of_an_earlier_release:
        Footprint.objects.all().delete()
    target = refiling.void_slide(pair[0].slide, reviewer, reason="Wrong patient", patient="P2")
    assert counted(readings.open_slide(target, reviewer)) == stage.truth(FIRST, SECOND)


def test_a_photo_of_the_other_film_gives_its_cells_back(pair, reading, reviewer):
    jobs.change_film(pair[0], reviewer, "thick")
    assert counted(reading) == queued() == stage.truth(SECOND)


def test_a_dropped_frame_gives_its_cells_back(pair, reading):
    Field.objects.update(is_frame=True)
    assert frames.drop(pair[0])
    assert counted(reading) == queued() == stage.truth(SECOND)


def test_a_sound_retake_counts_for_a_flagged_photo_and_its_parasites_stay(site, reviewer):
    pixels, cells = stage.view(*FIRST)
    poor = cv2.GaussianBlur(pixels, (0, 0), 1.5)
    field = lab.store_drawing(site, reviewer, poor, cells, flags=["blurred"])
    reading = readings.open_slide(field.slide, reviewer)
    lab.act(reading, reviewer, "label", cells=lab.undecided(reading)[:1], name="infected")
    retake = stage.photograph(site, reviewer, *FIRST)
    assert counted(reading) == stage.truth(FIRST)
    assert confirmed(reading)[0] == 1
    assert {ref.split(":")[0] for ref in lab.undecided(reading)} == {str(retake.pk)}


def test_a_shrunk_copy_counts_for_nothing_and_needs_no_verdict(site, reviewer):
    pixels, cells = stage.view(*FIRST)
    small = cv2.resize(pixels, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
    shrunk = [replace(cell, box=tuple(round(v * 0.6) for v in cell.box)) for cell in cells]
    copy = lab.store_drawing(site, reviewer, small, shrunk, flags=["low_resolution"])
    original = stage.photograph(site, reviewer, *FIRST)
    reading = readings.open_slide(copy.slide, reviewer)
    assert counted(reading) == stage.truth(FIRST)
    assert [each.code for each in blockers.find(lab.state(reading))] == ["undecided"]
    reject(reading, reviewer, original)
    assert "flagged" in [each.code for each in blockers.find(lab.state(reading))]


def shared_cell(reading, field, name):
    cells = lab.state(reading).fields[field.pk].cells.values()
    return next(c for c in cells if c.is_shared and c.name == name and min(c.box[:2]) > 30)


def test_a_parasite_marked_in_the_shared_part_counts_once(pair, reading, reviewer):
    red_cells, parasites = stage.truth(FIRST, SECOND)
    suspect = shared_cell(reading, pair[1], INFECTED)
    lab.act(reading, reviewer, "label", cells=[suspect.ref], name="infected")
    assert counted(reading) == (red_cells, parasites)
    missed = shared_cell(reading, pair[1], "uninfected")
    lab.act(reading, reviewer, "label", cells=[missed.ref], name="infected")
    assert counted(reading) == (red_cells, parasites + 1)
    assert confirmed(reading)[0] == 2


def test_a_cell_that_a_person_added_outlives_its_photo(site, reviewer):
    # Neither photo has a box for this parasite.
    index = next(i for i in stage.seen_from(*SECOND) if i in stage.seen_from(-30, -30) and i < 40)
    fields = []
    for corner in (FIRST, SECOND):
        pixels, cells = stage.view(*corner)
        del cells[list(stage.seen_from(*corner)).index(index)]
        fields.append(lab.store_drawing(site, reviewer, pixels, cells))
    reading = readings.open_slide(fields[0].slide, reviewer)
    box = list(stage.film().cells[index].box)
    lab.act(reading, reviewer, "add", cell=f"{fields[0].pk}:a1", box=box, name="infected")
    reject(reading, reviewer, fields[0])
    assert confirmed(reading)[:2] == (1, 0)
    lab.act(reading, reviewer, "verdict", field=fields[0].pk, name="")
    assert counted(reading) == stage.truth(FIRST, SECOND)


def test_a_checked_photo_vouches_for_no_cell_that_another_counts(pair, reading, reviewer):
    confirm_all(reading, reviewer)
    lab.act(reading, reviewer, "verdict", field=pair[1].pk, name="checked")
    lab.sign(reading, reviewer)
    cells = checked_cells(Field.objects.get(pk=pair[1].pk))
    assert {cell.name for cell in cells if cell.is_shared} == {"unsure"}
    assert all(cell.is_confirmed for cell in cells if cell.name == INFECTED)


def test_the_api_says_when_cells_pass_between_photos(pair, reading, reviewer_api):
    def act(version, **action):
        body = {"id": f"action-{version}", "version": version, **action}
        url, minimal = f"/api/v1/reviews/{reading.pk}/actions/", {"Prefer": "return=minimal"}
        return reviewer_api.post(url, body, "application/json", headers=minimal).json()

    assert "recounted" not in act(0, type="label", cells=lab.undecided(reading)[:1], name="unsure")
    url = f"/api/v1/reviews/{reading.pk}/cells/?field_id={pair[1].pk}"
    shared = [cell for cell in reviewer_api.get(url).json()["cells"] if cell["shared"]]
    assert {(cell["group"], cell["undecided"]) for cell in shared} == {("", False)}
    assert act(1, type="verdict", field=pair[0].pk, name="rejected", reason="focus")["recounted"]


def test_photos_from_an_earlier_release_are_matched_from_their_previews(pair, reading):
    Footprint.objects.all().delete()
    PhotoLandmarks.objects.all().delete()
    Footprint.objects.bulk_create(Footprint(field=field) for field in pair)
    assert not Overlap.objects.exists()
    jobs.analyse_waiting()
    assert counted(reading) == queued() == stage.truth(FIRST, SECOND)
    assert not overlaps.match_waiting()


@pytest.mark.parametrize(
    ("scores", "is_shown"),
    [((0.9, 0.01), True), ((0.01, 0.9), True), ((0.9, 0.3), False)],
)
def test_a_cell_that_the_models_dispute_is_shown_and_blocks_nothing(
    site, reviewer, scores, is_shown
):
    pixels, cells = stage.view(*FIRST)
    cells = [replace(cell, label="uninfected", p_infected=0.3) for cell in cells[:30]] + [
        replace(cells[30], p_infected=0.02, detector_score=scores[0], classifier_score=scores[1])
    ]
    field = lab.store_drawing(site, reviewer, pixels, cells)
    state = lab.state(readings.open_slide(field.slide, reviewer))
    assert ("30" in [entry.cell.key for entry in gallery.entries(state)]) == is_shown
    assert blockers.find(state) == []
