import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.films.parasitaemia import Counts, Finding, assess, findings_agree


def finding(red_cells: int, asexual: int = 0, *, sensitivity: float = 1.0, **more: int) -> Finding:
    density = more.pop("density", None)
    return assess(
        Counts(red_cells, asexual, **more),
        minimum_cells=1000,
        urgent_percent=5,
        sensitivity=sensitivity,
        red_cells_per_ul=density,
    )


def test_percent_density_and_exact_interval():
    found = finding(1000, 10)
    assert (found.outcome, found.percent, found.per_ul) == ("positive", 1.0, 50_000)
    assert found.percent_low == pytest.approx(0.4806, abs=1e-4)
    assert found.percent_high == pytest.approx(1.8313, abs=1e-4)


def test_density_uses_the_measured_red_cell_count():
    assert finding(1000, 10, density=3_200_000).per_ul == 32_000


def test_gametocytes_are_positive_but_not_parasitaemia():
    found = finding(2000, gametocytes=2)
    assert (found.outcome, found.percent, found.missed_per_ul) == ("positive", 0.0, None)


def test_nothing_seen_states_what_could_have_been_missed():
    assert finding(5000).missed_per_ul == 3000
    found = finding(5000, sensitivity=0.8)
    assert (found.outcome, found.missed_per_ul) == ("none_seen", 3750)


@pytest.mark.parametrize(
    ("found", "why"),
    [
        (finding(999), "too_few_cells"),
        (finding(0), "too_few_cells"),
        (finding(5000, unsure=1), "unsure_cells"),
        (finding(5000, set_aside=1), "parasites_set_aside"),
    ],
)
def test_inconclusive(found, why):
    assert (found.outcome, found.inconclusive_because) == ("inconclusive", why)


def test_one_parasite_outweighs_few_cells_and_doubt():
    assert finding(200, 1, unsure=3).outcome == "positive"


def test_urgent_from_exactly_the_limit():
    assert finding(1000, 50).urgent
    assert not finding(1001, 50).urgent
    assert assess(Counts(1000, 7), minimum_cells=1, urgent_percent=0.7).urgent


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        (finding(5000, 100), finding(5000, 80), True),
        (finding(5000, 100), finding(5000, 60), False),
        (finding(5000, 1), finding(5000, 2), True),
        (finding(5000, 1), finding(5000), False),
        (finding(5000, 250), finding(5000, 249), False),
        (finding(5000, 9, gametocytes=1), finding(5000, 10), False),
    ],
)
def test_agreement(one, other, agree):
    assert findings_agree(one, other) is findings_agree(other, one) is agree


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 200_000), st.floats(0, 1))
def test_interval_holds_the_estimate(red_cells, share):
    found = finding(red_cells, round(red_cells * share))
    assert 0 <= found.percent_low <= found.percent <= found.percent_high <= 100
    assert found.per_ul_low <= found.per_ul <= found.per_ul_high
