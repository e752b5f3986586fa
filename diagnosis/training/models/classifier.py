"""The classifiers. They are apart from the detectors so that they load without ultralytics."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from diagnosis.vision.analysis import CLASSES, STAGES
from diagnosis.vision.bundle import Design

WIDTH = 192


class Classifier(nn.Module):
    """A timm CNN cut off at a sixteenth of the crop: its later stages would see a 2×2 map."""

    def __init__(self, design: Design, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone, self.neck = _trunk(design.backbone, pretrained)
        self.head = nn.Linear(2 * WIDTH, len(CLASSES) + len(STAGES) * design.names_stages)

    def forward(self, pixels: Tensor) -> Tensor:
        """The logits of CLASSES, then those of STAGES."""
        logits: Tensor = self.head(_pooled(self.backbone, self.neck, pixels))
        return logits


class FilmClassifier(nn.Module):
    """The same network on two views of a photo. `FilmEvidence` reads its outputs."""

    def __init__(self, backbone: str, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone, self.neck = _trunk(backbone, pretrained)
        self.head = nn.Sequential(nn.Linear(4 * WIDTH, 64), nn.ReLU(), nn.Linear(64, 5))

    def forward(self, views: Tensor) -> Tensor:
        pooled = _pooled(self.backbone, self.neck, views.flatten(0, 1))
        # The scale starts at a usual field's, with a wide spread.
        outputs: Tensor = self.head(pooled.reshape(len(views), -1) / 4)
        return outputs + outputs.new_tensor([0, 0, 0, 2.7, -0.3])


def _trunk(backbone: str, pretrained: bool) -> tuple[nn.Sequential, nn.Sequential]:
    whole: Any = timm.create_model(backbone, pretrained=pretrained)
    stages = [stage["reduction"] for stage in whole.feature_info]
    last = whole.feature_info[max(i for i, step in enumerate(stages) if step <= 16)]
    neck = nn.Conv2d(last["num_chs"], WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU()
    return _up_to(whole, last["module"]), nn.Sequential(*neck)


def _pooled(backbone: nn.Module, neck: nn.Module, pixels: Tensor) -> Tensor:
    maps = neck(backbone((pixels.permute(0, 3, 1, 2).float() - 160) / 58))
    # The maximum finds one small ring; the mean sees the whole cell.
    return torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1)


def _up_to(network: nn.Module, last: str) -> nn.Sequential:
    """The network's layers in order, ending with the one named, such as `blocks.4`."""
    name, _, rest = last.partition(".")
    layers = []
    for child_name, child in network.named_children():
        layers.append(_up_to(child, rest) if child_name == name and rest else child)
        if child_name == name:
            break
    return nn.Sequential(*layers)
