"""Slicer's `.mrk.json` files."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from monai_nodule.errors import InputError
from monai_nodule.points.point import Frame, Point

logger = logging.getLogger(__name__)

FRAMES: dict[str, Frame] = {"LPS": "lps", "RAS": "ras"}
_UNPLACED = ("undefined", "preview", "missing")
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001, "µm": 0.001, "cm": 10.0, "m": 1000.0}


def note_unplaced(name: str, path: Path) -> None:
    """Log that a point which was listed but never placed is skipped."""
    logger.warning("Skipped %r in %s: it is listed, but is no placed point.", name, path)


def points_from_markups(document: dict[str, Any], path: Path) -> Iterator[Point]:
    """Each point of a point list, the midpoint of a line and the centre of an ROI."""
    for markup in document["markups"]:
        stated = markup.get("coordinateSystem")
        if stated not in FRAMES:
            raise InputError(f"{path} gives its coordinateSystem as {stated!r}; expected LPS or RAS.")
        units = markup.get("coordinateUnits", "mm")
        unit = units[0] if isinstance(units, list) else units
        if unit not in _MM_PER_UNIT:
            raise InputError(f"{path} gives its coordinateUnits as {unit!r}; expected mm or um.")
        for name, position in _marks(markup, path):
            yield Point.in_frame(FRAMES[stated], (np.array(position, dtype=float) * _MM_PER_UNIT[unit]).tolist(), name)


def _marks(markup: dict[str, Any], path: Path) -> Iterator[tuple[str, Any]]:
    placed = []
    for point in markup.get("controlPoints", []):
        name, status = str(point.get("label") or ""), point.get("positionStatus", "defined")
        if status == "defined":
            placed.append((name, point["position"]))
        elif status in _UNPLACED:
            note_unplaced(name, path)
        else:
            raise InputError(f"{path} gives the positionStatus of {name!r} as {status!r}; expected 'defined'.")
    kind = markup.get("type", "Fiducial")
    name = str(markup.get("name") or (placed[0][0] if placed else ""))
    if kind == "Fiducial":
        yield from placed
    elif kind == "Line":
        if len(placed) == 2:
            yield name, np.mean([position for _, position in placed], axis=0)
        elif placed:
            logger.warning("Skipped the line %r in %s: it has only one end.", name, path)
    elif kind == "ROI":
        if placed or ("controlPoints" not in markup and "center" in markup):
            yield name, markup["center"] if "center" in markup else placed[0][1]
    else:
        raise InputError(f"{path} holds a markup of type {kind!r}; mark a nodule with a point, a line or an ROI.")
