"""From a real analysis to its maps, as the API and the bench get them."""

from base64 import b64decode

import numpy as np
import pytest
from django.core.files.storage import default_storage

from diagnosis.analysis import jobs as analysing
from diagnosis.intake import photos
from diagnosis.models import Analysis, Deployment, Field
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab
from tests.diagnosis.api.calls import get, send
from xai import drawing, explainer, png
from xai.models import Explanation

pytestmark = pytest.mark.starter

DRAWN = draw_field(3, red_cells=70, infected=2, cell_size=70)


@pytest.fixture
def field(site, reviewer, settings):
    settings.SMEARLAB_EXPLAIN_AHEAD = 0
    # The database hands out the same ids in each test.
    drawing._heatmaps.cache_clear()
    drawing._observe.cache_clear()
    data = encode(DRAWN.pixels)
    pk = photos.receive(site, reviewer, patient="P1", slide="S1", data=data).field.pk
    analysing.analyse_field(pk)
    return Field.objects.get(pk=pk)


def ranked(field):
    return np.argsort([-cell.p_infected for cell in field.analysis.unpack().cells]).tolist()


def explain(api, field, cell, **body):
    path = f"fields/{field.pk}/explanations"
    asked = send(api, path, cell=cell, **body)
    assert {each["status"] for each in asked["explanations"]} <= {"queued", "done"}
    while explainer.draw_next():
        pass
    return get(api, path, cell=cell)


def grad_cam(api, field, cell):
    return explain(api, field, cell, methods=["grad_cam"])["explanations"][0]


def doubts(explanation):
    return [doubt["code"] for doubt in explanation["map"]["doubts"]]


def test_four_maps_explain_the_stored_call_after_the_site_has_moved_on(field, site, reviewer_api):
    Deployment.objects.create(site=site, bundle=lab.bundle(), is_pinned=True, cause="pinned")
    index = ranked(field)[0]
    cell = field.analysis.unpack().cells[index]
    found = explain(reviewer_api, field, index)
    assert found["bundle"] == field.analysis.bundle.name
    assert len(found["explanations"]) == 4
    for each in found["explanations"]:
        drawn = each["map"]
        assert drawn["classifier_score"] == pytest.approx(cell.classifier_score, abs=2e-4)
        levels = png.decode(b64decode(drawn["png"]))
        row, column = np.unravel_index(levels.argmax(), levels.shape)
        x0, y0, x1, y1 = drawn["square"]
        x, y = int(x0 + (column + 0.5) / 64 * (x1 - x0)), int(y0 + (row + 0.5) / 64 * (y1 - y0))
        left, top, right, bottom = cell.box
        green = DRAWN.pixels[..., 1]
        assert green[y - 4 : y + 5, x - 4 : x + 5].min() < 0.8 * np.median(
            green[top:bottom, left:right]
        )
    assert found["explanations"][0]["map"]["reliable"]
    assert [(each["methods"][1], each["k"]) for each in found["comparisons"]] == [
        (method, k) for method in ("score_cam", "shap") for k in (0.5, 1, 2)
    ]
    assert all(png.decode(b64decode(each["agreement"])).any() for each in found["comparisons"])


def test_each_reason_to_distrust_a_map_is_given(field, reviewer_api):
    suspect, *_, healthy = ranked(field)
    clean = grad_cam(reviewer_api, field, healthy)
    # The prefilter spared it the classifier, and it gets a map all the same.
    assert field.analysis.unpack().cells[healthy].classifier_score == 0
    assert "no_parasite" in doubts(clean)

    assert doubts(grad_cam(reviewer_api, field, suspect)) == []
    Analysis.objects.update(flags=["noisy"])
    Explanation.objects.update(stability=0.2)
    spoiled = grad_cam(reviewer_api, field, suspect)
    assert (doubts(spoiled), spoiled["map"]["reliable"]) == (["flagged", "unstable"], False)
    assert "Noisy" in spoiled["map"]["doubts"][0]["text"]


def test_a_call_that_cannot_be_repeated_gets_no_map_and_says_why(field, reviewer_api):
    first, second, third, *_ = ranked(field)
    field.analysis.cells[first][7] = 0.3
    field.analysis.cells[second][:4] = [0, 0, 9, 9]
    field.analysis.save()
    for cell in (first, second):
        assert "no longer score this cell" in grad_cam(reviewer_api, field, cell)["error"]

    drawing._observe.cache_clear()
    default_storage.delete(field.image.name)
    assert "photo could not be read" in grad_cam(reviewer_api, field, third)["error"]

    Analysis.objects.update(bundle=lab.bundle())
    failed = grad_cam(reviewer_api, field, third)
    assert (failed["status"], failed["map"]) == ("failed", None)
    assert "could not be loaded" in failed["error"]
