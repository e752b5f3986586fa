"""Fits one fold's network: end to end on the one training loop, or its last layer alone."""

import json
import math
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_model, save_model
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from diagnosis.training.loop import fit
from diagnosis.training.schedule import Schedule
from diagnosis.vision.arrays import Array, Pixels
from xai.study.cells import Cells
from xai.study.networks import Network, as_images
from xai.study.recipe import StudyError, Training
from xai.study.work import whole

VALIDATION_SHARE = 0.15
# scikit-learn's C. A frozen backbone gives hundreds of features, for a few thousand cells.
INVERSE_PENALTY = 0.01


class NoMoreGain(Exception):
    pass


def augment(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """The paper's rotation, flip, shift and crop, as one warp."""
    side = len(pixels)
    centre = (side - 1) / 2
    warp = cv2.getRotationMatrix2D((centre, centre), rng.uniform(0, 360), rng.uniform(0.92, 1.08))
    warp[:, 2] = warp[:, 2] + rng.uniform(-0.04, 0.04, 2) * side
    ground = np.median(pixels[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0).tolist()
    flipped = pixels[:, ::-1] if rng.random() < 0.5 else pixels
    return cv2.warpAffine(flipped, warp, (side, side), flags=cv2.INTER_CUBIC, borderValue=ground)


def fine_tune(
    network: Network,
    training: Training,
    cells: Cells,
    inputs: Pixels,
    chosen: Array,
    seed: int,
    checkpoint: Path,
) -> None:
    """Train on the `chosen` cells. Early stopping looks only at patients taken from them."""
    validation = chosen[:0]
    if training.patience:
        if len(set(cells.patients[chosen])) < 2:
            raise StudyError("Too few patients: early stopping needs one of its own in each fold.")
        splitter = GroupShuffleSplit(1, test_size=VALIDATION_SHARE, random_state=seed)
        kept, aside = next(splitter.split(chosen, groups=cells.patients[chosen]))
        chosen, validation = chosen[kept], chosen[aside]
    epoch = math.ceil(len(chosen) / training.batch)
    steps = training.steps or epoch * (training.epochs or 1)
    best = checkpoint.with_suffix(".best")

    def draw_batch(rng: np.random.Generator, count: int) -> tuple[Pixels, Array]:
        drawn = rng.choice(chosen, count)
        return np.stack([augment(rng, inputs[index]) for index in drawn]), cells.infected[drawn]

    def keep_best(done: int) -> None:
        if not training.patience or done % epoch:
            return
        called = network.margins(network.eval().features(inputs, validation)) > 0
        network.train()
        accuracy = float(np.mean(called == cells.infected[validation]))
        best_accuracy, best_at = _standing(best)
        if accuracy > best_accuracy:
            with whole(best) as partial:
                save_model(network, str(partial), {"standing": json.dumps([accuracy, done])})
        elif done - best_at >= training.patience * epoch:
            raise NoMoreGain

    schedule = Schedule(
        steps, training.batch, training.learning_rate, mixed_precision=network.mixed_precision
    )
    try:
        fit(
            network,
            draw_batch,
            _cross_entropy,
            schedule,
            seed=seed,
            checkpoint=checkpoint,
            on_step=keep_best,
        )
    except NoMoreGain:
        pass
    except RuntimeError as error:
        raise StudyError(
            f"Training failed. Try a lower rate or a smaller batch. {error}"
        ) from error
    if training.patience:
        load_model(network, best)
    network.eval()


def fit_last_layer(network: Network, features: Array, infected: Array) -> None:
    scaler = StandardScaler().fit(features)
    fitted = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
    fitted.fit(scaler.transform(features), infected)
    weight = fitted.coef_[0] / scaler.scale_
    bias = fitted.intercept_[0] - weight @ scaler.mean_
    halves = np.array([-0.5, 0.5])
    network.head.load_state_dict(
        {"weight": torch.tensor(np.outer(halves, weight)), "bias": torch.tensor(halves * bias)}
    )


def _standing(best: Path) -> tuple[float, int]:
    """The best validation accuracy so far, and the step that reached it."""
    if not best.exists():
        return -1, 0
    with safe_open(best, "pt") as file:
        accuracy, step = json.loads(file.metadata()["standing"])
    return accuracy, step


def _cross_entropy(network: nn.Module, batch: tuple[Pixels, Array]) -> Tensor:
    pixels, infected = batch
    logits = network(as_images(pixels, network)).float()
    return nn.functional.cross_entropy(logits, torch.from_numpy(infected).long().to(logits.device))
