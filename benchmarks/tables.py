"""Markdown tables, printed a row at a time."""

from collections.abc import Collection, Iterable


def print_heading(names: Collection[str]) -> None:
    print_row(names)
    print_row(["---"] * len(names))


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
