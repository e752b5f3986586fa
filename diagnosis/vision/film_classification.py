"""Tells from a photo whether it shows a thin or a thick film, and runs that film's models.

Each film needs evidence of its own: that a photo does not look like one is no sign of the other.
"""

from collections.abc import Callable
from dataclasses import replace

from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.film_evidence import FilmEvidence
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser, Glance, Observation

UNKNOWN_FILM = "unknown_film"
SURE, LIKELY = 0.8, 0.5
# What is no film at all goes to the thin film's models, whose flags say what is missing.
POSSIBLY_THICK = 0.2


def tell_film(evidence: FilmEvidence) -> str | None:
    """The film that a photo surely shows, if either."""
    return next((film for film in (THIN, THICK) if evidence.probabilities[film] >= SURE), None)


def likelier_film(evidence: FilmEvidence) -> str:
    chances = evidence.probabilities
    return THICK if chances[THICK] > max(chances[THIN], POSSIBLY_THICK) else THIN


def observe_any(
    data: bytes, analyser_for: Callable[[str], Analyser], film: str = ""
) -> tuple[Analyser, Picture, Observation]:
    """Observe a file as `film` or, without one, as the film that it shows.

    If neither fits, it is read as the likelier and flagged, so that a person decides.
    """
    glance = Glance.at(data)
    told, chances = film or tell_film(glance.evidence), glance.evidence.probabilities
    analyser = analyser_for(told or likelier_film(glance.evidence))
    picture, seen = analyser.observe_file(glance)
    # Red cells in which the thin film's models find no fault are evidence too.
    if not told and (chances[THIN] < LIKELY or seen.flags):
        seen = replace(seen, flags=(UNKNOWN_FILM, *seen.flags))
    return analyser, picture, seen
