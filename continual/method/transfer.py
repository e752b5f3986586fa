"""Average, backward and forward transfer, from the matrix P[t][i] of round t's model on site i.

`rounds[t]` is the site that round t learnt. When each site comes once, these are equations 1 to 3
of "Towards Field-Ready AI-based Malaria Diagnosis". None is undefined, and so is all that needs it.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean

Figure = float | None
Matrix = Sequence[Sequence[Figure]]


def average(matrix: Matrix, rounds: Sequence[int]) -> Figure:
    """The last model, over the sites learnt."""
    return _mean(matrix[-1][site] for site in dict.fromkeys(rounds))


def backward(matrix: Matrix, rounds: Sequence[int]) -> Figure:
    """How each earlier site has fared since its own latest round. Below zero, it was forgotten."""
    latest = {site: row for row, site in enumerate(rounds)}
    return _mean(
        _less(matrix[-1][site], matrix[row][site])
        for site, row in latest.items()
        if site != rounds[-1]
    )


def forward(matrix: Matrix, rounds: Sequence[int], random: Sequence[Figure]) -> Figure:
    """How far above random weights each later site stood, just before its first round."""
    return _mean(
        _less(matrix[rounds.index(site) - 1][site], random[site])
        for site in dict.fromkeys(rounds)
        if site != rounds[0]
    )


def summarise(matrix: Matrix, rounds: Sequence[int], random: Sequence[Figure]) -> dict[str, Figure]:
    return {
        "average": average(matrix, rounds),
        "bwt": backward(matrix, rounds),
        "fwt": forward(matrix, rounds, random),
    }


def _less(one: Figure, other: Figure) -> Figure:
    return None if one is None or other is None else one - other


def _mean(figures: Iterable[Figure]) -> Figure:
    listed = list(figures)
    known = [figure for figure in listed if figure is not None]
    return fmean(known) if known and len(known) == len(listed) else None
