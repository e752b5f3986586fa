import numpy as np
import pytest
import torch

from diagnosis.training import loop
from tests.xai.study.drawn import write_cells
from xai.study import training
from xai.study.candidates import Candidate
from xai.study.cells import read_cells
from xai.study.folds import assign_folds
from xai.study.networks import Network
from xai.study.recipe import Model, StudyError, Training
from xai.study.work import Work

# Five training patients have 30 cells, so an epoch is two steps.
STOPS_EARLY = Model(
    backbone="test_resnet",
    pretrained=False,
    side=32,
    training=Training(batch=15, learning_rate=0.01, epochs=50, patience=2),
)


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    return read_cells(write_cells(tmp_path_factory.mktemp("cells"), "ABCDEFGHIJKL"), 224)


def candidate(cells, folder, model=STOPS_EARLY):
    return Candidate(model, cells, assign_folds(cells, 2, 0), 0, Work(folder))


def script_validation(monkeypatch, cells, accuracies):
    """Validation gives these accuracies, or raises. Returns the last layer and cells of each."""
    seen, accuracies = [], iter(accuracies)

    def features(network, pixels, chosen):
        seen.append((network.head.weight.detach().clone(), chosen))
        if (accuracy := next(accuracies)) is KeyboardInterrupt:
            raise accuracy
        right = np.arange(len(chosen)) < accuracy * len(chosen)
        return np.where(right == cells.infected[chosen], 1.0, -1.0)

    monkeypatch.setattr(Network, "features", features)
    monkeypatch.setattr(Network, "margins", lambda network, features: features)
    return seen


def test_early_stopping_keeps_the_best_epoch(cells, tmp_path, monkeypatch):
    seen = script_validation(monkeypatch, cells, [0.5, 0.3, 0.8, 0.8, 0.6, 1])
    network = candidate(cells, tmp_path).network(0)
    assert len(seen) == 5
    assert torch.equal(network.head.weight, seen[2][0])
    assert not torch.equal(network.head.weight, seen[4][0])


def test_a_run_cut_off_while_validating_ends_as_an_unbroken_one(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 2)
    script_validation(monkeypatch, cells, [0.5, 1, 0, 0])
    unbroken = candidate(cells, tmp_path / "a").network(0).head.weight
    script_validation(monkeypatch, cells, [0.5, KeyboardInterrupt, 1, 0, 0])
    with pytest.raises(KeyboardInterrupt):
        candidate(cells, tmp_path / "b").network(0)
    assert torch.equal(candidate(cells, tmp_path / "b").network(0).head.weight, unbroken)


def test_training_validation_and_the_fold_share_no_patient(cells, tmp_path, monkeypatch):
    seen, drawn = script_validation(monkeypatch, cells, [0.2, 0.4, 0.6, 0, 0]), set()
    monkeypatch.setattr(training, "augment", lambda rng, cell: drawn.add(cell.tobytes()) or cell)
    model = candidate(cells, tmp_path)
    model.network(0)
    trained = set(cells.patients[[cell.tobytes() in drawn for cell in model.inputs(cells)]])
    validated, held = set(cells.patients[seen[0][1]]), set(cells.patients[model.fold_of == 0])
    assert (len(trained), len(validated), len(held)) == (5, 1, 6)
    assert len(trained | validated | held) == 12


def test_a_frozen_network_calls_as_its_stored_features_do(cells, tmp_path):
    frozen = Model(backbone="test_vit", pretrained=False, side=32, subset=40)
    model = candidate(cells, tmp_path, frozen)
    margins = model.held_out_margins()
    assert np.isfinite(margins).sum() == 40
    for fold in (0, 1):
        held = model.used[model.fold_of[model.used] == fold]
        images = torch.from_numpy(model.inputs(cells)[held]).permute(0, 3, 1, 2).float()
        logits = candidate(cells, tmp_path, frozen).network(fold)(images).detach()
        assert logits.diff()[:, 0].numpy() == pytest.approx(margins[held], abs=1e-3)


def test_an_unknown_backbone_is_named(cells, tmp_path):
    with pytest.raises(StudyError, match="resnet19 cannot be had at 224 px: Unknown model"):
        candidate(cells, tmp_path, Model(backbone="resnet19", pretrained=False)).network(0)


def test_training_that_diverges_says_so(cells, tmp_path):
    wild = STOPS_EARLY.model_copy(
        update={"training": Training(batch=4, learning_rate=1e30, steps=9)}
    )
    with pytest.raises(StudyError, match="Try a lower rate"):
        candidate(cells, tmp_path, wild).network(0)
