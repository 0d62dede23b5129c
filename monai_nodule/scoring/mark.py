"""What is to be scored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from monai_nodule.clinical.facts import UNSTATED, Facts
from monai_nodule.errors import InputError
from monai_nodule.points.point import Point
from monai_nodule.scans.opening import open_scan
from monai_nodule.scans.scan import Scan


@dataclass(frozen=True, kw_only=True, slots=True)
class Mark:
    """One nodule as the user marked it, by a point, a mask or both.

    Attributes:
        image: the scan as the user named it.
        path: where that scan is.
        series: which of several DICOM series is meant.
        frame_hints: whether to look for a nodule in the other frames if the point misses.
        problem: why the row that this came from can't be used.
        columns: that row's other cells, which no score depends on.
    """

    name: str
    image: str
    path: Path
    series: str | None = None
    patient_id: str | None = None
    point: Point | None = None
    mask: Path | None = None
    facts: Facts = UNSTATED
    frame_hints: bool = True
    problem: str | None = None
    columns: dict[str, str] = field(default_factory=dict, repr=False, compare=False)


def marks_from_points(image: str, points: Iterable[Point], *, series: str | None = None) -> list[Mark]:
    """Points without a name are numbered."""
    return [
        Mark(
            name=point.name or str(number), image=image, path=Path(image), series=series, point=point, facts=point.facts
        )
        for number, point in enumerate(points, 1)
    ]


def with_scans(marks: Iterable[Mark]) -> Iterator[tuple[Mark, Scan | str]]:
    """Each mark with its open scan, or with why there is none. Neighbours on one scan share it."""

    @lru_cache(1)
    def opened(path: Path, series: str | None) -> Scan | str:
        try:
            return open_scan(path, series=series)
        except InputError as error:
            return str(error)

    return ((mark, mark.problem or opened(mark.path, mark.series)) for mark in marks)
