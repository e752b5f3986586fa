"""Score-CAM. It needs no gradients, so it runs on torch models and on served graphs alike."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from diagnosis.vision.arrays import Array
from xai.attribution.methods import Cost
from xai.attribution.upsampling import Upsample


def score_cam(
    image: Array,
    baseline: Array | float,
    layers: Sequence[Array],
    score: Callable[[Array], Array],
    enlarge: Upsample,
    cost: Cost,
) -> Array:
    """Weigh each channel by the score of the image seen through it, and multiply the layers' maps.

    `image` is (channels, height, width), `layers` are the outputs for it, and `score` gives one
    number for each image of a batch.
    """
    product = np.ones(image.shape[1:], np.float32)
    for output in layers:
        varied = np.argsort(-output.var((2, 3)).sum(0), kind="stable")[: cost.channels]
        channels = enlarge(output[:, varied], image.shape[1:])[0]
        masks = channels - channels.min((1, 2), keepdims=True)
        masks /= masks.max((1, 2), keepdims=True).clip(1e-12)
        batches = np.split(masks[:, None], range(cost.batch, len(masks), cost.batch))
        scores = np.concatenate([score(baseline + some * (image - baseline)) for some in batches])
        if cost.standardise:
            scores = scores / max(float(scores.std()), 1e-6)
        product *= np.tensordot(softmax(scores), channels, 1).clip(0)
    return product
