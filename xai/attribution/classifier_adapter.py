"""Presents a bundle's trainable classifier to the methods, as the pipeline runs it on a crop."""

from functools import partial

import cv2
import torch
from safetensors.torch import load_model
from torch import Tensor, nn

from diagnosis.training.models.classifier import Classifier
from diagnosis.vision.analysis import CLASSES
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.crops import CROP
from diagnosis.vision.lighting import WHITE
from xai.attribution.attribute import attribute
from xai.attribution.methods import FINE_GRID, TARGET, Cost
from xai.attribution.subject import Subject
from xai.attribution.views import TURNS, merge_views

# In pixels. It wipes out a ring and leaves the cell, which would otherwise take much of the credit.
ERASING_BLUR = 8


class Views(nn.Module):
    """The classifier's logits, averaged over the first `count` views."""

    def __init__(self, classifier: nn.Module, count: int) -> None:
        super().__init__()
        self.classifier, self.turns = classifier, TURNS[:count]
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        views = torch.cat([turn(images) for turn in self.turns]).permute(0, 2, 3, 1).contiguous()
        logits: Tensor = self.classifier(views)[:, : len(CLASSES)]
        return logits.unflatten(0, (len(self.turns), -1)).mean(0)


class ClassifierAdapter:
    def __init__(self, bundle: Bundle) -> None:
        self.classifier = Classifier(bundle.design).eval().requires_grad_(False)
        load_model(self.classifier, bundle.folder / "classifier.safetensors")
        self.blank = torch.full((3, CROP, CROP), float(WHITE))
        self.fine_layer = self._last_stage_as_wide_as(FINE_GRID)

    def attribute(
        self, method: str, crops: Pixels, views: int, healthy: Pixels, cost: Cost
    ) -> Array:
        """A map for each of `crops`, which all show the same cell."""
        subject = self.subject(crops[0], views, healthy)
        return attribute(method, subject, as_images(crops), TARGET, cost)

    def subject(self, crop: Pixels, views: int, healthy: Pixels) -> Subject:
        return Subject(
            Views(self.classifier, views),
            self.classifier.neck,
            baseline=self.blank,
            background=as_images(healthy),
            start=as_images(cv2.GaussianBlur(crop, (0, 0), ERASING_BLUR)[None])[0],
            fine_layer=self.fine_layer,
            enlarge=partial(merge_views, views),
        )

    def _last_stage_as_wide_as(self, grid: int) -> nn.Module:
        maps, wide = self.blank[None], []
        for stage in _stages(self.classifier.backbone):
            maps = stage(maps)
            if maps.shape[-1] >= grid:
                wide.append(stage)
        return wide[-1]


def as_images(crops: Array) -> Tensor:
    return torch.tensor(crops).permute(0, 3, 1, 2).float()


def _stages(module: nn.Module) -> list[nn.Module]:
    if type(module) is not nn.Sequential:
        return [module]
    return [stage for child in module for stage in _stages(child)]
