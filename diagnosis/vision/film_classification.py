"""Tells from a photo whether it shows a thin or a thick film, and runs that film's models."""

from collections.abc import Callable

from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser, Observation
from diagnosis.vision.quality import Quality
from diagnosis.vision.thick_quality import NOT_THICK_FILM, NOTHING_STAINED

# With this many red cells, found this surely, the thick film's models are not asked.
PLAIN_CELLS, PLAIN_SCORE, PLAIN_COVER = 12, 0.65, 0.1


def observe_any(
    data: bytes, analyser_for: Callable[[str], Analyser], film: str = ""
) -> tuple[Analyser, Picture, Observation]:
    """Observe a file as `film` or, without one, as the film that it shows.

    A photo that shows neither is taken as thin, whose flags then say what is wrong with it.
    """
    analyser = analyser_for(film or THIN)
    picture, seen = analyser.observe_file(data)
    if film or _is_plainly_thin(seen):
        return analyser, picture, seen
    thick = analyser_for(THICK)
    thick_picture, thick_seen = thick.observe_file(data)
    if {NOT_THICK_FILM, NOTHING_STAINED} & set(thick_seen.flags):
        return analyser, picture, seen
    return thick, thick_picture, thick_seen


def _is_plainly_thin(seen: Observation) -> bool:
    quality = seen.quality
    return (
        isinstance(quality, Quality)
        and quality.red_cells >= PLAIN_CELLS
        and quality.cell_score >= PLAIN_SCORE
        and quality.stained * quality.explained >= PLAIN_COVER
    )
