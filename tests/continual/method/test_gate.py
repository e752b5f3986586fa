import pytest

from continual.method.gate import Comparison, Decision, SiteOutcome, Tolerance, decide, judge
from continual.method.tallies import Tally


def patient(found, false_alarms=2, count_error=0.0):
    """Of 10 infected cells and 1,000 healthy ones."""
    return Tally.of_field(found, 10 - found, false_alarms, 1000 - false_alarms, count_error)


SAME = (patient(8), patient(8))


@pytest.mark.parametrize(
    ("patients", "finding"),
    [
        ([(patient(7), patient(9))] * 5, SiteOutcome.HELPED),
        ([(patient(8, 5), patient(8, 1))] * 5, SiteOutcome.HELPED),
        ([(patient(7), patient(9))] * 4 + [SAME] * 4, SiteOutcome.MAY_BE_CHANCE),
        ([(patient(0), patient(10))] + [SAME] * 9, SiteOutcome.MAY_BE_CHANCE),
        ([(patient(7), patient(9))] * 4, SiteOutcome.TOO_FEW),
        ([], SiteOutcome.TOO_FEW),
        ([SAME] * 9, SiteOutcome.NO_BETTER),
        ([(patient(1), patient(4))] * 9, SiteOutcome.UNFIT),
        ([(patient(8, 400), patient(9, 300))] * 9, SiteOutcome.UNFIT),
        ([(patient(7), patient(10, 5))] * 9, SiteOutcome.MORE_FALSE_ALARMS),
        ([(patient(9, 9), patient(8, 0))] * 9, SiteOutcome.MISSES_MORE),
        ([(patient(7), patient(9, 2, -0.1))] * 9, SiteOutcome.COUNTS_WORSE),
    ],
)
def test_the_new_site_must_be_helped_beyond_chance(patients, finding):
    assert judge(Comparison(patients, is_new=True), Tolerance()) == finding


@pytest.mark.parametrize(
    ("patients", "pinned", "finding"),
    [
        ([(patient(8), patient(6))] + [SAME] * 9, False, SiteOutcome.UNHARMED),
        ([(patient(8), patient(5))] + [SAME] * 9, False, SiteOutcome.MISSES_MORE),
        ([(patient(8), patient(8, 4))] * 9, False, SiteOutcome.UNHARMED),
        ([(patient(8), patient(8, 5))] * 9, True, SiteOutcome.MORE_FALSE_ALARMS),
        ([(patient(8), patient(5))], False, SiteOutcome.TOO_FEW),
        ([(Tally(2, 0), Tally(0, 2))] * 6, False, SiteOutcome.MISSES_MORE),
        ([], False, SiteOutcome.TOO_FEW),
        ([], True, SiteOutcome.UNAFFECTED),
    ],
)
def test_no_other_site_may_be_harmed_beyond_the_tolerance(patients, pinned, finding):
    assert judge(Comparison(patients, is_pinned=pinned), Tolerance()) == finding


def test_one_site_can_hold_or_stop_a_candidate():
    assert (
        decide([SiteOutcome.HELPED, SiteOutcome.UNHARMED, SiteOutcome.UNAFFECTED]) == Decision.PASS
    )
    assert decide([SiteOutcome.HELPED, SiteOutcome.TOO_FEW]) == Decision.WAIT
    assert (
        decide([SiteOutcome.HELPED, SiteOutcome.TOO_FEW, SiteOutcome.MISSES_MORE]) == Decision.FAIL
    )
    assert decide([SiteOutcome.UNHARMED]) == decide([]) == Decision.WAIT
