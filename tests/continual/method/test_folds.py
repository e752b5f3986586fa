import pytest

from continual.method.folds import summary


def results(strategy, sensitivities):
    def metrics(value):
        figures = {"average": value, "bwt": -0.01, "fwt": None}
        return {"cell_sensitivity": figures, "cell_specificity": {"average": 0.993}}

    return [
        {"strategy": strategy, "fold": fold, "metrics": metrics(value)}
        for fold, value in enumerate(sensitivities)
    ]


@pytest.mark.parametrize(
    ("naive", "conclusion"),
    [((0.9, 0.86, 0.91), "cannot be told apart"), ((0.78, 0.79, 0.82), "They differ")],
)
def test_the_replays_are_compared_fold_by_fold(naive, conclusion):
    text = summary(results("confidence_replay", (0.88, 0.9, 0.92)) + results("naive_replay", naive))
    assert "90.00 ± 2.00" in text
    assert conclusion in text
