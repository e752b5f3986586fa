"""When one patient's next smear is due. Imports no Django."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from diagnosis.films import NONE_SEEN, POSITIVE
from diagnosis.patients import illness

SMEARS_IN_A_SERIES = 3
LAPSES_AFTER = timedelta(days=7)


@dataclass(frozen=True)
class Smear:
    slide_id: int
    taken_at: datetime
    # None until it is signed.
    outcome: str | None
    dismissed: bool = False
    urgent: bool = False
    # It belongs to an illness, so malaria is no longer being ruled out.
    is_in_illness: bool = False


@dataclass(frozen=True)
class Repeat:
    slide_id: int
    due_at: datetime
    # The repeat's place in its series, from 1. An inconclusive smear takes no place.
    number: int
    # It follows an urgent result, to see whether treatment works.
    is_follow_up: bool = False

    @property
    def is_due(self) -> bool:
        return self.due_at <= datetime.now(UTC)


def next_repeat(smears: Iterable[Smear], interval: timedelta, now: datetime) -> Repeat | None:
    """The smear that the latest sample calls for: a follow-up, a repeat, or none."""
    samples = _samples(smears, interval)
    signed = [smear for smear in samples[-1] if smear.outcome] if samples else []
    if urgent := [smear for smear in signed if smear.urgent]:
        due_at = urgent[-1].taken_at + interval
        is_open = not urgent[-1].dismissed and now <= due_at + LAPSES_AFTER
        return Repeat(urgent[-1].slide_id, due_at, 1, is_follow_up=True) if is_open else None
    if not signed or any(smear.outcome == POSITIVE or smear.dismissed for smear in samples[-1]):
        return None
    if any(smear.is_in_illness and smear.outcome == NONE_SEEN for smear in signed):
        return None
    clear = _clear_in_a_row(samples, max(illness.REPEAT_WITHIN, 2 * interval))
    due_at = signed[-1].taken_at + interval
    if clear >= SMEARS_IN_A_SERIES or now > due_at + LAPSES_AFTER:
        return None
    return Repeat(signed[-1].slide_id, due_at, clear + 1)


def _samples(smears: Iterable[Smear], interval: timedelta) -> list[list[Smear]]:
    """Slides made within half the interval are one sample: a second slide is not a repeat."""
    samples: list[list[Smear]] = []
    for smear in sorted(smears, key=lambda smear: (smear.taken_at, smear.slide_id)):
        if samples and smear.taken_at - samples[-1][0].taken_at < interval / 2:
            samples[-1].append(smear)
        else:
            samples.append([smear])
    return samples


def _clear_in_a_row(samples: list[list[Smear]], gap: timedelta) -> int:
    clear, previous = 0, samples[0][0].taken_at
    for sample in samples:
        outcomes = {smear.outcome for smear in sample}
        if sample[0].taken_at - previous > gap:
            clear = 0
        clear = 0 if POSITIVE in outcomes else clear + (NONE_SEEN in outcomes)
        previous = sample[0].taken_at
    return clear
