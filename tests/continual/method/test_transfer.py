import pytest

from continual.method.confusion import ConfusionCounts
from continual.method.transfer import summarise

MATRIX = [[0.9, 0.4, 0.3], [0.8, 0.7, 0.5], [0.6, 0.8, 1.0]]
RANDOM = [0.0, 0.1, 0.2]


def test_the_three_equations():
    assert summarise(MATRIX, [0, 1, 2], RANDOM) == pytest.approx(
        {"average": 0.8, "bwt": (-0.3 + 0.1) / 2, "fwt": (0.3 + 0.3) / 2}
    )


def test_a_site_that_returns_is_judged_from_its_latest_round_and_foreseen_before_its_first():
    matrix = [[0.9, 0.4, 0.3], [0.8, 0.7, 0.5], [0.95, 0.6, 0.45], [0.85, 0.65, 0.9]]
    assert summarise(matrix, [0, 1, 0, 2], RANDOM) == pytest.approx(
        {"average": 0.8, "bwt": (-0.1 - 0.05) / 2, "fwt": (0.3 + 0.25) / 2}
    )


def test_what_needs_an_undefined_figure_is_undefined():
    assert summarise([[0.9], [0.8]], [0, 0], [0]) == {"average": 0.8, "bwt": None, "fwt": None}
    assert set(summarise([], [], [0]).values()) == {None}
    gap = summarise([[0.9, None], [0.7, None]], [0, 1], [0, None])
    assert gap == {"average": None, "bwt": pytest.approx(-0.2), "fwt": None}


def test_fields_add_up_to_rates_of_cells_and_of_images():
    fields = [(3, 1, 0, 96), (0, 2, 0, 98), (0, 0, 1, 99), (0, 0, 0, 100)]
    confusion = sum((ConfusionCounts.of_field(*field) for field in fields), ConfusionCounts())
    assert confusion.rate("cell_sensitivity").value == 0.5
    assert confusion.rate("cell_specificity").value == 393 / 394
    assert confusion.rate("cell_accuracy").value == 396 / 400
    assert [confusion.rate(f"image_{r}").count for r in ("sensitivity", "specificity")] == [1, 1]
    assert ConfusionCounts.load([3, 3, 1, 393, 1, 1, 1, 1, 14, 200]) == confusion
    assert confusion.sensitivity.interval == pytest.approx((0.1876, 0.8124), abs=1e-4)
    assert (ConfusionCounts().sensitivity.value, ConfusionCounts().sensitivity.interval) == (
        None,
        None,
    )
