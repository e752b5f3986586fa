"""What a reading asks its reviewer about one film's photos, and the count that the answers give."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from diagnosis import films
from diagnosis.review import sampling
from diagnosis.review.sampling import LATE_STAGES, LEAST_USABLE, PAGE, SMALL, Plan
from diagnosis.vision.arrays import Array

# What was said of a cell. A microscopist's proposal is the negative of one of these.
OPEN, NO, YES, GAMETOCYTE = range(4)
# Where the models name no late stage, so many of the largest suspects are always asked about.
LARGEST = 3
CELLS_IN_A_FIELD = 1_000_000


class Candidate(NamedTuple):
    """A suspect or white cell of the models'. It is stored as a JSON list."""

    field_id: int
    position: int
    answer: int
    score: float = 0
    area: int = 0
    # The models suggest a gametocyte or a late stage.
    is_late: bool = False

    @property
    def ref(self) -> str:
        return f"{self.field_id}:{self.position}"


class Questions:
    """With `is_exhaustive`, as in the check of a whole field, nothing is sampled."""

    def __init__(
        self, suspects: Sequence[Candidate], white_cells: Sequence[Candidate], is_exhaustive: bool
    ) -> None:
        self.suspects = sorted(suspects, key=lambda each: -each.score)
        self.is_exhaustive = is_exhaustive
        if self.is_sampled:
            self.suspects = self.best_first
        self.white_cells = [white_cells[i] for i in sampling.lots(_keys(white_cells)).argsort()]
        self.answers = np.array([each.answer for each in self.suspects], int)

    @property
    def is_sampled(self) -> bool:
        return len(self.suspects) > SMALL and not self.is_exhaustive

    @cached_property
    def best_first(self) -> list[Candidate]:
        """The order in which to choose some of the suspects. One photo cannot fill its start."""
        return [self.suspects[i] for i in self._ranked([each.score for each in self.suspects])]

    def _ranked(self, by: Sequence[float]) -> list[int]:
        photos = np.array([each.field_id for each in self.suspects])
        return list(map(int, sampling.ranking(np.array(by), _keys(self.suspects), photos)))

    @cached_property
    def plan(self) -> Plan:
        """By the reviewers' answers."""
        return Plan(_keys(self.suspects), self.answers > OPEN, self.answers > NO, self._late)

    @cached_property
    def asked(self) -> list[Candidate]:
        """The suspects that the count needs so far. A microscopist's proposals turn pages too."""
        if not self.is_sampled:
            return self.suspects
        plan = self.plan
        if (self.answers < OPEN).any():
            plan = replace(plan, judged=self.answers != OPEN, is_parasite=abs(self.answers) > NO)
        return [self.suspects[rank] for rank in plan.asked]

    @property
    def is_answered(self) -> bool:
        return all(each.answer > OPEN for each in self.asked)

    @property
    def white_cell_page(self) -> list[Candidate]:
        """Empty on a small slide, where they all lie right under the suspects."""
        is_large = self.is_sampled or (len(self.white_cells) > PAGE and not self.is_exhaustive)
        return self.white_cells[:PAGE] if is_large else []

    @property
    def in_order(self) -> list[Candidate]:
        """All suspects: those that the count needs, and then those to go on with."""
        rest = self.plan.reserve if self.is_sampled else []
        return list(
            dict.fromkeys([*self.asked, *(self.suspects[rank] for rank in rest), *self.suspects])
        )

    @property
    def weights(self) -> dict[str, float]:
        """How many suspects each one stands for, where that is more than itself."""
        weights = self.plan.weights if self.is_sampled else ()
        pairs = zip(self.suspects, weights, strict=False)
        return {each.ref: float(weight) for each, weight in pairs if weight > 1}

    def count(self, film: films.Film, photos: int, reference: int, **seen: int) -> films.Tally:
        """The tally of the photos: the confirmed cells, and an estimate for the unjudged."""
        confirmed = seen["asexual"] + seen["gametocytes"]
        more, error = self._unjudged_parasites
        false_white_cells, white_error = self._unjudged_false_white_cells
        gametocytes = round(more * self._gametocyte_share)
        seen["gametocytes"] += gametocytes
        seen["asexual"] += more - gametocytes
        sample = None
        if error or false_white_cells:
            sample = films.Sample(
                suspects=len(self.suspects),
                judged=int(self.plan.judged.sum()),
                confirmed=confirmed,
                white_cells=len(self.white_cells),
                white_cells_judged=sum(each.answer > OPEN for each in self.white_cells),
                error=round(hypot(error / max(confirmed + more, 1), white_error), 3),
            )
        return film.in_photos(photos, reference - false_white_cells, sample=sample, **seen)

    @cached_property
    def _unjudged_parasites(self) -> tuple[int, float]:
        """With its standard error. Until the first page is answered there is no estimate."""
        plan = self.plan
        if not self.is_sampled or plan.judged.all() or plan.usable.sum() < LEAST_USABLE:
            return 0, 0
        value, error = plan.estimate
        return round(value - plan.is_parasite.sum()), error

    @property
    def _gametocyte_share(self) -> float:
        """Among the parasites of the sample. Those asked about for their looks would raise it."""
        drawn = self.answers[self.plan.usable & self.plan.is_parasite] if self.is_sampled else ()
        if len(drawn):
            return float(np.mean(drawn == GAMETOCYTE))
        return float(YES not in self.answers)

    @property
    def _unjudged_false_white_cells(self) -> tuple[int, float]:
        """How many of the unjudged white cells are none, and the count's relative error."""
        answers = np.array([each.answer for each in self.white_cells], int)
        drawn = answers[np.logical_and.accumulate(answers > OPEN)]
        rest = int((answers == OPEN).sum())
        if len(drawn) < PAGE or not rest:
            return 0, 0
        share = np.mean(drawn == NO)
        false = np.clip(share * len(answers) - (abs(answers) == NO).sum(), 0, rest)
        # Half a false cell is added, since a page with none does not prove that there is none.
        share = (share * len(drawn) + 0.5) / (len(drawn) + 1)
        return round(false), sqrt(share / (1 - share) / len(drawn) * rest / len(answers))

    @property
    def _late(self) -> tuple[int, ...]:
        """The likeliest late stages. Where the models name no stage, they are the largest."""
        late = [rank for rank, each in enumerate(self.suspects) if each.is_late][:LATE_STAGES]
        return tuple(late or self._ranked([each.area for each in self.suspects])[:LARGEST])


def _keys(cells: Sequence[Candidate]) -> Array:
    return np.array([each.field_id * CELLS_IN_A_FIELD + each.position for each in cells], np.int64)
