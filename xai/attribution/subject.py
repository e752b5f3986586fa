"""Wraps a torch model with the layers and baselines that the methods need."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from diagnosis.vision.arrays import Array
from xai.attribution.upsampling import Upsample, stretch


@dataclass(frozen=True)
class Subject:
    # In evaluation mode. It takes (images, channels, height, width) and gives logits.
    model: nn.Module
    # Where Grad-CAM and Score-CAM look.
    layer: nn.Module
    # One image that shows nothing, which Score-CAM's masks fade to.
    baseline: Tensor
    # The images that SHAP compares with.
    background: Tensor
    # Where the path of Integrated Gradients starts, if not at the baseline.
    start: Tensor | None = None
    # An earlier layer, to sharpen their maps where `layer` is too coarse to point at a ring.
    fine_layer: nn.Module | None = None
    # Lays a layer's (images, channels, rows, columns) over the images, of the size given.
    enlarge: Upsample = stretch

    @property
    def layers(self) -> list[nn.Module]:
        return [self.layer] if self.fine_layer is None else [self.layer, self.fine_layer]


class LogOdds(nn.Module):
    """The score that is explained: one class against the rest.

    A bare logit also holds whatever raises all classes alike, which decides nothing.
    """

    def __init__(self, model: nn.Module, target: int) -> None:
        super().__init__()
        self.model, self.target = model, target

    def forward(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        others = torch.cat([logits[:, : self.target], logits[:, self.target + 1 :]], 1)
        odds: Tensor = logits[:, self.target, None] - others.logsumexp(1, keepdim=True)
        return odds


def as_array(values: Tensor) -> Array:
    return values.detach().float().cpu().numpy()


def cam_layer(model: nn.Module, side: int, least_grid: int = 7) -> nn.Module:
    """The deepest stage of a timm model that is `least_grid` wide for images of `side` pixels."""
    if hasattr(model, "patch_embed"):
        # The last block's output reaches the head through the class token alone, so its
        # patches have no gradient.
        *_, last = model.get_submodule("blocks").children()
        return last.get_submodule("norm1")
    stages: Sequence[dict] = vars(model)["feature_info"]
    fine = [stage for stage in stages if side / stage["reduction"] >= least_grid] or stages[:1]
    return model.get_submodule(fine[-1]["module"])
