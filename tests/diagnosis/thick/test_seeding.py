"""What is laid into thick films for training is labelled where it lies."""

from functools import cache

import numpy as np
import pytest

from diagnosis.training.thick.sampling import FALSE_ALARM_SHARE, ThickCrops, ThickTiles
from diagnosis.training.thick.scenes import drawn_scenes
from diagnosis.training.thick.seeding import ThickSupplies, crowd_scene, seed_thick_scene
from diagnosis.vision.boxes import centres, contain
from diagnosis.vision.bundle import Design
from diagnosis.vision.detection import Detections


@cache
def seeded(make):
    rng = np.random.default_rng(3)
    (scene,) = drawn_scenes(rng)
    return scene, make(rng, scene, ThickSupplies.of([scene], []))


@pytest.mark.parametrize("make", [crowd_scene, seed_thick_scene])
def test_each_new_box_holds_new_stain_and_no_parasite_is_labelled_a_speck(make):
    before, after = seeded(make)
    darker = before.pixels[..., 1].astype(int) - after.pixels[..., 1]
    new = after.boxes[after.altered & (after.labels != "artefact")]
    assert len(new) > 5
    for x0, y0, x1, y1 in new.round().astype(int).clip(0):
        assert darker[y0:y1, x0:x1].max() > 10
    specks = after.boxes[~after.altered & (after.labels == "artefact")]
    assert not contain(new, centres(specks)).any()
    assert (after.labels[~after.altered] == "infected").sum() == len(before.where("infected"))


def test_batches_are_drawn_from_real_and_seeded_fields():
    scenes, rng = [*seeded(crowd_scene), seeded(seed_thick_scene)[1]], np.random.default_rng(0)
    crops = ThickCrops(scenes)
    assert {pool.kind for pool in crops.pools} == {"real", "seeded", "crowded"}
    assert crops(rng, 24)[0].shape == (24, 64, 64, 3)
    assert any(len(tile.boxes) for tile in ThickTiles(scenes, "infected", Design("", ""))(rng, 8))


def test_the_detectors_false_alarms_are_drawn_as_specks_and_its_parasites_are_not():
    scene, _ = seeded(crowd_scene)
    crops, dirt = ThickCrops([scene]), np.array([[-90.0, -90, -10, -10]])
    boxes = np.vstack([scene.boxes[scene.where("infected", "white_cell")], dirt])
    crops.add_false_alarms([(scene, Detections(boxes, np.full(len(boxes), 0.5)))])
    (specks,) = (pool for pool in crops.pools if pool.label == "artefact")
    assert len(specks.places) == len(crops.debris.places) + 1
    assert specks.places[-1].tolist() == [-50, -50, 104]
    assert (specks.weights[-1], specks.weights.sum()) == pytest.approx((FALSE_ALARM_SHARE, 1))
