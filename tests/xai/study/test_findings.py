import pytest

from xai.study.findings import choose_classifier, choose_explanation

FLOPS = {"small": 1, "middle": 2, "large": 9}


@pytest.mark.parametrize(
    ("models", "gain", "differ", "chosen"),
    [
        (["large", "small"], 0.02, True, "middle"),
        (["small", "large"], -0.02, True, "middle"),
        (["small", "large"], 0.02, True, "small"),
        (["large", "small"], 0.02, False, "small"),
        (["small", "Ensemble"], -0.02, True, "small"),
    ],
)
def test_the_cheapest_unbeaten_classifier_is_chosen(models, gain, differ, chosen):
    bootstrap = {"pairs": [{"models": models, "mean": gain, "differ": differ}]}
    assert choose_classifier(FLOPS, bootstrap)["chosen"] == chosen


def method(gain, stability):
    return {
        "gain_over_random": {"mean": gain, "interval": [gain - 0.1, gain + 0.1]},
        "stability": {"mean": stability},
    }


def test_a_stable_map_that_is_no_better_than_random_is_not_chosen():
    figures = {
        "grad_cam": method(0.3, 0.8),
        "score_cam": method(0.05, 1),
        "integrated_gradients": method(0.6, 0.4),
        "shap": method(0.5, 0.3),
    }
    finding = choose_explanation(figures)
    assert (finding["chosen"], finding["most_faithful"]) == ("grad_cam", "integrated_gradients")
    assert choose_explanation(dict.fromkeys(figures, method(0, 1)))["chosen"] is None
