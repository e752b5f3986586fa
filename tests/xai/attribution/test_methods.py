"""The methods' axioms, on the starter's classifier and on the study's kinds of network."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import timm
import torch

from diagnosis.vision.images import decode, encode
from diagnosis.vision.synthetic import CHROMATIN, CYTOPLASM, draw_field
from tests.diagnosis.smears import starter
from xai.attribution import heat, maps
from xai.attribution.attribute import attribute
from xai.attribution.classifier_adapter import as_images
from xai.attribution.heat import Heatmaps, healthy_crops
from xai.attribution.methods import (
    GRAD_CAM,
    INTEGRATED_GRADIENTS,
    METHODS,
    SCORE_CAM,
    SHAP,
    TARGET,
    Cost,
)
from xai.attribution.subject import LogOdds, Subject, cam_layer

RING_RADIUS = 6
CHEAP = Cost(steps=2, samples=2, channels=2)


@pytest.fixture(scope="module")
def heatmaps():
    return Heatmaps(starter())


@pytest.fixture(scope="module")
def seen():
    return starter().observe(decode(encode(draw_field(1, red_cells=30, infected=4).pixels)))


def planted(seen, x, y):
    """A healthy cell's crop, with a ring centred on x, y."""
    ring, dot = np.zeros((2, 64, 64), np.float32)
    cv2.circle(ring, (x, y), RING_RADIUS - 1, 1, 2)
    cv2.circle(dot, (x + 3, y), 3, 1, cv2.FILLED)
    density = cv2.GaussianBlur(ring[..., None] * CYTOPLASM + dot[..., None] * CHROMATIN, (3, 3), 0)
    return (healthy_crops(seen)[-1] * np.exp(-density)).astype(np.uint8)


def maps_of(method, heatmaps, seen, crop):
    return heatmaps.draw(method, crop, healthy_crops(seen)[:-1])


def subject_of(heatmaps, seen, crop):
    return heatmaps.trainable.subject(crop, heatmaps.served.view_count(crop), healthy_crops(seen))


@pytest.mark.starter
def test_the_explained_model_scores_every_cell_as_the_pipeline_did(heatmaps, seen):
    healthy, infected = healthy_crops(seen)[-1], planted(seen, 30, 30)
    # Ever fainter rings, so that some are in doubt.
    faint = [cv2.addWeighted(infected, k, healthy, 1 - k, 0) for k in np.linspace(0, 0.5, 40)]
    crops = np.concatenate([seen.crops, faint])
    served = starter().look(crops)[:, TARGET]
    subjects = [subject_of(heatmaps, seen, crop) for crop in crops]
    scores = [
        float(s.model(as_images(c[None])).softmax(1)[0, TARGET])
        for s, c in zip(subjects, crops, strict=True)
    ]
    assert scores == pytest.approx(served, abs=0.01)
    assert {len(subject.model.turns) for subject in subjects} == {1, 4}


@pytest.mark.starter
@pytest.mark.parametrize("place", [(21, 24), (40, 39)])
@pytest.mark.parametrize("method", METHODS)
def test_the_peak_lies_on_a_planted_ring(heatmaps, seen, method, place):
    levels = maps_of(method, heatmaps, seen, planted(seen, *place)).levels
    y, x = np.unravel_index(levels.argmax(), levels.shape)
    assert np.hypot(x - place[0], y - place[1]) <= RING_RADIUS + 1
    assert (levels > 127).mean() < 0.1


@pytest.mark.starter
def test_integrated_gradients_add_up_to_the_change_in_score(heatmaps, seen):
    crop = planted(seen, 26, 30)
    subject, image = subject_of(heatmaps, seen, crop), as_images(crop[None])
    shares = attribute(INTEGRATED_GRADIENTS, subject, image, TARGET, Cost(steps=256))
    score = LogOdds(subject.model, TARGET)
    change = float(score(image) - score(subject.start[None]))
    assert change > 3
    assert shares.sum() == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize("views", [1, 4])
def test_score_cam_is_the_same_from_the_served_graph_and_from_torch(heatmaps, seen, views):
    crops = planted(seen, 21, 24)[None]
    served = heatmaps.served.score_cam(crops, views, heat.COST)
    trainable = heatmaps.trainable.attribute(SCORE_CAM, crops, views, crops, heat.COST)
    assert np.corrcoef(served.ravel(), trainable.ravel())[0, 1] > 0.99


@pytest.mark.starter
@pytest.mark.parametrize("method", METHODS)
def test_maps_change_when_the_weights_are_randomised(heatmaps, seen, method):
    scrambled, generator = Heatmaps(starter()), torch.Generator().manual_seed(0)
    for weights in scrambled.trainable.classifier.parameters():
        # Shuffled, so that the network keeps its scale and its maps are not simply blank.
        order = torch.randperm(weights.numel(), generator=generator)
        weights.copy_(weights.flatten()[order].view_as(weights))
    crop = planted(seen, 21, 24)
    # The served graph keeps its weights, so Score-CAM is drawn through torch here.
    scrambled.served.score_cam = lambda crops, views, cost: scrambled.trainable.attribute(
        SCORE_CAM, crops, views, crops, cost
    )
    trained, random = (maps_of(method, each, seen, crop) for each in (heatmaps, scrambled))
    assert maps.stability(trained.levels, random.levels) < min(0.5, trained.stability - 0.2)


@pytest.mark.parametrize(
    ("name", "options"),
    [("resnet10t", {}), ("vit_tiny_patch16_224", {"img_size": 64, "depth": 2})],
)
def test_each_method_maps_each_image_of_a_cnn_and_a_transformer(name, options):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=2, **options).eval()
    images = torch.randn(3, 3, 64, 64)
    subject = Subject(model, cam_layer(model, 64, 4), torch.zeros(3, 64, 64), images[2:])
    for method in METHODS:
        both = [attribute(method, subject, images[:2], target, CHEAP) for target in (0, 1)]
        assert both[0].shape == (2, 64, 64)
        assert all(np.ptp(each) > 0 for each in both[0] + 2 * both[1])
        alone = attribute(method, subject, images[1:2], 1, CHEAP)
        np.testing.assert_allclose(alone[0], both[1][1], atol=1e-3 * np.abs(both[1]).max())


def test_shap_leaves_the_global_generator_alone(heatmaps, seen):
    subject = subject_of(heatmaps, seen, seen.crops[0])
    np.random.seed(7)
    attribute(SHAP, subject, as_images(seen.crops[:1]), TARGET, CHEAP)
    assert np.random.random() == np.random.RandomState(7).random()


def test_misuse_is_named(heatmaps, seen):
    subject, images = subject_of(heatmaps, seen, seen.crops[0]), as_images(seen.crops[:1])
    with pytest.raises(ValueError, match="not one of grad_cam"):
        attribute("lime", subject, images, TARGET)
    with pytest.raises(ValueError, match="not a batch"):
        attribute(GRAD_CAM, subject, images[0], TARGET)
    with pytest.raises(ValueError, match="training mode"):
        attribute(GRAD_CAM, replace(subject, model=torch.nn.Identity()), images, TARGET)
