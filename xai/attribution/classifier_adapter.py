"""A bundle's classifier, as the pipeline runs it on a crop."""

from collections.abc import Sequence

import cv2
import torch
from safetensors.torch import load_model
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from diagnosis.training.models.classifier import Classifier
from diagnosis.vision.analysis import CLASSES, INFECTED, UNINFECTED
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.crops import CROP
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.pipeline import Observation, deserves_second_look
from xai.attribution.subject import LogOdds, Subject

TARGET = CLASSES.index(INFECTED)
# A ring is about a fifth of a crop wide, and its chromatin dot a fifteenth.
FINE_GRID = 16
BACKGROUND_CELLS = 4
# In pixels. It wipes out a ring and leaves the cell, which would otherwise take much of the credit.
ERASING_BLUR = 8
# The views of `Analyser.look`. Each undoes itself.
TURNS = (
    lambda images: images,
    lambda images: images.flip(2, 3),
    lambda images: images.transpose(2, 3),
    lambda images: images.transpose(2, 3).flip(2, 3),
)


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

    def enlarge(self, maps: Tensor, size: Sequence[int]) -> Tensor:
        """Each view's maps turned back, and averaged.

        A strided convolution centres its output on the first pixel of each step, not the middle
        one. Plain stretching would put a ring half a step from where it is.
        """
        height, width = size
        edged = pad(maps, (0, 1, 0, 1), mode="replicate")
        large = interpolate(edged, (height + 1, width + 1), mode="bilinear", align_corners=True)
        views = large[..., :height, :width].chunk(len(self.turns))
        return torch.stack([turn(v) for turn, v in zip(self.turns, views, strict=True)]).mean(0)


class ClassifierAdapter:
    def __init__(self, bundle: Bundle) -> None:
        self.classifier = Classifier(bundle.design).eval().requires_grad_(False)
        load_model(self.classifier, bundle.folder / "classifier.safetensors")
        self.blank = torch.full((3, CROP, CROP), float(WHITE))
        self.fine_layer = self._last_stage_as_wide_as(FINE_GRID)

    def subject(self, crop: Pixels, healthy: Pixels) -> Subject:
        """What judged this crop: one view if that left no doubt, and otherwise four."""
        log_odds = LogOdds(Views(self.classifier, 1), TARGET)(as_images(crop[None]))
        model = Views(self.classifier, len(TURNS) if deserves_second_look(log_odds.numpy()) else 1)
        return Subject(
            model,
            self.classifier.neck,
            baseline=self.blank,
            background=as_images(healthy),
            start=as_images(cv2.GaussianBlur(crop, (0, 0), ERASING_BLUR)[None])[0],
            fine_layer=self.fine_layer,
            enlarge=model.enlarge,
        )

    def _last_stage_as_wide_as(self, grid: int) -> nn.Module:
        maps, wide = self.blank[None], []
        for stage in _stages(self.classifier.backbone):
            maps = stage(maps)
            if maps.shape[-1] >= grid:
                wide.append(stage)
        return wide[-1]


def chance_of_infection(subject: Subject, crop: Pixels) -> float:
    return float(subject.model(as_images(crop[None])).softmax(1)[0, TARGET])


def healthy_crops(seen: Observation) -> Pixels:
    """The field's most plainly uninfected cells, for SHAP to compare a cell with."""
    plainest = seen.probabilities[:, CLASSES.index(UNINFECTED)].argsort(kind="stable")
    return seen.crops[plainest[-BACKGROUND_CELLS:]]


def as_images(crops: Array) -> Tensor:
    return torch.tensor(crops).permute(0, 3, 1, 2).float()


def _stages(module: nn.Module) -> list[nn.Module]:
    if type(module) is not nn.Sequential:
        return [module]
    return [stage for child in module for stage in _stages(child)]
