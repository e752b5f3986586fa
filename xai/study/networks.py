"""The study's classifiers: whole timm networks with a new last layer."""

from typing import Any

import numpy as np
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import VisionTransformer
from torch import Tensor, nn

from diagnosis.training.precision import autocast
from diagnosis.vision.arrays import Array, Pixels
from xai.study.recipe import Model, StudyError

BATCH = 64
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Network(nn.Module):
    """From RGB images, channels first and from 0 to 255, to logits of uninfected and infected."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.mixed_precision = model.mixed_precision
        backbone: Any = timm.create_model(model.backbone, model.pretrained, num_classes=0)
        self.backbone: nn.Module = backbone
        config = backbone.pretrained_cfg
        self.register_buffer("mean", 255 * torch.tensor(config.get("mean", IMAGENET_DEFAULT_MEAN)))
        self.register_buffer(
            "deviation", 255 * torch.tensor(config.get("std", IMAGENET_DEFAULT_STD))
        )
        self.head = nn.Linear(backbone.head_hidden_size, 2)
        # Random logits would cost the first steps of a short schedule, and disturb the backbone.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        if isinstance(backbone, VisionTransformer):
            backbone.set_input_size((model.side, model.side))
        self.to(memory_format=torch.channels_last).eval()

    def embed(self, images: Tensor) -> Tensor:
        standard = (images - self.mean[:, None, None]) / self.deviation[:, None, None]
        features: Tensor = self.backbone(standard.contiguous(memory_format=torch.channels_last))
        return features

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(images))
        return logits

    @torch.no_grad()
    def features(self, pixels: Pixels, chosen: Array | None = None) -> Array:
        """Of the `chosen` pictures, or of all. Only a batch at a time is read into memory."""
        rows = np.arange(len(pixels)) if chosen is None else chosen
        with autocast(self.mean.device, self.mixed_precision):
            batches = [
                self.embed(as_images(pixels[rows[start : start + BATCH]], self))
                for start in range(0, len(rows), BATCH)
            ]
        return torch.cat(batches).float().numpy(force=True)

    def margins(self, features: Array) -> Array:
        """The infected logit less the uninfected one: the log odds of infection."""
        weight, bias = self.head.weight.numpy(force=True), self.head.bias.numpy(force=True)
        return np.asarray(features @ (weight[1] - weight[0]) + bias[1] - bias[0])


def as_images(pixels: Pixels, network: nn.Module) -> Tensor:
    device = next(network.parameters()).device
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2).float()


def starting_network(model: Model, seed: int) -> Network:
    torch.manual_seed(seed)
    try:
        network = Network(model)
        with torch.no_grad():
            network(torch.zeros(1, 3, model.side, model.side))
    # timm asserts that a fixed-size network gets its size.
    except (OSError, RuntimeError, AssertionError) as error:
        raise StudyError(f"{model.backbone} cannot be had at {model.side} px: {error}") from error
    return network
