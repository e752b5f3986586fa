import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, UnidentifiedImageError

from diagnosis.training.loop import fit
from diagnosis.training.metrics.speed import eager_graphs
from diagnosis.training.models.networks import (
    Detector,
    classifier_loss,
    detector_loss,
    trainable_models,
)
from diagnosis.training.sampling.crop_pools import label_likelihood
from diagnosis.training.sampling.tiles import ALL_CELLS, INFECTED_CELLS, TILE, TileSampler
from diagnosis.training.schedule import Schedule
from diagnosis.training.synthesis.compose import drawn_scene
from diagnosis.vision.boxes import centres, overlaps
from diagnosis.vision.detection import detect
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import starter

SCENE = drawn_scene(np.random.default_rng(0))


@pytest.mark.starter
def test_served_graphs_match_the_trainable_weights_on_a_non_square_image():
    served, eager = starter().graphs, eager_graphs(starter().bundle)
    pixels = np.ascontiguousarray(draw_field(1, infected=30, cell_size=28).pixels[None, :160, :288])
    for name in ("cells", "infected"):
        ours, theirs = getattr(served, name)(pixels)[0], getattr(eager, name)(pixels)[0]
        sure = theirs[4] > 0.3
        assert sure.any()
        # These are served in INT8. test_quantisation.py holds the graph in floats far closer.
        assert np.abs(ours[4] - theirs[4]).max() < 0.15
        assert np.abs(ours[4] - theirs[4])[sure].mean() < 0.03
        assert np.abs(ours[:4, sure] - theirs[:4, sure]).mean() < 0.25
    crops = np.stack([SCENE.pixels[:64, x : x + 64] for x in range(0, 320, 20)])
    ours, theirs = served.classifier(crops)[0], eager.classifier(crops)[0]
    # Both files round their weights to 16 bits, so the error grows with the logits.
    assert np.abs(ours - theirs).max() < 0.005 * np.abs(theirs).max()


def test_a_tile_keeps_its_boxes_on_its_cells_through_every_augmentation():
    tiles = TileSampler([SCENE], INFECTED_CELLS, 32)(np.random.default_rng(1), 12)
    agreed = [
        overlaps(
            tile.boxes,
            detect(starter().graphs.infected, np.ascontiguousarray(tile.pixels), 1, 0.05).boxes,
        ).max(1, initial=0)
        for tile in tiles
    ]
    assert (np.concatenate(agreed) > 0.6).mean() > 0.85


def test_a_cell_found_in_an_ignored_place_costs_nothing():
    model = trainable_models(starter().bundle)["cells"].train()
    tiles = TileSampler([SCENE], replace(ALL_CELLS, any_size=0), 24)(np.random.default_rng(2), 4)
    half = [replace(tile, boxes=tile.boxes[centres(tile.boxes)[:, 0] < TILE / 2]) for tile in tiles]
    right = np.broadcast_to(np.arange(TILE) > TILE / 2 - 12, (TILE, TILE))
    excused = [replace(tile, ignored=right) for tile in half]
    with torch.no_grad():
        whole, blamed, spared = (detector_loss(model, each) for each in (tiles, half, excused))
    assert blamed > whole + 0.3
    assert spared < whole + 0.1


@pytest.mark.parametrize("architecture", ["yolov5-slim", "yolov5n"])
def test_a_detector_learns_from_random_weights(tmp_path, architecture):
    torch.manual_seed(0)
    model = Detector(architecture)
    tiles = TileSampler([SCENE], replace(ALL_CELLS, any_size=0), 24)(np.random.default_rng(3), 2)
    before = detector_loss(model.train(), tiles).item()
    schedule = Schedule(steps=25, batch=2, learning_rate=0.005)
    fit(model, lambda rng, count: tiles, detector_loss, schedule, seed=0, checkpoint=tmp_path / "c")
    assert detector_loss(model.train(), tiles).item() < before / 2


@pytest.mark.parametrize(
    ("label", "believed", "cheap"),
    [("unboxed", 0, True), ("unboxed", 2, True), ("unboxed", 1, False), ("white_cell", 0, False)],
)
def test_an_unboxed_object_may_be_anything_but_infected(label, believed, cheap):
    model = torch.nn.Linear(1, 4)
    model.bias.data = torch.eye(4)[believed] * 12
    batch = np.zeros((1, 1), np.float32), label_likelihood("real", label)[None]
    loss = classifier_loss(model, batch)
    assert loss < 0.01 if cheap else loss > 2


@pytest.mark.parametrize(("stage", "cheap"), [("schizont", True), ("ring", False), ("", True)])
def test_a_stage_is_learnt_where_it_is_labelled(stage, cheap):
    model = torch.nn.Linear(1, 8)
    model.bias.data = torch.tensor([0.0, 12, 0, 0, 0, 0, 12, 0])
    batch = np.zeros((1, 1), np.float32), label_likelihood("real", "infected", stage)[None]
    loss = classifier_loss(model, batch)
    assert loss < 0.01 if cheap else loss > 2


def test_importing_ultralytics_leaves_pillow_alone():
    assert Image.open.__module__ == "PIL.Image"
    with pytest.raises(UnidentifiedImageError):
        Image.open(io.BytesIO(b"junk"))
