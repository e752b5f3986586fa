"""The trainable models. Each takes RGB pixels, channels last, from 0 to 255."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model
from torch import Tensor, nn

from diagnosis.training.models.classifier import Classifier
from diagnosis.training.models.yolo import DetectionModel, get_cfg, v8DetectionLoss
from diagnosis.training.sampling.tiles import TILE, Tile
from diagnosis.vision.analysis import CLASSES
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.bundle import MODEL_NAMES, Bundle, Design

OWN_DETECTORS = Path(__file__).parent / "detectors"


class Detector(nn.Module):
    """An ultralytics YOLO with one class, from random weights."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        name = f"{architecture}.yaml"
        own = OWN_DETECTORS / name
        yolo: Any = DetectionModel(str(own) if own.exists() else name, nc=1, verbose=False)
        yolo.args = get_cfg()
        self.yolo = yolo

    def forward(self, pixels: Tensor) -> Any:
        """In evaluation mode: centre x, centre y, width, height and score, for every anchor."""
        outputs = self.yolo(pixels.permute(0, 3, 1, 2).float() / 255)
        return outputs if self.training else outputs[0]


def untrained_models(design: Design) -> dict[str, nn.Module]:
    built = Detector(design.detector), Detector(design.detector), Classifier(design)
    return dict(zip(MODEL_NAMES, built, strict=True))


def trainable_models(bundle: Bundle) -> dict[str, nn.Module]:
    models = untrained_models(bundle.design)
    for name, model in models.items():
        load_model(model.eval(), bundle.folder / f"{name}.safetensors")
    return models


def eager_graph(model: nn.Module) -> Callable[[Pixels], Array]:
    """The model as a function on arrays, like a served graph."""

    @torch.inference_mode()
    def run(pixels: Pixels) -> Array:
        return np.concatenate([model(batch) for batch in torch.from_numpy(pixels).split(16)])

    return run


def detector_loss(model: nn.Module, tiles: list[Tile]) -> Tensor:
    device = next(model.parameters()).device
    outputs = model(torch.from_numpy(np.stack([tile.pixels for tile in tiles])).to(device))
    boxes = np.vstack([tile.boxes for tile in tiles]).astype(np.float32) / TILE
    owners = np.repeat(np.arange(len(tiles)), [len(tile.boxes) for tile in tiles])
    targets = {
        "batch_idx": torch.from_numpy(owners).float(),
        "cls": torch.zeros(len(boxes)),
        "bboxes": torch.from_numpy(
            np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        ),
    }
    criterion: Any = v8DetectionLoss(model.get_submodule("yolo"))
    # Class weights multiply the score loss, so one weight an anchor mutes the ignored places.
    heeded = ~np.stack([tile.ignored for tile in tiles])
    at_anchors = [
        heeded[:, step // 2 :: step, step // 2 :: step].reshape(len(tiles), -1)
        for step in criterion.stride.int().tolist()
    ]
    criterion.class_weights = torch.from_numpy(np.hstack(at_anchors)[..., None]).to(device)
    with torch.autocast(device.type, enabled=False):
        exact = outputs | {name: outputs[name].float() for name in ("boxes", "scores")}
        return criterion(exact, targets)[0].sum() / len(tiles)


def classifier_loss(model: nn.Module, batch: tuple[Pixels, Array]) -> Tensor:
    """Cross-entropy for labels that may be wrong or partial: minus log P(the label given)."""
    device = next(model.parameters()).device
    crops, likelihood = (torch.from_numpy(array).to(device) for array in batch)
    # The classes, then the stages if the model names them.
    answers = zip(split_answers(model(crops).float()), split_answers(likelihood), strict=False)
    losses = [-(logits.log_softmax(1) + given.log()).logsumexp(1) for logits, given in answers]
    return torch.stack(losses).sum(0).mean()


def split_answers(columns: Tensor) -> list[Tensor]:
    """The classifier's columns for each question that it answers."""
    return [part for part in columns.tensor_split([len(CLASSES)], 1) if part.shape[1]]
