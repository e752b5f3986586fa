from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.films import (
    THICK,
    THIN,
    Conditions,
    Finding,
    ThickTally,
    ThinTally,
    assess,
    counts_agree,
    findings_agree,
)

CLEAR_THICK, CLEAR_THIN = ThickTally(fields=100), ThinTally(5000)


def finding(thin=None, thick=None, species=(), **conditions):
    return assess(Conditions(**conditions), thin=thin, thick=thick, species=species)


def thick(asexual, white_cells=200, **more):
    return ThickTally(fields=20, white_cells=white_cells, asexual=asexual, **more)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (finding(CLEAR_THIN, thick(30, 500)), ("positive", 480, "thick", False)),
        (finding(None, thick(8000)), ("positive", 320_000, "thick", True)),
        (finding(None, CLEAR_THICK), ("none_seen", 0, "thick", False)),
        (finding(ThinTally(200), CLEAR_THICK), ("none_seen", 0, "thick", False)),
        (finding(ThinTally(1000, 10), CLEAR_THICK), ("positive", 50_000, "thin", False)),
        (finding(ThinTally(1000, 10), thick(2000)), ("positive", 80_000, "thick", False)),
        (finding(ThinTally(1000, 30), thick(2001)), ("positive", 150_000, "thin", False)),
        (finding(CLEAR_THIN, thick(2001)), ("positive", 80_040, "thick", False)),
        (finding(ThinTally(1000, 60), thick(1000)), ("positive", 40_000, "thick", True)),
        (finding(None, thick(0, gametocytes=2)), ("positive", 0, "thick", False)),
        (finding(CLEAR_THIN, thick(4, 0)), ("positive", None, "", False)),
        (finding(None, thick(100), white_cells_per_ul=4000), ("positive", 2000, "thick", False)),
        (
            finding(ThinTally(1000, 10), red_cells_per_ul=3_200_000),
            ("positive", 32_000, "thin", False),
        ),
        (finding(CLEAR_THIN, ThickTally(stated="seen")), ("positive", None, "", False)),
        (finding(None, ThickTally(stated="none_seen")), ("none_seen", 0, "thick", False)),
        (finding(CLEAR_THIN, ThickTally(stated="unreadable")), ("none_seen", 0, "thin", False)),
        (
            finding(None, ThickTally(stated="seen", stated_per_ul=320_000)),
            ("positive", 320_000, "thick", True),
        ),
    ],
)
def test_outcome_density_and_urgency(found, expected):
    assert (found.outcome, found.per_ul, found.density_from, found.urgent) == expected


@pytest.mark.parametrize(
    ("found", "why"),
    [
        (finding(), "too_few_cells"),
        (finding(ThinTally(999)), "too_few_cells"),
        (finding(ThinTally(5000, unsure=1), CLEAR_THICK), "unsure_cells"),
        (finding(ThinTally(set_aside=1), CLEAR_THICK), "parasites_set_aside"),
        (finding(CLEAR_THIN, ThickTally(fields=99)), "too_few_fields"),
        (finding(None, CLEAR_THICK, minimum_fields=200), "too_few_fields"),
        (finding(None, ThickTally(fields=500, method="photos")), "photos_only"),
        (finding(None, ThickTally(fields=100, stated="seen")), "entered_as_seen"),
        (finding(None, ThickTally(stated="unreadable")), "unreadable"),
    ],
)
def test_inconclusive(found, why):
    assert (found.outcome, found.inconclusive_because) == ("inconclusive", why)


@pytest.mark.parametrize(
    ("eyepiece", "photos", "expected"),
    [
        (ThickTally(), thick(10), ("positive", 400, "photos", "")),
        (CLEAR_THICK, thick(10), ("positive", 400, "photos", "")),
        (thick(20), thick(10), ("positive", 800, "eyepiece", "")),
        (thick(20), thick(0), ("positive", 800, "eyepiece", "")),
        (thick(0, gametocytes=1), thick(10), ("positive", 400, "photos", "")),
        (CLEAR_THICK, thick(0), ("none_seen", 0, "eyepiece", "")),
        (ThickTally(), thick(0), ("inconclusive", 0, "photos", "photos_only")),
        (CLEAR_THICK, thick(0, unsure=1), ("inconclusive", None, "eyepiece", "unsure_cells")),
        (
            CLEAR_THICK,
            ThickTally(set_aside=1),
            ("inconclusive", None, "eyepiece", "parasites_set_aside"),
        ),
        (ThickTally(stated="seen", stated_per_ul=80), thick(0), ("positive", 80, "entered", "")),
        (ThickTally(stated="none_seen"), thick(0), ("none_seen", 0, "entered", "")),
        (ThickTally(stated="none_seen"), thick(10), ("positive", 400, "photos", "")),
    ],
)
def test_photos_and_the_eyepiece_never_hide_each_others_parasites(eyepiece, photos, expected):
    found = finding(None, eyepiece.with_photos(photos))
    method = found.films.thick.method
    assert (found.outcome, found.per_ul, method, found.inconclusive_because) == expected
    assert found.has_gametocytes == bool(eyepiece.gametocytes)


def test_a_thin_film_alone_is_no_all_clear():
    alone = finding(CLEAR_THIN, sensitivity=0.8)
    assert (alone.outcome, alone.is_clear, alone.missed_per_ul) == ("none_seen", False, 3750)
    both = finding(CLEAR_THIN, CLEAR_THICK)
    assert (both.is_clear, both.missed_per_ul) == (True, None)


def test_exact_intervals():
    thin = finding(ThinTally(1000, 10)).films.thin
    assert thin.percent_low == pytest.approx(0.4806, abs=1e-4)
    assert thin.percent_high == pytest.approx(1.8313, abs=1e-4)
    # The same shares, as odds of a parasite to a white cell.
    found = finding(None, thick(10, 990))
    assert (found.per_ul_low, found.per_ul, found.per_ul_high) == (39, 81, 149)


def test_urgent_from_exactly_the_limit():
    assert finding(ThinTally(1000, 50)).urgent
    assert not finding(ThinTally(1001, 50)).urgent
    assert finding(ThinTally(1000, 7), urgent_percent=0.7).urgent
    assert finding(None, thick(6250)).urgent
    assert not finding(None, thick(6249)).urgent
    assert finding(None, thick(5000), red_cells_per_ul=3_000_000).urgent


def test_knowlesi_is_urgent_over_100_000():
    assert finding(ThinTally(1000, 30), species=["knowlesi"]).urgent
    assert not finding(ThinTally(1000, 20), species=["knowlesi"]).urgent
    assert not finding(ThinTally(1000, 30), species=["falciparum"]).urgent


@pytest.mark.parametrize(
    ("film", "tally", "enough"),
    [
        (THICK, thick(100, 200), True),
        (THICK, thick(99, 499), False),
        (THICK, thick(1, 500), True),
        (THICK, ThickTally(fields=99, white_cells=900), False),
        (THICK, CLEAR_THICK, True),
        (THIN, ThinTally(1000, 80), True),
        (THIN, ThinTally(900, 200), False),
        (THIN, ThinTally(4999, 79), False),
        (THIN, CLEAR_THIN, True),
    ],
)
def test_stopping_rules(film, tally, enough):
    assert film.is_enough(film.assess(tally, Conditions()), Conditions()) is enough


@pytest.mark.parametrize("red_cells", [1000, 4000, 200_000])
def test_a_thin_count_that_is_enough_is_precise_to_a_quarter(red_cells):
    found = finding(ThinTally(red_cells, THIN.stopping_rule(Conditions())[-1]["from_asexual"]))
    assert 0.75 * found.per_ul <= found.per_ul_low < found.per_ul_high <= 1.25 * found.per_ul


def test_counts_agree_within_a_quarter_of_the_reference():
    reference = finding(None, thick(400))
    agreeing = [n for n in (299, 300, 500, 501) if counts_agree(reference, finding(None, thick(n)))]
    assert agreeing == [300, 500]
    assert counts_agree(finding(None, thick(501)), reference)


@pytest.mark.parametrize(
    ("reference", "other", "agree"),
    [
        (finding(ThinTally(5000, 100)), finding(ThinTally(5000, 80)), True),
        (finding(ThinTally(5000, 20)), finding(ThinTally(5000, 27)), False),
        (finding(ThinTally(5000, 1)), finding(ThinTally(5000, 2)), True),
        (finding(ThinTally(5000, 1)), finding(CLEAR_THIN), False),
        (finding(ThinTally(5000, 250)), finding(ThinTally(5000, 249)), False),
        (finding(ThinTally(5000, 9, 1)), finding(ThinTally(5000, 10)), False),
        (finding(ThinTally(5000, 50), thick(500)), finding(ThinTally(5000, 48)), True),
        (finding(None, CLEAR_THICK), finding(CLEAR_THIN, CLEAR_THICK), True),
    ],
)
def test_findings_agree(reference, other, agree):
    assert findings_agree(reference, other) is agree


few = st.integers(0, 3) | st.integers(0, 3000)
thin_tallies = st.builds(ThinTally, few, few, st.integers(0, 2), st.integers(0, 1)).map(
    lambda each: replace(each, red_cells=each.red_cells + each.parasites + each.unsure)
)
thick_tallies = st.builds(ThickTally, st.integers(0, 150), few, few, st.integers(0, 2))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.none() | thin_tallies, st.none() | thick_tallies)
def test_rules_hold_for_any_pair_of_films(thin, thick):
    found = finding(thin, thick)
    read = [each for each in (thin, thick) if each]
    assert (found.outcome == "positive") == any(each.asexual or each.gametocytes for each in read)
    if any(each.asexual for each in read):
        assert found.per_ul != 0
    if found.per_ul_high is not None:
        assert found.per_ul_low <= found.per_ul <= found.per_ul_high
    assert found.outcome == "positive" or not found.urgent
    assert Finding.from_dict(found.as_dict()) == found
    assert findings_agree(found, found)
