"""A table of figures, and how its cells are worded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from monai_nodule.arrays import Bools, Floats
from monai_nodule.evaluation.metrics import interval


class Table:
    """The first of `rows` is the header."""

    def __init__(self, title: str, rows: Iterable[Sequence[object]]) -> None:
        self.title = title
        self.header, *self.rows = ([str(cell) for cell in row] for row in rows)

    def markdown(self) -> str:
        """Return the table under its title as a heading."""
        lines = (f"| {' | '.join(row)} |" for row in (self.header, ["---"] * len(self.header), *self.rows))
        return "\n".join([f"### {self.title}", "", *lines, ""])


def value(figure: float | Floats, form: str = ".3f") -> str:
    """Word a number, or a bootstrapped figure's value on all rows."""
    number = np.ravel(figure)[0]
    return "n/a" if np.isnan(number) else format(number, f"z{form}")


def span(figure: Floats) -> str:
    """Word a bootstrapped figure with its 95% interval."""
    return "n/a" if np.isnan(figure[0]) else "{} ({} to {})".format(*map(value, interval(figure)))


def share(hits: Bools, among: Bools) -> str:
    """Word the percentage of the rows `among` that are `hits`."""
    return f"{hits[among].mean():.1%}" if among.any() else "n/a"
