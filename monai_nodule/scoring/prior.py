"""An earlier scan of the same patient, and which of its points belong to which of today's."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from monai_nodule.errors import InputError
from monai_nodule.points.point import Point
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.anatomy import Doubt, Lungs, doubt_about

_LONGEST_DAYS = 36_500
_BREATHING_MM = 50  # how far one nodule can move against the others between two scans


@dataclass(frozen=True)
class Pair:
    """A prior point with the name of one of today's. `doubt` says why the two may not be one nodule."""

    point: Point
    doubt: Doubt | None = None

    @property
    def mismatch(self) -> bool:
        """Whether the two are surely different nodules."""
        return bool(self.doubt and self.doubt.is_certain)


@dataclass(frozen=True)
class Prior:
    """An earlier scan with its points.

        scorer.score(scan, points, prior=Prior(open_scan("last-year/"), read_points("last-year.mrk.json")))

    Attributes:
        days: the time between the scans; by default it comes from DICOM's dates.
        ignore_dates: takes `days` even if the dates show the prior to be the later scan, as anonymised ones may.
    """

    scan: Scan
    points: Sequence[Point]
    days: int | None = None
    ignore_dates: bool = False

    def days_before(self, scan: Scan) -> int:
        """The days from the prior to `scan`. Refuses another patient's scan, and one that isn't earlier."""
        if difference := scan.exam.differs_in(self.scan.exam):
            raise InputError(f"The two scans are of different patients: they differ in {difference}.")
        dated = self._days_by_date(scan)
        if dated is not None and dated < 0:
            raise InputError(
                "The prior scan is the later of the two. Name the earlier scan first. If the dates were anonymised, "
                "state --days and --ignore-dates."
            )
        if self.days is not None:
            return _whole_days(self.days)
        if dated is None:
            raise InputError("A scan has no date to go by. State the days between the two, as with --days.")
        if not dated:
            raise InputError("The two scans have the same date. If the dates were anonymised, state --days.")
        return dated

    def warnings(self, scan: Scan) -> list[str]:
        """Says so if the stated days are not those between the scans' dates."""
        dated = self._days_by_date(scan)
        differ = dated and self.days not in (None, dated)
        return [f"The stated {self.days} days were used, though the scans' dates lie {dated} apart."] if differ else []

    def pairs(self, scan: Scan, points: Sequence[Point]) -> list[Pair | None]:
        """For each of today's points, the prior's of the same name, checked against the anatomy."""
        partners = self._by_name(points)
        places = {
            row: (point.lps_in(scan.geometry), partner.lps_in(self.scan.geometry))
            for row, (point, partner) in enumerate(zip(points, partners, strict=True))
            if partner
        }
        lungs, lungs_before = Lungs.of(scan), Lungs.of(self.scan)
        doubts = {row: doubt_about(lungs, now, lungs_before, before) for row, (now, before) in places.items()}
        moves = {row: np.subtract(*places[row]) for row in places if not doubts[row]}
        usual = np.median(list(moves.values()), axis=0) if moves else 0
        for row, move in moves.items():
            # Of two moves, each lies halfway from their median.
            if (apart := np.linalg.norm(move - usual) * (2 if len(moves) == 2 else 1)) > _BREATHING_MM:
                doubts[row] = Doubt(f"it would have moved {apart:.0f} mm against the other nodules")
        return [Pair(partner, doubts[row]) if partner else None for row, partner in enumerate(partners)]

    def unmatched(self, pairs: Sequence[Pair | None]) -> list[str]:
        """The names of the prior's nodules that are neither among today's nor stated to be resolved."""
        matched = {pair.point for pair in pairs if pair and not pair.mismatch}
        numbered = enumerate(self.points, 1)
        return [point.name or str(n) for n, point in numbered if point not in matched and not point.facts.resolved]

    def _by_name(self, points: Sequence[Point]) -> list[Point | None]:
        """Only a single point in each scan needs no name."""
        for side in (points, self.points):
            name, count = (Counter(map(_name, side)).most_common(1) or [("", 0)])[0]
            if count > 1:
                what = f"{count} points are named {name!r}" if name else f"{count} points have no name"
                raise InputError(f"Nodules are paired by name, and {what} in one scan. Give each its own.")
        earlier = {_name(point): point for point in self.points if point.name or len(points) == len(self.points) == 1}
        paired = [earlier.get(_name(point)) for point in points]
        if not any(paired):
            raise InputError("Nodules are paired by name, and the two scans' points share none. Rename them.")
        return paired

    def _days_by_date(self, scan: Scan) -> int | None:
        dates = scan.exam.date, self.scan.exam.date
        return (dates[0] - dates[1]).days if dates[0] and dates[1] and not self.ignore_dates else None


def _whole_days(days: Any) -> int:
    """Any kind of whole number counts, such as a NumPy integer or a pandas column's 90.0."""
    is_number = isinstance(days, Real) and not isinstance(days, bool)
    if not (is_number and 0 < days <= _LONGEST_DAYS and days % 1 == 0):
        raise InputError(f"The days between the scans must be from 1 to {_LONGEST_DAYS:,}, and are {days!r:.40}.")
    return int(days)


def _name(point: Point) -> str:
    """Names that look alike are alike."""
    return " ".join(unicodedata.normalize("NFKC", point.name).split())
