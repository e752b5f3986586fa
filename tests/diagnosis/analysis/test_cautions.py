from dataclasses import replace

import numpy as np
import pytest

from diagnosis.analysis import crops, flags, jobs
from diagnosis.exceptions import Conflict
from diagnosis.intake import photos, refiling
from diagnosis.models import Analysis, Slide
from diagnosis.review import readings
from diagnosis.vision import analysis as vision
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab

AREA = draw_field(1, red_cells=60).pixels
RETAKE = np.ascontiguousarray(np.rot90(AREA[30:, 50:]))


def analysed(site, user, pixels, slide="S1"):
    field = photos.receive(site, user, patient="P1", slide=slide, data=encode(pixels)).field
    jobs.analyse_field(field.pk)
    return field


def cautions(field):
    return Analysis.objects.get(field=field).cautions


def test_a_retake_must_be_kept_or_rejected_before_signing(site, reviewer):
    other = analysed(site, reviewer, draw_field(2, red_cells=60).pixels)
    first, retake = analysed(site, reviewer, AREA), analysed(site, reviewer, RETAKE)
    assert cautions(other) == cautions(first) == []
    (shown,) = flags.describe(cautions(retake))
    assert shown["code"] == "near_duplicate"
    assert "same cells as field 2" in shown["advice"]

    reading = readings.open_slide(retake.slide, reviewer)
    with pytest.raises(Conflict, match="flagged"):
        lab.sign(reading, reviewer)
    lab.act(reading, reviewer, "verdict", field=retake.pk, name="rejected", reason="duplicate")
    assert lab.sign(reading, reviewer).finding.films.thin.red_cells == 120


def test_the_caution_follows_fields_as_they_move(site, reviewer):
    first, retake = analysed(site, reviewer, AREA), analysed(site, reviewer, RETAKE, "S2")
    assert cautions(retake) == []
    refiling.move_field(retake, reviewer, patient="P1", slide="S1", reason="Wrong slide")
    assert cautions(retake) == ["near_duplicate:1"]
    assert Slide.objects.get(code="S1").fields_flagged == 1
    refiling.move_field(first, reviewer, patient="P1", slide="S2", reason="Wrong slide")
    assert cautions(retake) == cautions(first) == []
    assert Slide.objects.get(code="S1").fields_flagged == 0


@pytest.mark.parametrize(
    ("count", "scores", "expected"),
    [
        (12, {"p_infected": 0.3}, ["low_confidence"]),
        (4, {"p_infected": 0.3}, []),
        (1, {"classifier_score": 0.9}, ["models_disagree"]),
        (1, {"detector_score": 0.9}, ["models_disagree"]),
        (1, {"detector_score": 0.9, "classifier_score": 0.3}, []),
    ],
)
def test_doubtful_calls_force_a_review_of_the_field(site, reviewer, count, scores, expected):
    field, cells = lab.upload(site, reviewer), draw_field(3, red_cells=40, cell_size=24).cells
    cells = (*(replace(cell, **scores) for cell in cells[:count]), *cells[count:])
    found = vision.Analysis(field.width, field.height, lab.bundle().name, cells, ())
    jobs.store_analysis(field, crops.open_picture(field), found, lab.bundle())
    assert cautions(field) == expected
    (read,) = lab.state(readings.open_slide(field.slide, reviewer)).fields.values()
    assert read.needs_review == bool(expected)
