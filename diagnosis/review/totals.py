"""Adding up a reading: what each field contributes, and the finding that follows from the sum."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from diagnosis import films
from diagnosis.films import ENTERED, FILMS, NONE_SEEN, POSITIVE, THICK, THIN
from diagnosis.models import Reading
from diagnosis.review.questions import OPEN, Candidate, Questions
from diagnosis.review.sampling import PAGE, interleave

WAITING, FAILED, FLAGGED, REJECTED, CHECKED = "waiting", "failed", "flagged", "rejected", "checked"
UNCOUNTED = (WAITING, FAILED, REJECTED)


class FieldTotal(NamedTuple):
    """One field's part in a reading. It is stored as a JSON list in `Reading.cached_totals`."""

    field_id: int
    # One of the constants above, or "" for an analysed field that needs no attention.
    status: str
    film: str
    # The counts are zero unless the field is counted. Reference cells are those that parasites
    # are counted against: red cells in a thin film, and white cells in a thick one.
    reference: int = 0
    asexual: int = 0
    gametocytes: int = 0
    unsure: int = 0
    confirmed_singly: int = 0
    # Confirmed parasites in a rejected field.
    set_aside: int = 0
    sensitivity: float = 1.0
    # The models' suspects, and a thick film's white cells: each a `Candidate`.
    suspects: Sequence[Sequence[Any]] = ()
    white_cells: Sequence[Sequence[Any]] = ()
    # The cells that a microscopist called infected or unsure, which a reviewer must decide.
    proposals: Sequence[str] = ()


class Totals:
    """A reading's counts and finding, worked out without loading any cell."""

    def __init__(self, reading: Reading, fields: Iterable[FieldTotal]) -> None:
        self.reading, self.slide = reading, reading.slide
        self.fields = {each.field_id: each for each in fields}

    def sum(self, name: str, film: films.Film | None = None) -> int:
        return sum(getattr(each, name) for each in self._of(film))

    def _of(self, film: films.Film | None) -> list[FieldTotal]:
        return [each for each in self.fields.values() if film is None or each.film == film.name]

    def needed_ids(self, status: str) -> list[int]:
        """The fields in this state, among the photos that the result needs."""
        needed = {film.name for film in self.counted_in_photos}
        return [pk for pk in self.field_ids(status) if self.fields[pk].film in needed]

    def field_ids(self, *statuses: str) -> list[int]:
        return [pk for pk, each in self.fields.items() if each.status in statuses]

    @property
    def parasites(self) -> int:
        """Those confirmed in the photos that count."""
        return self.sum("asexual") + self.sum("gametocytes")

    @cached_property
    def tallies(self) -> list[films.Tally]:
        return [*self.reading.tallies, *map(self.in_photos, FILMS.values())]

    def in_photos(self, film: films.Film) -> films.Tally:
        names = ("asexual", "gametocytes", "unsure", "set_aside")
        seen, questions = {name: self.sum(name, film) for name in names}, self.questions[film]
        own = [each for each in self._of(film) if each.status not in UNCOUNTED]
        is_reviewed = questions.is_answered and all(each.status != FLAGGED for each in own)
        if film not in self.counted_in_photos and not is_reviewed:
            return film.in_photos(0, 0, **seen)
        return questions.count(film, len(own), self.sum("reference", film), **seen)

    @cached_property
    def questions(self) -> dict[films.Film, Questions]:
        """In the order of asking. A sampled film leads, since its first page is short."""

        def listed(film: films.Film, name: str) -> list[Candidate]:
            return [Candidate(*row) for each in self._of(film) for row in getattr(each, name)]

        is_check = self.reading.kind == Reading.Kind.FIELD_CHECK
        found = {
            film: Questions(listed(film, "suspects"), listed(film, "white_cells"), is_check)
            for film in FILMS.values()
        }
        return dict(sorted(found.items(), key=lambda item: not item[1].is_sampled))

    @cached_property
    def _finished_by_eye(self) -> dict[films.Film, str]:
        """The outcome of each film whose count at the eyepiece has met its stopping rule.

        Parasites that were only reported as seen leave the density to the photos.
        """
        counts = films.assess(self.conditions, self.reading.tallies).films
        return {
            film: count.outcome
            for film, count in counts
            if count.outcome in (POSITIVE, NONE_SEEN)
            and film.is_enough(count, self.conditions)
            and (count.method != ENTERED or count.per_ul is not None)
        }

    @cached_property
    def counted_in_photos(self) -> list[films.Film]:
        """The films whose photos the result needs, so that they must be reviewed.

        A finished count by eye spares that, as a clear thick film does for both, until the
        reviewer confirms a parasite in the photos.
        """
        finished = self._finished_by_eye
        return [
            film
            for film in self.questions
            if self._parasites_in(film)
            or not (film in finished or finished.get(THICK) == NONE_SEEN)
        ]

    def _parasites_in(self, film: films.Film) -> int:
        return self.sum("asexual", film) + self.sum("gametocytes", film)

    @cached_property
    def second_look(self) -> list[Candidate]:
        """One page of the best suspects, in films where the eye found no parasite."""
        lists = [
            self.questions[film].best_first
            for film in FILMS.values()
            if film not in self.counted_in_photos and self._finished_by_eye.get(film) != POSITIVE
        ]
        chosen = set(islice(interleave(lists), PAGE))
        return [cell for each in lists for cell in each if cell in chosen]

    @cached_property
    def asked(self) -> dict[str, Candidate]:
        """The models' cells that the bench has asked about so far, answered or not.

        A page asks one thing: one film's suspects, then the other's, and last the white cells.
        """
        cells, needed = list(self.second_look), self.counted_in_photos
        for film in needed:
            cells += (own := self.questions[film]).asked
            if own.is_sampled and any(each.answer == OPEN for each in own.asked):
                break
        if all(self.questions[film].is_answered for film in needed):
            for film in filter(self._parasites_in, needed):
                cells += self.questions[film].white_cell_page
        return {each.ref: each for each in cells}

    @cached_property
    def undecided(self) -> set[str]:
        """The cells that a reviewer must decide now. Deciding them may bring more."""
        proposed = {ref for each in self.fields.values() for ref in each.proposals}
        return proposed | {ref for ref, each in self.asked.items() if each.answer <= OPEN}

    @property
    def left_open(self) -> int:
        """How many cells may yet raise the count: while a film has pages to come, all unjudged."""
        needed = (self.questions[film] for film in self.counted_in_photos)
        suspects = (cell for each in needed if not each.is_answered for cell in each.suspects)
        return len(self.undecided | {cell.ref for cell in suspects if cell.answer <= OPEN})

    @property
    def is_paged(self) -> bool:
        """Whether the cells come page by page, and not all at once as on a small slide."""
        return bool(self.second_look) or any(
            self.questions[film].is_sampled for film in self.counted_in_photos
        )

    @cached_property
    def sensitivity(self) -> float:
        """That of the least sensitive thin-film model that took part."""
        return max(0.01, min((each.sensitivity for each in self._of(THIN)), default=1.0))

    @cached_property
    def conditions(self) -> films.Conditions:
        site = self.slide.site
        return films.Conditions(
            minimum_cells=site.minimum_cells,
            target_cells=site.target_cells,
            minimum_fields=site.negative_fields,
            urgent_percent=site.urgent_percent,
            sensitivity=self.sensitivity,
            red_cells_per_ul=self.slide.red_cells_per_ul,
            white_cells_per_ul=self.slide.white_cells_per_ul,
        )

    @cached_property
    def finding(self) -> films.Finding:
        return self.finding_by("")

    def finding_by(self, chosen: str) -> films.Finding:
        """The finding if the signer chooses the count with this id."""
        return films.assess(self.conditions, self.tallies, self.reading.species, chosen)
