"""Each strategy's mechanism acts on each of the three real models."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from continual.method import ewc, update
from continual.method.penalty import PenaltyContext, freeze_batchnorm
from continual.method.scenes import as_scenes
from continual.method.strategies import DISTILLATION, STRATEGIES, Plan
from continual.method.tasks import TASKS
from continual.models import STRATEGY_NAMES
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.models.networks import trainable_models
from diagnosis.vision.bundle import MODEL_NAMES, STARTER, Bundle
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import write_coco

SHORT = Plan("fine_tuning", steps=4, tiles=1, crops=8)


@pytest.fixture(scope="module")
def parent():
    return trainable_models(Bundle.open(STARTER))


@pytest.fixture(scope="module")
def learn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    new, old = read_fields(write_coco(folder, [1, 2]))
    # The new site calls every red cell infected, which the parent does not.
    cells = [replace(c, label="infected") if i % 4 else c for i, c in enumerate(new.cells)]
    new = replace(new, cells=tuple(cells))

    def run(replayed=(), work=None, on_step=lambda *_: None, prepare=None, **plan):
        work = work or tmp_path_factory.mktemp("work")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ewc, "FISHER_EXAMPLES", 4)
            # A penalty is zero at the first step, so the cell detector needs all the steps here.
            patch.setitem(TASKS, "cells", replace(TASKS["cells"], step_share=1))
            fields = [old] * len(replayed)
            bundle, short = Bundle.open(STARTER), replace(SHORT, **plan)
            return update.update(bundle, [new], [fields], short, work, on_step, prepare)

    return run


@pytest.fixture(scope="module")
def tuned(learn):
    return learn()


def distance(one, other):
    pairs = zip(one.parameters(), other.parameters(), strict=True)
    return sum(float((a.detach() - b.detach()).square().sum()) for a, b in pairs)


def test_there_are_seven_with_the_published_weights():
    assert set(STRATEGIES) == set(STRATEGY_NAMES)
    assert len(STRATEGIES) == 7
    assert list(Plan("ewc").penalties().values()) == [10]
    assert Plan("lwf", retention=5).penalties() == {DISTILLATION: 1}
    assert (Plan().penalties(), Plan(retention=2).penalties()) == ({}, {DISTILLATION: 2})


def test_the_baseline_changes_nothing_and_fine_tuning_every_model(learn, parent, tuned):
    untouched = learn(strategy="baseline")
    for name in MODEL_NAMES:
        assert distance(untouched[name], parent[name]) == 0 < distance(tuned[name], parent[name])
        statistics = zip(tuned[name].buffers(), parent[name].buffers(), strict=True)
        assert all(torch.equal(*pair) for pair in statistics)


@pytest.mark.parametrize(
    ("strategy", "replayed"),
    [("joint", 1), ("naive_replay", 1), ("confidence_replay", 1), ("ewc", 0)],
)
def test_replayed_fields_reach_all_three_models_unless_ewc_only_consults_them(
    learn, monkeypatch, strategy, replayed
):
    def blacken_recalled(fields):
        dark = fields[0].image.stem == "2"
        scenes = as_scenes(fields)
        return [replace(scene, pixels=scene.pixels * (not dark)) for scene in scenes]

    def note(model, sampler, *args, **kwargs):
        batch = sampler(np.random.default_rng(0), 60)
        examples = batch[0] if isinstance(batch, tuple) else [tile.pixels for tile in batch]
        black.append(np.mean([np.quantile(pixels, 0.05) < 30 for pixels in examples]))

    black = []
    monkeypatch.setattr(update, "fit", note)
    learn(replayed=[1], strategy=strategy, weight=0, prepare=blacken_recalled)
    assert black == pytest.approx([0.6 * replayed] * 3, abs=0.2)


def test_ewc_holds_the_weights_that_matter(learn, parent, monkeypatch):
    """Adam's momentum overshoots for the first few steps, so this takes more."""
    estimates, estimate = [], ewc.fisher

    def note(context, examples):
        estimates.append(estimate(context, examples))
        return estimates[-1]

    def drift(model, name, importance):
        moves = zip(model[name].named_parameters(), parent[name].parameters(), strict=True)
        return sum((importance[key] * (now - before) ** 2).sum() for (key, now), before in moves)

    monkeypatch.setattr(ewc, "fisher", note)
    free, held = (learn(replayed=[1], strategy="ewc", weight=w, steps=12) for w in (0, None))
    for name, importance in zip(MODEL_NAMES, estimates, strict=True):
        assert 0 < drift(held, name, importance) < 0.5 * drift(free, name, importance)


def test_the_fisher_estimate_squares_each_examples_gradient():
    """The two gradients are +2 and -2, so a batch's mean would give nothing."""
    model, inputs = nn.Linear(2, 1, bias=False), iter([[2.0, 0.0], [-2.0, 0.0]])
    context = PenaltyContext(
        model, lambda m, x: m(x).sum(), lambda rng, n: torch.tensor(next(inputs)), 0, None
    )
    assert ewc.fisher(context, 2)["weight"].tolist() == [[4, 0]]


@torch.no_grad()
def outputs(model, name):
    model = freeze_batchnorm(copy.deepcopy(model))
    pixels = torch.from_numpy(np.ascontiguousarray(draw_field(7, red_cells=20).pixels[:256, :256]))
    if name == "classifier":
        crops = pixels.reshape(4, 64, 4, 64, 3).transpose(1, 2).flatten(0, 1)
        return model(crops), model.backbone((crops.permute(0, 3, 1, 2) - 160.0) / 58)
    found = model(pixels[None])
    return found["scores"], found["feats"][0]


def test_distillation_holds_the_predictions_and_the_feature_maps(learn, parent, tuned):
    taught = learn(strategy="lwf", weight=1e4)
    for name in MODEL_NAMES:
        kinds = zip(*(outputs(each[name], name) for each in (parent, taught, tuned)), strict=True)
        for before, held, free in kinds:
            assert 0 < (held - before).square().mean() < (free - before).square().mean()


def test_an_interrupted_update_ends_with_the_weights_of_an_unbroken_one(learn, tuned, tmp_path):
    def interrupt(done, total):
        if done == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(work=tmp_path, on_step=interrupt)
    steps = []
    resumed = learn(work=tmp_path, on_step=lambda done, total: steps.append((done, total)))
    assert steps == [(done, 12) for done in range(4, 13)]
    assert [distance(resumed[name], tuned[name]) for name in MODEL_NAMES] == [0, 0, 0]
