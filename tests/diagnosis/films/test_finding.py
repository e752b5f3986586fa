from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.films import (
    THICK,
    THIN,
    Conditions,
    Finding,
    Opinion,
    ThickTally,
    ThinTally,
    assess,
    compare,
    counts_agree,
    disputed,
)

CLEAR_THICK, CLEAR_THIN = ThickTally(fields=100), ThinTally(5000)


def finding(*tallies, species=(), chosen="", **conditions):
    return assess(Conditions(**conditions), filter(None, tallies), species, chosen)


def stated(outcome, per_ul=None):
    return ThickTally(stated=outcome, stated_per_ul=per_ul, method="entered")


def findings_agree(reference, other):
    return compare(Opinion(reference, []), Opinion(other, [])).agrees


def thick(asexual, white_cells=200, **more):
    return ThickTally(fields=20, white_cells=white_cells, asexual=asexual, **more)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (finding(CLEAR_THIN, thick(30, 500)), ("positive", 480, "thick", False)),
        (finding(thick(8000)), ("positive", 320_000, "thick", True)),
        (finding(CLEAR_THICK), ("none_seen", 0, "thick", False)),
        (finding(ThinTally(200), CLEAR_THICK), ("none_seen", 0, "thick", False)),
        (finding(ThinTally(1000, 10), CLEAR_THICK), ("positive", 50_000, "thin", False)),
        (finding(ThinTally(1000, 10), thick(2000)), ("positive", 80_000, "thick", False)),
        (finding(ThinTally(1000, 30), thick(2001)), ("positive", 150_000, "thin", False)),
        (finding(CLEAR_THIN, thick(2001)), ("positive", 80_040, "thick", False)),
        (finding(ThinTally(1000, 60), thick(1000)), ("positive", 300_000, "thin", True)),
        (finding(thick(0, gametocytes=2)), ("positive", 0, "thick", False)),
        (finding(CLEAR_THIN, thick(4, 0)), ("positive", None, "", False)),
        (finding(thick(100), white_cells_per_ul=4000), ("positive", 2000, "thick", False)),
        (
            finding(ThinTally(1000, 10), red_cells_per_ul=3_200_000),
            ("positive", 32_000, "thin", False),
        ),
        (finding(CLEAR_THIN, stated("seen")), ("positive", None, "", False)),
        (finding(stated("none_seen")), ("none_seen", 0, "thick", False)),
        (finding(CLEAR_THIN, stated("unreadable")), ("none_seen", 0, "thin", False)),
        (
            finding(stated("seen", 320_000)),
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
        (finding(CLEAR_THICK, minimum_fields=200), "too_few_fields"),
        (finding(ThickTally(fields=500, method="photos")), "photos_only"),
        (finding(stated("unreadable")), "unreadable"),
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
        (thick(3, 10), thick(100), ("positive", 4000, "photos", "")),
        (stated("seen"), thick(0), ("positive", None, "entered", "")),
        (thick(20), thick(0), ("positive", 800, "eyepiece", "")),
        (thick(0, gametocytes=1), thick(10), ("positive", 400, "photos", "")),
        (CLEAR_THICK, thick(0), ("none_seen", 0, "eyepiece", "")),
        (ThickTally(), thick(0), ("inconclusive", 0, "photos", "photos_only")),
        (CLEAR_THICK, thick(0, unsure=1), ("inconclusive", 0, "eyepiece", "unsure_cells")),
        (
            CLEAR_THICK,
            ThickTally(set_aside=1),
            ("inconclusive", 0, "eyepiece", "parasites_set_aside"),
        ),
        (stated("seen", 80), thick(0), ("positive", 80, "entered", "")),
        (stated("none_seen"), thick(0), ("none_seen", 0, "entered", "")),
        (stated("none_seen"), thick(10), ("positive", 400, "photos", "")),
    ],
)
def test_photos_and_the_eyepiece_never_hide_each_others_parasites(eyepiece, photos, expected):
    found = finding(eyepiece, replace(photos, method="photos"))
    method = found.films.thick.method
    assert (found.outcome, found.per_ul, method, found.inconclusive_because) == expected
    assert found.has_gametocytes == bool(eyepiece.gametocytes)


def test_a_thin_film_alone_is_no_all_clear():
    alone = finding(ThinTally(5000, method="photos"), sensitivity=0.8)
    assert (alone.outcome, alone.is_clear, alone.missed_per_ul) == ("none_seen", False, 3750)
    both = finding(CLEAR_THIN, CLEAR_THICK)
    assert (both.is_clear, both.missed_per_ul) == (True, None)


def test_exact_intervals():
    thin = finding(ThinTally(1000, 10)).films.thin
    assert thin.percent_low == pytest.approx(0.4806, abs=1e-4)
    assert thin.percent_high == pytest.approx(1.8313, abs=1e-4)
    # The same shares, as odds of a parasite to a white cell.
    found = finding(thick(10, 990))
    assert (found.per_ul_low, found.per_ul, found.per_ul_high) == (39, 81, 149)


def test_urgent_from_exactly_the_limit():
    assert finding(ThinTally(1000, 50)).urgent
    assert not finding(ThinTally(1001, 50)).urgent
    assert finding(ThinTally(1000, 7), urgent_percent=0.7).urgent
    assert finding(thick(6250)).urgent
    assert not finding(thick(6249)).urgent
    assert finding(thick(5000), red_cells_per_ul=3_000_000).urgent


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


def test_a_thin_film_needs_its_minimum_of_cells_to_replace_a_crowded_thick_one():
    found = finding(thick(10_000), ThinTally(31, 1))
    assert (found.per_ul, found.urgent, disputed(found.counts)) == (400_000, True, [])
    assert found.parasitaemia is None


@pytest.mark.parametrize(
    ("counts", "per_ul"),
    [
        # A tally that was only begun, beside a scan that fell just short of 200 white cells.
        ((thick(1, 3), thick(300, 190, method="photos")), 12_632),
        ((thick(300, 190), thick(1, 3, method="photos")), 12_632),
        ((ThinTally(100, 1), ThinTally(4000, 70, method="photos")), 87_500),
        # One photo of the thick film, beside a finished thin film.
        ((thick(30, 4, method="photos"), ThinTally(5000, 200)), 200_000),
        ((thick(99, 300), ThinTally(5000, 2)), 2640),
        ((thick(30, 4, method="photos"), ThinTally(900, 36)), 60_000),
    ],
)
def test_a_count_that_stopped_early_gives_way_to_a_more_precise_one(counts, per_ul):
    found = finding(*counts)
    assert (found.per_ul, disputed(found.counts)) == (per_ul, [])


def test_counts_far_apart_all_stand_until_one_is_chosen():
    tallies = stated("seen", 300_000), ThinTally(2000, 4)
    found = finding(*tallies)
    assert (found.per_ul, found.urgent) == (300_000, True)
    assert {count.id for count in disputed(found.counts)} == {"thick-entered", "thin-eyepiece"}
    chosen = finding(*tallies, chosen="thin-eyepiece")
    assert (chosen.per_ul, chosen.urgent, chosen.films.thick.overruled) == (10_000, False, True)


def test_a_density_of_gametocytes_rests_on_the_count_that_saw_them():
    found = finding(thick(0, 500, gametocytes=5), thick(1, 9, method="photos"))
    assert (found.films.thick.gametocytes_per_ul, found.per_ul) == (80, 889)


def test_a_parasite_in_photos_outweighs_a_clear_count_of_the_thin_film():
    found = finding(CLEAR_THIN, ThinTally(2000, 1, method="photos"))
    assert (found.outcome, found.per_ul) == ("positive", 2500)
    assert [count.red_cells for count in found.other_counts] == [5000]


def test_counts_disagree_only_beyond_a_quarter_and_beyond_chance():
    large = finding(thick(40_000, 20_000))
    close = [
        n for n in (299, 300, 500, 501) if counts_agree(large, finding(thick(100 * n, 20_000)))
    ]
    assert close == [300, 500]
    small = finding(thick(12, 500))
    assert [n for n in (2, 6, 22, 30) if counts_agree(small, finding(thick(n, 500)))] == [6, 22]


@pytest.mark.parametrize("per_ul", [50, 200, 1000, 4000, 8000, 40_000, 250_000])
def test_two_faultless_readers_seldom_disagree(per_ul):
    draw = np.random.default_rng(0)

    def read():
        """Go field by field, each with 15 white cells on average, until the rule says stop."""
        seen = draw.poisson([15, 15 * per_ul / 8000], (100, 2)).cumsum(0)
        done = (seen[:, 1] > 0) & (seen[:, 0] >= np.where(seen[:, 1] >= 100, 200, 500))
        last = int(done.argmax()) if done.any() else 99
        return finding(ThickTally(last + 1, *map(int, seen[last])))

    assert sum(not findings_agree(read(), read()) for _ in range(400)) <= 0.05 * 400


@pytest.mark.parametrize(
    ("reference", "other", "agree"),
    [
        (finding(ThinTally(5000, 100)), finding(ThinTally(5000, 80)), True),
        (finding(ThinTally(5000, 20)), finding(ThinTally(5000, 40)), False),
        (finding(ThinTally(5000, 1)), finding(ThinTally(5000, 2)), True),
        (finding(ThinTally(5000, 1)), finding(CLEAR_THIN), False),
        (finding(ThinTally(5000, 250)), finding(ThinTally(5000, 249)), True),
        (finding(ThinTally(5000, 9, 1)), finding(ThinTally(5000, 10)), True),
        (finding(ThinTally(5000, 9, 6)), finding(ThinTally(5000, 10)), False),
        (finding(ThinTally(5000, 0, 1)), finding(ThinTally(5000, 1)), False),
        (finding(ThinTally(5000, 50), thick(500)), finding(ThinTally(5000, 48)), True),
        (finding(CLEAR_THICK), finding(CLEAR_THIN, CLEAR_THICK), True),
    ],
)
def test_findings_agree(reference, other, agree):
    assert findings_agree(reference, other) is agree


few = st.integers(0, 3) | st.integers(0, 3000)
thin_tallies = st.builds(ThinTally, few, few, st.integers(0, 2), unsure=st.integers(0, 1)).map(
    lambda each: replace(
        each, red_cells=each.red_cells + each.asexual + each.gametocytes + each.unsure
    )
)
thick_tallies = st.builds(ThickTally, st.integers(0, 150), few, few, st.integers(0, 2))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(*[st.none() | thin_tallies, st.none() | thick_tallies] * 2)
def test_rules_hold_for_any_counts_of_both_films(thin, thick, thin_photos, thick_photos):
    read = [each for each in (thin, thick) if each]
    read += [replace(each, method="photos") for each in (thin_photos, thick_photos) if each]
    found = finding(*read)
    alone = [finding(each) for each in read]
    assert found.urgent == any(each.urgent for each in alone)
    assert found.per_ul in [None, *(each.per_ul for each in alone)]
    assert found.has_gametocytes == any(each.gametocytes for each in read)
    assert (found.outcome == "positive") == any(each.asexual or each.gametocytes for each in read)
    if any(each.asexual for each in read):
        assert found.per_ul != 0
    if found.per_ul_high is not None:
        assert found.per_ul_low <= found.per_ul <= found.per_ul_high
    assert found.outcome == "positive" or not found.urgent
    assert Finding.from_dict(found.as_dict()) == found
    assert findings_agree(found, found)
