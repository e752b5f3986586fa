"""The models' own call of a whole film: positive or not, and a density. It is never a result.

Nearly every healthy slide has false alarms, and some patients have far more than others. So a film
is positive only if it has more suspects than a healthy patient is likely to have in as much blood.
The threshold follows the spread between patients, as Delahunt et al. (2024) advise.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, TypeVar

from diagnosis.films import FILMS, NONE_SEEN, POSITIVE
from diagnosis.vision.analysis import INFECTED, THICK, THIN, Analysis, Cell

# A suspect with this score is a strong one. A few of them tell more than many weak ones.
STRONG_SCORE = 0.9
# The share of healthy patients that each of the two counts may call positive.
FALSE_CALLS = 0.04
# A fit starts from the rule before it, which weighs as much as this many patients.
PRIOR_PATIENTS = 4
# A few patients may be alike by luck, so a spread is never taken as less than this.
LEAST_SPREAD = 0.5
# A photo with one of these flags may not show the film that it was read as, or any blood.
NO_FILM = {"unknown_film", "not_thin_smear", "no_red_cells", "not_thick_film", "nothing_stained"}


class _Flagged(Protocol):
    @property
    def flags(self) -> Sequence[str]: ...


Photo = TypeVar("Photo", bound=_Flagged)


class Counts(NamedTuple):
    """What the models saw in one film of one patient."""

    suspects: int
    strong: int
    # The amount of blood: red cells in a thin film, and white cells in a thick one.
    reference: int

    @classmethod
    def of(cls, analysis: Analysis) -> Self:
        cells, reference = analysis.cells, FILMS[analysis.film].reference
        return cls(analysis.infected, sum(map(is_strong, cells)), getattr(analysis, reference))

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> Self:
        return cls(*map(sum, zip((0, 0, 0), *parts, strict=True)))


class Call(NamedTuple):
    outcome: str
    # 0 unless it is positive. None if there was no reference cell to count against.
    per_ul: int | None


class FalseAlarms(NamedTuple):
    """Healthy patients' false alarms for each reference cell, as a gamma distribution."""

    mean: float
    # The standard deviation between patients, over the mean.
    spread: float

    def chance_of(self, count: int, reference: int) -> float:
        """The chance that a healthy patient has `count` or more, which is negative binomial."""
        from scipy.special import betainc  # Slow to import, and every command loads this module.

        expected, shape = self.mean * max(reference, 1), self.spread**-2
        return float(betainc(count, shape, expected / (expected + shape))) if count else 1.0

    def refitted(self, patients: Sequence[tuple[int, int]]) -> "FalseAlarms":
        """Move toward these patients' (false alarms, reference cells), by the method of moments."""
        blood = sum(reference for _count, reference in patients)
        if not blood:
            return self
        usual = blood / len(patients)
        alarms = sum(count for count, _reference in patients) + PRIOR_PATIENTS * self.mean * usual
        mean = alarms / (blood + PRIOR_PATIENTS * usual)
        # What varies beyond the luck of counting, which alone gives a variance equal to the mean.
        excess = sum((count - mean * cells) ** 2 - mean * cells for count, cells in patients)
        prior = PRIOR_PATIENTS * (mean * usual) ** 2
        scale = sum((mean * cells) ** 2 for _count, cells in patients)
        variance = (max(excess, 0) + prior * self.spread**2) / (scale + prior)
        return FalseAlarms(float(f"{mean:.3g}"), round(max(math.sqrt(variance), LEAST_SPREAD), 2))


@dataclass(frozen=True)
class SlideRule:
    film: str
    suspects: FalseAlarms
    strong: FalseAlarms
    # The share of parasites that are suspects.
    sensitivity: float

    @classmethod
    def of(cls, film: str, false_alarms: Sequence[Sequence[float]], sensitivity: float) -> Self:
        """Make a bundle's rule. One that was sealed without `false_alarms` gets its film's."""
        suspects, strong = (FalseAlarms(*each) for each in false_alarms or USUAL_FALSE_ALARMS[film])
        return cls(film, suspects, strong, sensitivity)

    def refitted(self, healthy: Sequence[Counts]) -> "SlideRule":
        """Adjust the rule to what the models saw in patients who had no parasite."""
        seen = [each for each in healthy if each.reference]
        suspects = self.suspects.refitted([(each.suspects, each.reference) for each in seen])
        strong = self.strong.refitted([(each.strong, each.reference) for each in seen])
        return SlideRule(self.film, suspects, strong, self.sensitivity)

    def call(self, counts: Counts, cells_per_ul: int | None = None) -> Call:
        """`cells_per_ul` is the patient's count of the reference cells, if it was measured."""
        chance = min(
            self.suspects.chance_of(counts.suspects, counts.reference),
            self.strong.chance_of(counts.strong, counts.reference),
        )
        if chance >= FALSE_CALLS:
            return Call(NONE_SEEN, 0)
        if not counts.reference:
            return Call(POSITIVE, None)
        found = max(
            counts.suspects - self.suspects.mean * counts.reference,
            counts.strong - self.strong.mean * counts.reference,
        )
        share = found / max(self.sensitivity, 0.1) / counts.reference
        if self.film == THIN:
            share = min(share, 1)
        return Call(POSITIVE, math.ceil(share * (cells_per_ul or FILMS[self.film].assumed_per_ul)))


# Of all suspects, and of strong ones. The thin film's are those of release 0.3.0's starter on 19
# healthy training patients, with a wider spread for other labs. The thick film's are rough.
USUAL_FALSE_ALARMS = {THIN: ((0.0035, 0.7), (0.00025, 1.2)), THICK: ((1.3, 0.8), (0.03, 1.2))}


def photos_to_call(photos: Sequence[Photo]) -> Sequence[Photo]:
    """Keep the photos with no fault in the image. If there is none, keep all that show a film."""
    sound = [each for each in photos if not each.flags]
    return sound or [each for each in photos if NO_FILM.isdisjoint(each.flags)]


def is_strong(cell: Cell) -> bool:
    return cell.label == INFECTED and cell.p_infected >= STRONG_SCORE
