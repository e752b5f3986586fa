import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from diagnosis.training import loop
from diagnosis.training.schedule import Schedule

SCHEDULE = Schedule(steps=60, batch=16, learning_rate=0.05)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 1))


def points(rng, count):
    return torch.from_numpy(rng.standard_normal((count, 2), np.float32))


def error(model, batch):
    return ((model(batch)[:, 0] - batch.sum(1)) ** 2).mean()


def trained(checkpoint, seed=0, objective=error):
    model = network()
    loop.fit(model, points, objective, SCHEDULE, seed=seed, checkpoint=checkpoint)
    return model


def weights(model):
    return torch.cat([value.flatten().float() for value in model.state_dict().values()])


def test_it_learns_and_the_seed_decides_how(tmp_path):
    first, other = trained(tmp_path / "a"), trained(tmp_path / "b", seed=1)
    assert error(first, points(np.random.default_rng(9), 200)) < 0.1
    assert not torch.equal(weights(first), weights(other))


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 10)
    calls = []

    def cut_off_once(model, batch):
        calls.append(None)
        if len(calls) == 35:
            raise KeyboardInterrupt
        return error(model, batch)

    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", objective=cut_off_once)
    resumed = trained(tmp_path / "cut", objective=cut_off_once)
    assert len(calls) == 35 + 30
    assert torch.equal(weights(resumed), weights(trained(tmp_path / "whole")))


def test_the_optimiser_really_follows_the_schedule(tmp_path):
    rates = []
    hook = register_optimizer_step_pre_hook(
        lambda optimiser, *_: rates.append({group["lr"] for group in optimiser.param_groups})
    )
    trained(tmp_path / "a")
    hook.remove()
    assert rates == [{SCHEDULE.rate_at(step)} for step in range(60)]
    assert max(map(max, rates)) == pytest.approx(0.05, rel=0.03)
    assert max(rates[0]) < 0.01 > max(rates[-1])


def test_a_loss_that_is_not_a_number_stops_the_run_and_is_not_saved(tmp_path):
    with pytest.raises(RuntimeError, match="non-finite"):
        trained(tmp_path / "a", objective=lambda model, batch: error(model, batch) * torch.nan)
    assert not (tmp_path / "a").exists()
