"""The interface that each kind of film implements, and what all films' counts have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from math import asinh, exp, hypot, log
from typing import Any, ClassVar, Self, TypedDict

POSITIVE = "positive"
NONE_SEEN = "none_seen"
INCONCLUSIVE = "inconclusive"
# The outcomes of a rapid test that is reported alone. No slide has one of these.
RAPID_OUTCOMES = REACTIVE, NOT_REACTIVE, INVALID = "reactive", "not_reactive", "invalid"
SHOW_MALARIA = (POSITIVE, REACTIVE)

# How a count was made. `ENTERED` is an outcome that was reported without its counts.
METHODS = EYEPIECE, ENTERED, PHOTOS = "eyepiece", "entered", "photos"


def gettext_noop(message: str) -> str:
    """Mark a text for the translation catalogue. Whoever shows it translates it."""
    return message


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The site's limits and the patient's blood counts, by which a slide is judged."""

    minimum_cells: int = 1000
    target_cells: int = 5000
    minimum_fields: int = 100
    urgent_percent: float = 5
    # The share of parasites that the models find in thin-film photos.
    sensitivity: float = 1.0
    # None where they were not measured.
    red_cells_per_ul: int | None = None
    white_cells_per_ul: int | None = None


@dataclass(frozen=True, kw_only=True)
class Sample:
    """What a count in photos rests on, where the reviewer judged only some of the cells."""

    suspects: int
    judged: int
    # Parasites that a reviewer confirmed. The count adds an estimate for the unjudged suspects.
    confirmed: int
    # Those that the models found in a thick film.
    white_cells: int
    white_cells_judged: int
    # The standard error that sampling adds, as a share of the density.
    error: float

    def widen(self, low: float, value: float, high: float) -> tuple[float, float]:
        """Add the sampling's error to a 95% interval that allows only for the counts' size."""
        if not low:
            return low, high
        # The error on a log scale. With a parasite or two, it can be many times the count.
        margin = asinh(1.96 * self.error)
        below, above = (hypot(log(end / value), margin) for end in (low, high))
        return value * exp(-below), value * exp(above)


@dataclass(frozen=True, kw_only=True)
class Tally:
    """The raw totals of one count of one film."""

    film: ClassVar[str]

    method: str = EYEPIECE
    # Of photos: unsure cells, and confirmed parasites in the photos that were rejected.
    unsure: int = 0
    set_aside: int = 0
    sample: Sample | None = None

    @property
    def doubt(self) -> str:
        """Why the cells that were seen rule out "none seen", or ""."""
        return "parasites_set_aside" if self.set_aside else "unsure_cells" if self.unsure else ""


@dataclass(frozen=True, kw_only=True)
class FilmCount:
    """What one count of one film showed. Densities are of asexual parasites, with 95% limits."""

    film: ClassVar[str]
    # The attribute that holds the cells against which the parasites were counted.
    reference: ClassVar[str]

    method: str
    outcome: str
    asexual: int = 0
    gametocytes: int = 0
    unsure: int = 0
    per_ul: int | None = None
    per_ul_low: int | None = None
    per_ul_high: int | None = None
    inconclusive_because: str = ""
    sample: Sample | None = None
    # It is far from the count that gives the density, and no longer stands.
    overruled: bool = False
    by_second_reader: bool = False

    @property
    def id(self) -> str:
        return f"{self.film}-{self.method}"

    @property
    def reference_cells(self) -> int:
        return int(getattr(self, self.reference))

    def with_gametocytes_of(self, other: Self) -> Self:
        return replace(self, gametocytes=other.gametocytes)


class Target(TypedDict):
    """A row of a stopping rule. The last row that the asexual parasites have reached applies."""

    from_asexual: int
    # The total that must reach the target, such as "white_cells".
    count: str
    target: int


class Film(ABC):
    """All that differs between a thin and a thick film."""

    name: ClassVar[str]
    title: ClassVar[str]
    count_class: ClassVar[type[FilmCount]]
    # The labels that a cell in a photo of this film can have, and those counted as its reference.
    labels: ClassVar[tuple[str, ...]]
    reference_labels: ClassVar[tuple[str, ...]]
    # The attribute of a count that holds the reference cells, and their usual number per µL.
    reference: ClassVar[str]
    assumed_per_ul: ClassVar[int]
    # Whether finding nothing in this film is enough to clear a slide.
    can_rule_out: ClassVar[bool]
    # The LOINC code and name of an examination of this film.
    loinc: ClassVar[tuple[str, str]]
    # Untranslated texts, to be filled in with the attributes of a count.
    parasite_text: ClassVar[str]
    counted_text: ClassVar[str]
    examined_text: ClassVar[str]
    basis_text: ClassVar[str]

    @abstractmethod
    def by_eye(self, totals: dict[str, Any]) -> list[Tally]:
        """The tallies in the totals that a reading stores for this film."""

    @abstractmethod
    def in_photos(self, photos: int, reference_cells: int, **seen: Any) -> Tally:
        """The tally of this many photos. `seen` has the totals that all films share."""

    @abstractmethod
    def assess(self, tally: Any, conditions: Conditions) -> FilmCount | None:
        """Work out the film's outcome and density. None if the film was not read."""

    @abstractmethod
    def cells_per_ul(self, conditions: Conditions) -> int:
        """The reference cells in a µL of this patient's blood: measured, or else assumed."""

    @abstractmethod
    def stopping_rule(self, conditions: Conditions) -> list[Target]:
        """When a reader may stop, as a table that a tally can look up without the server."""

    def target(self, asexual: int, conditions: Conditions) -> Target:
        return [row for row in self.stopping_rule(conditions) if row["from_asexual"] <= asexual][-1]

    def is_enough(self, count: FilmCount | None, conditions: Conditions) -> bool:
        """Whether the stopping rule is met, so that the reader need count no further."""
        if count is None or count.method == ENTERED:
            return count is not None
        row = self.target(count.asexual, conditions)
        return bool(getattr(count, row["count"]) >= row["target"])


def interval(hits: int, total: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval of a share, which holds for a single parasite."""
    from scipy.special import betaincinv  # Slow to import, and every command loads this module.

    rest = total - hits
    low = float(betaincinv(hits, rest + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(hits + 1, rest, 0.975)) if rest else 1.0
    return low, high
