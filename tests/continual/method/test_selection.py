import pytest
from hypothesis import given
from hypothesis import strategies as st

from continual.method.selection import (
    BufferRule,
    Example,
    Reason,
    at_random,
    describe,
    least_confident,
)
from diagnosis.vision.analysis import Cell

RULE = BufferRule()


def site(positives, negatives):
    """Confidence rises with the key, and the positives come first."""
    total = positives + negatives
    return [Example(key, key < positives, key / total) for key in range(total)]


def cell(x, chance):
    return Cell((x, 0, x + 10, 10), "infected" if chance >= 0.4 else "uninfected", chance, 0, 0)


@pytest.mark.parametrize(
    ("positives", "negatives", "kept"),
    [
        (500, 500, (100, 25)),
        (30, 10, (16, 4)),
        (3, 37, (3, 17)),
        (39, 1, (19, 1)),
        (0, 9, (0, 4)),
        (1, 0, (0, 0)),
        (0, 0, (0, 0)),
    ],
)
def test_the_least_confident_of_each_kind_are_kept(positives, negatives, kept):
    expected = [*range(kept[0]), *range(positives, positives + kept[1])]
    assert list(least_confident(site(positives, negatives), RULE, 0)) == expected


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 50), st.floats(0, 1), st.floats(0, 1))
def test_a_buffer_is_as_large_as_both_limits_allow(positives, negatives, most, share, positive):
    for choose in (least_confident, at_random):
        chosen = choose(site(positives, negatives), BufferRule(most, share, positive), 1)
        assert len(chosen) == min(most, int((positives + negatives) * share + 1e-9))


def test_naive_replay_ignores_confidence_and_keeps_the_balance():
    examples = site(100, 100)
    chosen = at_random(examples, RULE, 0)
    assert sum(key < 100 for key in chosen) == 80
    assert set(chosen) != set(least_confident(examples, RULE, 0))
    assert (
        set(chosen) == set(at_random(examples[::-1], RULE, 0)) != set(at_random(examples, RULE, 1))
    )


def test_confidence_is_that_of_the_call_nearest_the_threshold():
    described = describe(1, [(0, 0, 10, 10)], [cell(0, 0.7), cell(20, 0.3), cell(40, 0)], 0.4, 0.1)
    assert (described.positive, described.confidence) == (True, pytest.approx(0.25))


def test_missed_parasites_and_empty_detections_rank_first_and_unanalysed_fields_last():
    parasite = [(0, 0, 10, 10)]
    examples = [
        Example(0, True, None, Reason.NOT_ANALYSED),
        describe(1, parasite, [cell(0, 0.41)], 0.4, 0.1),
        describe(2, parasite, [cell(0, 0.0), cell(20, 1.0)], 0.4, 0.1),
        describe(3, parasite, [], 0.4, 0.1),
    ]
    assert list(least_confident(examples, BufferRule(4, 1, 1), 0).items()) == [
        (3, Reason.NOTHING_DETECTED),
        (2, Reason.MISSED),
        (1, Reason.DOUBT),
        (0, Reason.NOT_ANALYSED),
    ]
