"""A place that the user marked."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from monai_nodule.arrays import Vector, vector
from monai_nodule.clinical.facts import UNSTATED, Facts
from monai_nodule.errors import InputError
from monai_nodule.scans.geometry import Geometry

Frame = Literal["lps", "ras", "voxel"]

MAX_POINTS = 10_000
_FARTHEST = 1e6


@dataclass(frozen=True, init=False)
class Point:
    """A named position in exactly one stated frame: there is no default.

    Point("F-1", lps=(72.0, 77.3, -191.1))
    Point("F-1", ras=(-72.0, -77.3, -191.1))
    Point("F-1", voxel=(367, 350, 64), facts=Facts(nodule_type="solid"))
    """

    name: str
    frame: Literal["lps", "voxel"]
    position: Vector
    facts: Facts

    def __init__(
        self,
        name: str = "",
        *,
        lps: Iterable[float] | None = None,
        ras: Iterable[float] | None = None,
        voxel: Iterable[float] | None = None,
        facts: Facts = UNSTATED,
    ) -> None:
        given = [values for values in (lps, ras, voxel) if values is not None]
        if len(given) != 1:
            raise InputError(f"Point {name!r} needs exactly one of lps, ras and voxel.")
        x, y, z = _three_numbers(given[0], name)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "facts", facts)
        object.__setattr__(self, "frame", "lps" if voxel is None else "voxel")
        object.__setattr__(self, "position", (x, y, z) if ras is None else (0.0 - x, 0.0 - y, z))

    @classmethod
    def in_frame(cls, frame: Frame, values: Iterable[float], name: str = "", facts: Facts = UNSTATED) -> Point:
        """Make a point whose frame is given by its name."""
        return cls(name, facts=facts, **{frame: values})

    def with_facts(self, facts: Facts) -> Point:
        """Return the point with `facts` added to those that it has."""
        return Point.in_frame(self.frame, self.position, self.name, self.facts | facts)

    def lps_in(self, geometry: Geometry) -> Vector:
        """Return the position in LPS mm. Only voxel indices need the scan's geometry."""
        return self.position if self.frame == "lps" else vector(geometry.lps_from_voxel(self.position))


def _three_numbers(values: Iterable[float], name: str) -> list[float]:
    try:
        numbers = [] if isinstance(values, str) else [float(value) for value in values]
    except (TypeError, ValueError, OverflowError):
        numbers = []
    if len(numbers) != 3 or not all(math.isfinite(number) and abs(number) < _FARTHEST for number in numbers):
        raise InputError(f"Point {name!r} needs three finite coordinates, and got {values!r:.80}.")
    return numbers
