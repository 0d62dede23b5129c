"""The server's answers for one volume, as they are kept in the scene."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from LungNoduleScoreLib.volumes import SAME_MM, Snapshot

FORMAT_VERSION = 1
_ATTRIBUTE = "LungNoduleScore.Answers"


class LaterFormatError(Exception):
    """The scene's results can't be read, and so mustn't be written over."""


def read_attribute(node: Any, name: str, version: int) -> dict[str, Any]:
    """Return the JSON in a node's attribute. Raises `LaterFormatError` if its format is above `version`."""
    stored = dict(json.loads(node.GetAttribute(name) or "{}"))
    if stored.get("format_version", 0) > version:
        raise LaterFormatError("This scene's scores are from a later version of the extension. Update it.")
    return stored


class Answers:
    """By control point ID. An answer counts only for the voxels, the geometry and the position that it was given for.

    Each is a nodule of the server's result, with that result's `model`, `patient` and `notes` added, and the
    `question` that it answers.
    """

    def __init__(self, points: Any, snapshot: Snapshot) -> None:
        self._points = points
        self._scan = {"checksum": snapshot.checksum, "affine_lps": snapshot.affine_lps.tolist()}
        stored = read_attribute(points, _ATTRIBUTE, FORMAT_VERSION)
        same_scan = stored.get("checksum") == snapshot.checksum and _same(stored["affine_lps"], snapshot.affine_lps)
        self._nodules: dict[str, dict[str, Any]] = stored["nodules"] if same_scan else {}

    def get(self, point_id: str, lps: list[float]) -> dict[str, Any] | None:
        """Return the point's answer if it was given for this LPS position."""
        nodule = self._nodules.get(point_id)
        return nodule if nodule and _same(nodule["point_lps"], lps) else None

    def store(self, nodules: dict[str, dict[str, Any]]) -> None:
        """Replaces all answers."""
        if nodules != self._nodules:
            self._nodules = nodules
            document = {"format_version": FORMAT_VERSION, **self._scan, "nodules": nodules}
            self._points.SetAttribute(_ATTRIBUTE, json.dumps(document))

    def add(self, nodules: dict[str, dict[str, Any]]) -> None:
        """Add answers to those that are kept."""
        self.store(self._nodules | nodules)


def _same(one: Any, other: Any) -> bool:
    return bool(np.allclose(one, other, rtol=1e-6, atol=SAME_MM))
