"""Keeps the answers in step with the points: whatever changes in the scene, `update` works out what is now true."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk

from LungNoduleScoreLib import views
from LungNoduleScoreLib.answers import Answers, LaterFormatError
from LungNoduleScoreLib.background import Background
from LungNoduleScoreLib.client import ServerError
from LungNoduleScoreLib.connection import Connection
from LungNoduleScoreLib.nodes import Nodes
from LungNoduleScoreLib.rows import Row
from LungNoduleScoreLib.session import Session
from LungNoduleScoreLib.volumes import Snapshot, lps_in

_MODULE = "LungNoduleScore"
_POINTS_A_REQUEST = 16
_NO_SERVER = "No server is connected."


class Logic:
    """`rows` are the placed points of the chosen volume, and `listeners` are called when they may have changed."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.rows: list[Row] = []
        self.listeners: list[Callable[[], None]] = []
        self._nodes: Nodes | None = None
        self._snapshot: Snapshot | None = None
        self._session: Session | None = None
        self._failures: dict[tuple[object, ...], str] = {}
        self._observed: list[tuple[Any, int]] = []
        self._background, self._updating = Background(), False
        # Changes come in bursts, and in the middle of the scene's own work, so they are handled just after.
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.update)
        connection.listeners.append(self._on_connection)
        self.update()

    @property
    def volume(self) -> Any:
        parameters = _parameter_node(create=False)
        return parameters.GetNodeReference("Volume") if parameters else None

    @property
    def busy(self) -> bool:
        return self._background.busy or bool(self._soon.active)

    def choose(self, volume: Any) -> None:
        _parameter_node(create=True).SetNodeReferenceID("Volume", volume.GetID() if volume else None)
        if volume and volume not in views.shown_volumes():
            views.show_volume(volume)
        self.update()

    def points(self) -> Any:
        """The chosen volume's point list, which is made on first use."""
        points = Nodes(self.volume).create_points()
        self.update()
        return points

    def remove(self, row: Row) -> None:
        points = self.points()
        points.RemoveNthControlPoint(points.GetNthControlPointIndexByID(row.point_id))

    def close(self) -> None:
        self._soon.stop()
        self.connection.listeners.remove(self._on_connection)
        self._leave()
        self._observe([])

    def update(self) -> None:
        scene = slicer.mrmlScene
        self._soon.stop()
        if scene.IsBatchProcessing():
            return
        self._updating = True
        try:
            # Whoever puts another scan into the views, as loading one does, must not find old scores over it.
            if (shown := views.shown_volumes()) and self.volume not in shown:
                _parameter_node(create=True).SetNodeReferenceID("Volume", shown[0].GetID())
            self._switch_to(self.volume)
            self.rows = self._update_rows(self._nodes) if self._nodes else []
            self._observe(self._events())
        finally:
            self._updating = False
        for listener in self.listeners:
            listener()

    def _switch_to(self, volume: Any) -> None:
        if volume is (self._nodes.volume if self._nodes else None):
            return
        if self._nodes and slicer.mrmlScene.IsNodePresent(self._nodes.volume):
            self._nodes.set_visible(False)
        self._leave()
        if volume:
            self._nodes = Nodes(volume)
            self._nodes.set_visible(True)

    def _leave(self) -> None:
        self._background.forget()
        self._use(None)
        self._nodes, self._snapshot, self._failures = None, None, {}

    def _use(self, session: Session | None) -> None:
        if self._session:
            self._session.end()
        self._session = session

    def _update_rows(self, nodes: Nodes) -> list[Row]:
        if not nodes.points or not nodes.volume.GetImageData():
            nodes.remove_displays()
            return []
        nodes.follow_volume()
        earlier, self._snapshot = self._snapshot, Snapshot.of(nodes.volume, self._snapshot)
        if earlier is not self._snapshot:
            self._failures = {}
        try:
            answers = Answers(nodes.points, self._snapshot)
        except LaterFormatError as error:
            return [Row(*place, None, str(error)) for place in _places(nodes)]

        rows = []
        for point_id, name, world, lps in _places(nodes):
            unconnected = None if self.connection.client or self.connection.busy else _NO_SERVER
            failure = self._failures.get((point_id, *lps), unconnected)
            rows.append(Row(point_id, name, world, lps, answers.get(point_id, lps), failure))
        answers.store({row.point_id: row.nodule for row in rows if row.nodule})
        nodes.show(rows)
        self._ask([row for row in rows if not row.nodule and not row.failure][:_POINTS_A_REQUEST], self._snapshot)
        return rows

    def _ask(self, rows: list[Row], snapshot: Snapshot) -> None:
        client = self.connection.client
        if not rows or not client or self._background.busy:
            return
        session = self._session
        if not session or session.client is not client or session.snapshot is not snapshot:
            self._use(session := Session(client, self.connection.model, snapshot))
        self._background.start(
            lambda: session.score([row.lps for row in rows]), lambda outcome: self._answered(session, rows, outcome)
        )

    def _answered(self, session: Session, rows: list[Row], outcome: list[dict[str, Any]] | Exception) -> None:
        """An answer is stored for the voxels and position asked about; `update` drops it if those are past."""
        if isinstance(outcome, ServerError) and outcome.status is None:
            if session.client is self.connection.client:
                self.connection.lose(str(outcome))
        elif isinstance(outcome, Exception):
            self._failures |= {(row.point_id, *row.lps): str(outcome) for row in rows}
        elif self._nodes and self._nodes.points:
            nodules = {row.point_id: nodule | {"point_lps": row.lps} for row, nodule in zip(rows, outcome, strict=True)}
            Answers(self._nodes.points, session.snapshot).add(nodules)
        self.update()

    def _on_connection(self) -> None:
        self._failures = {}
        self._on_change()

    def _on_change(self, *_: object) -> None:
        if not self._updating:
            self._soon.start(0)

    @vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[misc, untyped-decorator]
    def _on_removal(self, _scene: Any, _event: str, node: Any) -> None:
        """A deleted volume's scores must not hang over the next patient's scan."""
        if node.IsA("vtkMRMLScalarVolumeNode") and not slicer.mrmlScene.IsClosing():
            Nodes(node).set_visible(False)

    def _events(self) -> list[tuple[Any, int]]:
        scene = slicer.mrmlScene
        events = [
            (scene, event)
            for event in (scene.EndBatchProcessEvent, scene.NodeRemovedEvent, scene.NodeAboutToBeRemovedEvent)
        ]
        events += [(view, vtk.vtkCommand.ModifiedEvent) for view in views.slice_views()]
        if self._nodes:
            volume, points = self._nodes.volume, self._nodes.points
            events += [
                (volume, event)
                for event in (
                    vtk.vtkCommand.ModifiedEvent,
                    volume.ImageDataModifiedEvent,
                    volume.TransformModifiedEvent,
                )
            ]
            if points:
                changes = (
                    points.PointAddedEvent,
                    points.PointModifiedEvent,
                    points.PointRemovedEvent,
                    points.PointPositionDefinedEvent,
                )
                events += [(points, event) for event in (*changes, points.TransformModifiedEvent)]
        return events

    def _observe(self, events: list[tuple[Any, int]]) -> None:
        for subject, tag in self._observed:
            subject.RemoveObserver(tag)
        removal = slicer.mrmlScene.NodeAboutToBeRemovedEvent
        self._observed = [
            (subject, subject.AddObserver(event, self._on_removal if event == removal else self._on_change))
            for subject, event in events
        ]


def _places(nodes: Nodes) -> list[tuple[str, str, tuple[float, ...], list[float]]]:
    """Each placed point's ID, name, world position and position in the volume."""
    points, places = nodes.points, []
    for index in range(points.GetNumberOfControlPoints()):
        if points.GetNthControlPointPositionStatus(index) == points.PositionDefined:
            world = [0.0] * 3
            points.GetNthControlPointPositionWorld(index, world)
            lps = [round(value, 4) for value in lps_in(nodes.volume, world)]
            places.append(
                (points.GetNthControlPointID(index), points.GetNthControlPointLabel(index), tuple(world), lps)
            )
    return places


def _parameter_node(*, create: bool) -> Any:
    node = slicer.mrmlScene.GetSingletonNode(_MODULE, "vtkMRMLScriptedModuleNode")
    if not node and create:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(_MODULE)
        node.SetModuleName(_MODULE)
        node.SetName(_MODULE)
        node = slicer.mrmlScene.AddNode(node)
    return node
