"""Chooses the classifier and the explanation method, without the test cells."""

from xai.attribution.methods import METHODS
from xai.study.metrics import Figures


def choose_classifier(flops: dict[str, int], bootstrap: Figures | None) -> Figures:
    """The model with the fewest FLOPs, of those that no other single model is shown to beat."""
    pairs = bootstrap["pairs"] if bootstrap else []
    beaten = {
        pair["models"][pair["mean"] > 0]
        for pair in pairs
        if pair["differ"] and set(pair["models"]) <= set(flops)
    }
    # Pairs compared on different cells could, in principle, beat each other in a ring.
    unbeaten = [name for name in flops if name not in beaten] or list(flops)
    return {"chosen": min(unbeaten, key=flops.__getitem__), "unbeaten": unbeaten}


def choose_explanation(figures: Figures) -> Figures:
    """The most stable method, of those shown to beat a random order. None if there is none."""
    faithful = [name for name in METHODS if figures[name]["gain_over_random"]["interval"][0] > 0]
    return {
        "chosen": max(faithful, key=lambda name: figures[name]["stability"]["mean"], default=None),
        "faithful": faithful,
        "most_faithful": max(
            faithful, key=lambda name: figures[name]["gain_over_random"]["mean"], default=None
        ),
    }
