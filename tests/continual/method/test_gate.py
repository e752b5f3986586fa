import pytest

from continual.method.gate import Comparison, Finding, Tolerance, Verdict, decide, judge
from continual.method.tallies import Tally


def patient(found, false_alarms=2, count_error=0.0):
    """Of 10 infected cells and 1,000 healthy ones."""
    return Tally.of_field(found, 10 - found, false_alarms, 1000 - false_alarms, count_error)


SAME = (patient(8), patient(8))


@pytest.mark.parametrize(
    ("patients", "finding"),
    [
        ([(patient(7), patient(9))] * 5, Finding.HELPED),
        ([(patient(8, 5), patient(8, 1))] * 5, Finding.HELPED),
        ([(patient(7), patient(9))] * 4 + [SAME] * 4, Finding.MAY_BE_CHANCE),
        ([(patient(0), patient(10))] + [SAME] * 9, Finding.MAY_BE_CHANCE),
        ([(patient(7), patient(9))] * 4, Finding.TOO_FEW),
        ([], Finding.TOO_FEW),
        ([SAME] * 9, Finding.NO_BETTER),
        ([(patient(1), patient(4))] * 9, Finding.UNFIT),
        ([(patient(8, 400), patient(9, 300))] * 9, Finding.UNFIT),
        ([(patient(7), patient(10, 5))] * 9, Finding.MORE_FALSE_ALARMS),
        ([(patient(9, 9), patient(8, 0))] * 9, Finding.MISSES_MORE),
        ([(patient(7), patient(9, 2, -0.1))] * 9, Finding.COUNTS_WORSE),
    ],
)
def test_the_new_site_must_be_helped_beyond_chance(patients, finding):
    assert judge(Comparison(patients, is_new=True), Tolerance()) == finding


@pytest.mark.parametrize(
    ("patients", "pinned", "finding"),
    [
        ([(patient(8), patient(6))] + [SAME] * 9, False, Finding.UNHARMED),
        ([(patient(8), patient(5))] + [SAME] * 9, False, Finding.MISSES_MORE),
        ([(patient(8), patient(8, 4))] * 9, False, Finding.UNHARMED),
        ([(patient(8), patient(8, 5))] * 9, True, Finding.MORE_FALSE_ALARMS),
        ([(patient(8), patient(5))], False, Finding.TOO_FEW),
        ([(Tally(2, 0), Tally(0, 2))] * 6, False, Finding.MISSES_MORE),
        ([], False, Finding.TOO_FEW),
        ([], True, Finding.UNAFFECTED),
    ],
)
def test_no_other_site_may_be_harmed_beyond_the_tolerance(patients, pinned, finding):
    assert judge(Comparison(patients, is_pinned=pinned), Tolerance()) == finding


def test_one_site_can_hold_or_stop_a_candidate():
    assert decide([Finding.HELPED, Finding.UNHARMED, Finding.UNAFFECTED]) == Verdict.PASS
    assert decide([Finding.HELPED, Finding.TOO_FEW]) == Verdict.WAIT
    assert decide([Finding.HELPED, Finding.TOO_FEW, Finding.MISSES_MORE]) == Verdict.FAIL
    assert decide([Finding.UNHARMED]) == decide([]) == Verdict.WAIT
