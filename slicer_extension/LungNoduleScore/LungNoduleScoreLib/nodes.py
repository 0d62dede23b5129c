"""The nodes that belong to one volume: the user's points, and the outlines and badges that show the answers."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from vtk.util.numpy_support import numpy_to_vtk

from LungNoduleScoreLib.rows import COLOURS, Row
from LungNoduleScoreLib.volumes import RAS_TO_LPS

_ROLE = "LungNoduleScore"
_POINT_LIST = "vtkMRMLMarkupsFiducialNode"
_POINTS, _OUTLINES = "Points", "Outlines"
_CALIPERS = {"LongAxis": "long_axis_lps", "ShortAxis": "short_axis_lps"}
_PRIOR = "PriorVolume", "PriorPoints"
_BADGES = {verdict: f"Badges{(verdict or 'unscored').title().replace('_', '')}" for verdict in COLOURS}


class Nodes:
    """They hang on the volume by node references, so they are saved with it and never pass to another volume.

    A point list has one colour for all of its points, so each verdict's labels are drawn by a locked list
    of badges at the same places.
    """

    def __init__(self, volume: Any) -> None:
        self.volume = volume

    @property
    def points(self) -> Any:
        """None until `create_points`."""
        return self._find(_POINTS)

    @property
    def outlines(self) -> Any:
        """The segmentation node, or None."""
        return self._find(_OUTLINES)

    @property
    def prior(self) -> tuple[Any, Any]:
        """The earlier volume and its point list, or None for either."""
        volume, points = (self.points and self.points.GetNodeReference(_ROLE + role) for role in _PRIOR)
        return volume, points

    def set_prior(self, volume: Any, points: Any) -> None:
        """Store the earlier volume and its point list."""
        for role, node in zip(_PRIOR, (volume, points), strict=True):
            self.create_points().SetNodeReferenceID(_ROLE + role, node.GetID() if node else None)

    def badges(self, verdict: str | None) -> Any:
        """Return the point list that draws this verdict's labels, or None."""
        return self._find(_BADGES[verdict])

    def create_points(self) -> Any:
        """Return the point list, which is made if there is none."""
        if not self.points:
            points = self._create(_POINTS, _POINT_LIST, "nodules")
            points.SetControlPointLabelFormat("N%d")
            display = points.GetDisplayNode()
            display.SetPointLabelsVisibility(False)
            display.SetGlyphType(display.Cross2D)
            display.SetGlyphScale(1.5)
            display.SetSelectedColor(1, 1, 1)
        return self.points

    def set_visible(self, visible: bool) -> None:
        """Show or hide all of the volume's nodes."""
        for node in self._all():
            node.SetDisplayVisibility(visible)

    def follow_volume(self) -> None:
        """Points and outlines move with the volume's transform."""
        for node in self._all():
            if node.GetTransformNodeID() != self.volume.GetTransformNodeID():
                node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())

    def remove_displays(self) -> None:
        """Removes what shows the answers; `show` can draw it again."""
        for node in self._all():
            if node is not self.points:
                slicer.mrmlScene.RemoveNode(node)

    def show(self, rows: Sequence[Row]) -> None:
        """Draw the rows' outlines and labels."""
        self._show_outlines([row for row in rows if row.outline])
        for verdict in COLOURS:
            self._show_badges(verdict, [row for row in rows if row.verdict == verdict])

    def calipers(self) -> list[Any]:
        """Return the line nodes of the long and the short axis, or None for either."""
        return [self._find(role) for role in _CALIPERS]

    def show_calipers(self, row: Row | None) -> None:
        """Those of one nodule. Each is a node of its own, and a pair for every nodule would slow the scene."""
        for role, key in _CALIPERS.items():
            ends, line = row.nodule[key] if row and row.nodule else None, self._find(role)
            if ends and not line:
                line = self._create(
                    role, "vtkMRMLMarkupsLineNode", key.removesuffix("_lps").replace("_", " "), hidden=True
                )
                line.SetLocked(True)
                line.GetDisplayNode().SetPropertiesLabelVisibility(False)
                line.GetDisplayNode().SetGlyphScale(1.0)
                line.GetDisplayNode().SetSelectedColor(0, 0.45, 1)
            if line:
                with slicer.util.NodeModify(line):
                    line.RemoveAllControlPoints()
                    for left, back, up in ends or ():
                        line.AddControlPoint([-left, -back, up])

    def _all(self) -> list[Any]:
        return [node for node in map(self._find, (_POINTS, _OUTLINES, *_CALIPERS, *_BADGES.values())) if node]

    def _find(self, role: str) -> Any:
        """A cloned volume inherits the references, so a node must point back to count."""
        node = self.volume.GetNodeReference(_ROLE + role)
        return node if node and node.GetNodeReferenceID(f"{_ROLE}Volume") == self.volume.GetID() else None

    def _create(self, role: str, kind: str, name: str, *, hidden: bool = False) -> Any:
        node = getattr(slicer, kind)()
        node.SetName(f"{self.volume.GetName()} {name}")
        node.SetHideFromEditors(hidden)
        slicer.mrmlScene.AddNode(node)
        node.CreateDefaultDisplayNodes()
        node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())
        node.SetNodeReferenceID(f"{_ROLE}Volume", self.volume.GetID())
        self.volume.SetNodeReferenceID(_ROLE + role, node.GetID())
        return node

    def _show_badges(self, verdict: str | None, rows: list[Row]) -> None:
        badges = self.badges(verdict)
        if not badges and not rows:
            return
        if not badges:
            badges = self._create(_BADGES[verdict], _POINT_LIST, verdict or "unscored", hidden=True)
            badges.SetLocked(True)
            badges.GetDisplayNode().SetSelectedColor(*COLOURS[verdict])
            badges.GetDisplayNode().SetGlyphScale(1.0)
        with slicer.util.NodeModify(badges):
            badges.RemoveAllControlPoints()
            for row in rows:
                badges.AddControlPoint([-row.lps[0], -row.lps[1], row.lps[2]], row.label)

    def _show_outlines(self, rows: list[Row]) -> None:
        if not self.outlines and not rows:
            return
        node = self.outlines or self._create(_OUTLINES, "vtkMRMLSegmentationNode", "outlines")
        segmentation, display = node.GetSegmentation(), node.GetDisplayNode()
        wanted = {f"{row.point_id}_{zlib.crc32(repr(row.outline).encode()):08x}": row for row in rows}
        for segment_id in set(segmentation.GetSegmentIDs()) - set(wanted):
            segmentation.RemoveSegment(segment_id)
        for segment_id, row in wanted.items():
            if row.outline and not segmentation.GetSegment(segment_id):
                segment = slicer.vtkSegment()
                segment.AddRepresentation("Binary labelmap", _labelmap(row.outline))
                segmentation.AddSegment(segment, segment_id)
                display.SetSegmentOpacity2DFill(segment_id, 0.2)
            segmentation.GetSegment(segment_id).SetName(row.name)
            segmentation.GetSegment(segment_id).SetColor(*COLOURS[row.verdict])
        if wanted:
            node.CreateClosedSurfaceRepresentation()


def _labelmap(outline: dict[str, Any]) -> Any:
    bits = np.unpackbits(
        np.frombuffer(base64.b64decode(outline["bits"]), np.uint8), count=int(np.prod(outline["shape"]))
    )
    # All outlines lie on one lattice, so they share its geometry and differ in their extents alone.
    start = np.rint(np.array(outline["origin_lps"]) / outline["spacing_mm"]).astype(int)
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetExtent(*np.stack([start, start + outline["shape"] - 1], axis=1).ravel().tolist())
    labelmap.SetImageToWorldMatrix(
        slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ np.diag([outline["spacing_mm"]] * 3 + [1]))
    )
    labelmap.GetPointData().SetScalars(numpy_to_vtk(bits.reshape(outline["shape"]).ravel(order="F"), deep=True))
    return labelmap
