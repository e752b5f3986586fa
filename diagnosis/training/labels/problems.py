"""What is wrong with a labelled set, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from diagnosis.training.labels.fields import LabelError

MOST_IN_ONE_ERROR = 20
# A line's number, a record's name, or None for the whole file.
Place = int | str | None


class Fault(Exception):
    """One row or record cannot be used. Its reader knows the place, and goes on to the next."""


@dataclass(frozen=True)
class Problem:
    file: Path
    place: Place
    message: str

    def __str__(self) -> str:
        place = {int: ":{}", str: ": {}"}.get(type(self.place), "").format(self.place)
        text = f"{self.file}{place}: {self.message}"
        # Names come from strangers' files, and go to a terminal.
        return "".join(each if each.isprintable() else "?" for each in text)


def quote(value: object) -> str:
    text = str(value)
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def explain(error: Fault | ValidationError) -> str:
    if isinstance(error, Fault):
        return str(error)
    first = error.errors()[0]
    if not first["loc"]:
        return "This record is not a JSON object."
    return f"{first['loc'][0]}: {first['msg']}."


def raise_any(problems: Sequence[Problem]) -> None:
    lines = [str(problem) for problem in problems[:MOST_IN_ONE_ERROR]]
    if more := len(problems) - len(lines):
        lines.append(f"... and {more} more.")
    if lines:
        raise LabelError("\n".join(lines))
