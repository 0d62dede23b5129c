"""What is to be scored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from monai_nodule.points.point import Point


@dataclass(frozen=True, kw_only=True)
class Mark:
    """One nodule as the user marked it, by a point, a mask or both.

    Attributes:
        image: the scan as the user named it.
        path: where that scan is.
        series: which of several DICOM series is meant.
        problem: why the row that this came from can't be used.
    """

    name: str
    image: str
    path: Path
    series: str | None = None
    patient_id: str | None = None
    point: Point | None = None
    mask: Path | None = None
    problem: str | None = None


def marks_from_points(image: str, points: Iterable[Point], *, series: str | None = None) -> list[Mark]:
    """Points without a name are numbered."""
    return [
        Mark(name=point.name or str(number), image=image, path=Path(image), series=series, point=point)
        for number, point in enumerate(points, 1)
    ]
