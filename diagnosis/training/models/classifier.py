"""The cell classifier. It is apart from the detectors so that it loads without ultralytics."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from diagnosis.vision.analysis import CLASSES, STAGES
from diagnosis.vision.bundle import Design


class Classifier(nn.Module):
    """A timm CNN cut off at a sixteenth of the crop: its later stages would see a 2×2 map."""

    def __init__(self, design: Design, pretrained: bool = False) -> None:
        super().__init__()
        whole: Any = timm.create_model(design.backbone, pretrained=pretrained)
        stages = [stage["reduction"] for stage in whole.feature_info]
        last = whole.feature_info[max(i for i, step in enumerate(stages) if step <= 16)]
        self.backbone = _up_to(whole, last["module"])
        self.neck = nn.Sequential(
            nn.Conv2d(last["num_chs"], 192, 1, bias=False), nn.BatchNorm2d(192), nn.ReLU()
        )
        self.head = nn.Linear(2 * 192, len(CLASSES) + len(STAGES) * design.names_stages)

    def forward(self, pixels: Tensor) -> Tensor:
        """The logits of CLASSES, then those of STAGES."""
        maps = self.neck(self.backbone((pixels.permute(0, 3, 1, 2).float() - 160) / 58))
        # The maximum finds one small ring; the mean sees the whole cell.
        logits: Tensor = self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1))
        return logits


def _up_to(network: nn.Module, last: str) -> nn.Sequential:
    """The network's layers in order, ending with the one named, such as `blocks.4`."""
    name, _, rest = last.partition(".")
    layers = []
    for child_name, child in network.named_children():
        layers.append(_up_to(child, rest) if child_name == name and rest else child)
        if child_name == name:
            break
    return nn.Sequential(*layers)
