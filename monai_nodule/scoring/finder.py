"""From a mark on a scan to a whole nodule's outline, with the checks on the way."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Vector, vector
from monai_nodule.errors import InputError
from monai_nodule.outline.outline import NotOutlinedError, Outline, Source
from monai_nodule.outline.outliner import Outliner
from monai_nodule.points.point import Point
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.mark import Mark
from monai_nodule.scoring.safeguards import around, check_in_view, check_slices, check_whole

_CLICK_MARGIN_MM = 2.0
_PADDING_MARGINS_MM = (2.0, 5.0)


@dataclass(frozen=True)
class Finder:
    """Outlines the nodule at a point or mask, and refuses one that the scan doesn't show whole."""

    outliner: Outliner

    def find(self, scan: Scan, mark: Mark, source: Source = "click") -> Outline:
        """A mark with both a point and a mask is outlined from `source`. Raises `NotOutlinedError`.

        Its message ends with the scan's warnings, since they may be why the mark missed.
        """
        try:
            return self._find(scan, mark, source)
        except NotOutlinedError as error:
            raise NotOutlinedError(error.status, " ".join([str(error), *scan.warnings])) from None
        except InputError as error:
            raise InputError(" ".join([str(error), *scan.warnings])) from None

    def _find(self, scan: Scan, mark: Mark, source: Source) -> Outline:
        click = mark.point.lps_in(scan.geometry) if mark.point else None
        if mark.mask and (source == "mask" or click is None):
            outline = self.outliner.of_mask(scan, mark.mask, click)
            check_whole(scan, outline)
            return outline
        if source == "mask" or click is None or mark.point is None:
            raise NotOutlinedError("unreadable", "There is no mask to score from. Add one, or leave out --from mask.")
        try:
            return self._at_click(scan, click)
        except NotOutlinedError as error:
            if error.status == "unreadable" or not mark.frame_hints:
                raise
            raise NotOutlinedError(error.status, f"{error}{self._hint(scan, mark.point)}") from None

    def _at_click(self, scan: Scan, click: Vector) -> Outline:
        extent = f"The scan spans {scan.geometry.describe_extent()} in LPS."
        if not scan.contains(np.array(click)):
            raise NotOutlinedError("outside_scan", f"The point lies outside the scan; check its frame. {extent}")
        check_slices(scan, around(np.array([click]), _CLICK_MARGIN_MM))
        try:
            outline = self.outliner.at_click(scan, click)
        except NotOutlinedError as error:
            # What padding leaves of a nodule often doesn't look like one.
            close_by = np.concatenate([around(np.array([click]), margin) for margin in _PADDING_MARGINS_MM])
            check_in_view(scan, close_by, f"{error} {extent}")
            raise NotOutlinedError(error.status, f"{error} {extent}") from None
        check_whole(scan, outline)
        return outline

    def _hint(self, scan: Scan, point: Point) -> str:
        """Says so if the same numbers mean a nodule in another frame. The frame is never switched."""
        x, y, z = point.position
        readings = {"millimetres in LPS": (x, y, z)}
        if point.frame == "lps":
            readings = {
                "the other frame (RAS for LPS, or the reverse)": (-x, -y, z),
                "voxel indices": vector(scan.geometry.lps_from_voxel([abs(x), abs(y), z])),
            }
        for name, click in readings.items():
            try:
                self._at_click(scan, click)
            except (NotOutlinedError, InputError):
                continue
            return f" Read as {name}, the same numbers do lie on a nodule."
        return ""
