"""Keeps the answers in step with the points: whatever changes in the scene, `update` works out what is now true."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import qt
import slicer

from LungNoduleScoreLib import views
from LungNoduleScoreLib.answers import Answers, LaterFormatError
from LungNoduleScoreLib.background import Background
from LungNoduleScoreLib.client import ServerError
from LungNoduleScoreLib.connection import Connection
from LungNoduleScoreLib.exams import PriorError, age_and_sex, days_between
from LungNoduleScoreLib.nodes import Nodes
from LungNoduleScoreLib.question import Prior, Question
from LungNoduleScoreLib.rows import Row
from LungNoduleScoreLib.session import Sessions
from LungNoduleScoreLib.statements import OF_THE_PRIOR, PRIOR, Statements
from LungNoduleScoreLib.volumes import Place, Snapshot, has_acquisition_transform, places
from LungNoduleScoreLib.watching import Watcher

_MODULE = "LungNoduleScore"
_POINTS_A_REQUEST = 16
_ASKEW = (
    "A scan has an acquisition transform, for a tilt or uneven slices, and would be measured askew. "
    "Harden that transform in the Data module."
)
_NO_SERVER = "No server is connected."


class Logic:
    """`rows` are the placed points of the chosen volume, and `listeners` are called when they may have changed."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.rows: list[Row] = []
        self.listeners: list[Callable[[], None]] = []
        self._nodes: Nodes | None = None
        self._snapshots: dict[str, Snapshot] = {}
        self._question: Question | None = None
        self._sessions: Sessions | None = None
        self._failures: dict[tuple[object, ...], str] = {}
        self._watcher = Watcher(self._on_change)
        self._background, self._updating = Background(), False
        # Changes come in bursts, and in the middle of the scene's own work, so they are handled just after.
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.update)
        connection.listeners.append(self._on_connection)
        self.update()

    @property
    def volume(self) -> Any:
        """The chosen volume, or None."""
        parameters = _parameter_node(create=False)
        return parameters.GetNodeReference("Volume") if parameters else None

    @property
    def prior(self) -> tuple[Any, Any]:
        """The earlier volume and its points, or None for either."""
        return self._nodes.prior if self._nodes else (None, None)

    @property
    def busy(self) -> bool:
        """Whether an update or an answer is still to come."""
        return self._background.busy or bool(self._soon.active)

    def choose(self, volume: Any) -> None:
        """Make this the volume that is scored and shown."""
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
        """Delete the row's point."""
        points = self.points()
        points.RemoveNthControlPoint(points.GetNthControlPointIndexByID(row.point_id))

    def show_calipers(self, row: Row | None) -> None:
        """Draw the row's long and short axis, or none."""
        if self._nodes:
            self._nodes.show_calipers(row)

    def measured_at(self, row: Row) -> Sequence[float]:
        """The world position of the middle of its long axis, or else of its point."""
        self.show_calipers(row)
        line = self._nodes and self._nodes.calipers()[0]
        ends = [line.GetNthControlPointPositionWorld(n) for n in range(line.GetNumberOfControlPoints())] if line else []
        return [(one + other) / 2 for one, other in zip(*ends, strict=True)] or row.world_ras

    def stated(self, subject: str) -> dict[str, Any]:
        """Return what the user has stated of the patient, the prior or a point."""
        with suppress(LaterFormatError):
            return Statements(self._nodes.points).of(subject) if self._nodes and self._nodes.points else {}
        return {}

    def state(self, subject: str, name: str, value: Any) -> None:
        """Store one statement; None takes it back."""
        with suppress(LaterFormatError):
            Statements(Nodes(self.volume).create_points()).state(subject, name, value)
        self.update()

    def choose_prior(self, volume: Any, points: Any = None) -> None:
        """By default with the points that were placed on it here. What was stated of another prior is dropped."""
        changed = volume is not self.prior[0]
        Nodes(self.volume).set_prior(volume, points or (volume and Nodes(volume).points))
        with suppress(LaterFormatError):
            for name in OF_THE_PRIOR if changed else ():
                Statements(Nodes(self.volume).points).state(PRIOR, name, None)
        self.update()

    def report(self, on_done: Callable[[str | Exception], None]) -> None:
        """Has the server draw the page for the rows as they are."""
        server, question = self._server(), self._question
        if not server or not question:
            return on_done(ServerError("It needs a server, and all points scored."))

        def done(outcome: str | Exception) -> None:
            self.update()
            on_done(outcome)

        self._background.start(lambda: server.report(question), done)

    def close(self) -> None:
        """Stop observing the scene, and end the server's sessions."""
        self._soon.stop()
        self.connection.listeners.remove(self._on_connection)
        self._leave()
        self._watcher.close()

    def update(self) -> None:
        """Bring the rows in step with the scene, and ask the server for the answers that are missing."""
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
            prior, prior_points = self.prior
            self._watcher.watch([self.volume, prior], [self._nodes and self._nodes.points, prior_points])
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
        if self._sessions:
            self._sessions.end()
        self._nodes, self._question, self._sessions, self._snapshots, self._failures = None, None, None, {}, {}

    def _update_rows(self, nodes: Nodes) -> list[Row]:
        self._question = None
        if not nodes.points or not nodes.volume.GetImageData():
            nodes.remove_displays()
            return []
        nodes.follow_volume()
        placed, snapshot = places(nodes.points, nodes.volume), self._snapshot_of("scan", nodes.volume)
        if any(map(has_acquisition_transform, filter(None, (nodes.volume, nodes.prior[0])))):
            nodes.remove_displays()
            return [Row(*place, None, _ASKEW) for place in placed]
        try:
            answers, stated = Answers(nodes.points, snapshot), Statements(nodes.points)
        except LaterFormatError as error:
            return [Row(*place, None, str(error)) for place in placed]
        stated.keep([nodes.points.GetNthControlPointID(n) for n in range(nodes.points.GetNumberOfControlPoints())])
        kept = {place.point_id: nodule for place in placed if (nodule := answers.get(place.point_id, place.lps))}
        answers.store(kept)
        failure = None if self.connection.client or self.connection.busy else _NO_SERVER
        try:
            self._question = Question(snapshot, placed, stated, age_and_sex(nodes.volume), self._prior(nodes, stated))
        except (PriorError, LaterFormatError) as error:
            failure = str(error)
        key, rows = self._question and self._question.key, []
        for place in placed:
            # An answer to an earlier question keeps its outline on the screen, but not its verdict.
            nodule = kept.get(place.point_id, {})
            current = nodule if nodule and nodule["question"] == key else None
            rows.append(
                Row(
                    *place,
                    current,
                    self._failures.get((key, place.point_id, *place.lps), failure),
                    nodule.get("outline"),
                )
            )
        nodes.show(rows)
        waiting = [place for place, row in zip(placed, rows, strict=True) if not row.nodule and not row.failure]
        if waiting and self._question:
            self._ask(self._question, placed if key else waiting[:_POINTS_A_REQUEST])
        return rows

    def _snapshot_of(self, role: str, volume: Any) -> Snapshot:
        snapshot = Snapshot.of(volume, self._snapshots.get(role))
        if snapshot is not self._snapshots.get(role):
            self._snapshots[role], self._failures = snapshot, {}
        return snapshot

    def _prior(self, nodes: Nodes, stated: Statements) -> Prior | None:
        volume, points = nodes.prior
        if not volume or not volume.GetImageData():
            return None
        if not points or points is nodes.points or not (placed := places(points, volume)):
            raise PriorError("The prior has no points. Mark its nodules under the same names, and choose that list.")
        days, of_points = days_between(volume, nodes.volume, stated.of(PRIOR)), Statements(points)
        resolved = [place.name for place in placed if of_points.of(place.point_id).get("resolved") == "yes"]
        return Prior(self._snapshot_of("prior", volume), placed, days, resolved)

    def _server(self) -> Sessions | None:
        client = self.connection.client
        if client and not (self._sessions and self._sessions.client is client):
            self._sessions = Sessions(client, self.connection.model)
        return self._sessions if client and not self._background.busy else None

    def _ask(self, question: Question, asked: list[Place]) -> None:
        if server := self._server():
            self._background.start(
                lambda: server.answers(question, asked), partial(self._answered, server, question, asked)
            )

    def _answered(
        self, server: Sessions, question: Question, asked: list[Place], outcome: dict[str, Any] | Exception
    ) -> None:
        """An answer is stored for the voxels and position asked about; `update` drops it if those are past."""
        if isinstance(outcome, ServerError) and outcome.status is None:
            if server.client is self.connection.client:
                self.connection.lose(str(outcome))
        elif isinstance(outcome, Exception):
            self._failures |= {(question.key, place.point_id, *place.lps): str(outcome) for place in asked}
        elif self._nodes and self._nodes.points:
            Answers(self._nodes.points, question.snapshot).add(outcome)
        self.update()

    def _on_connection(self) -> None:
        self._failures = {}
        self._on_change()

    def _on_change(self) -> None:
        if not self._updating:
            self._soon.start(0)


def _parameter_node(*, create: bool) -> Any:
    node = slicer.mrmlScene.GetSingletonNode(_MODULE, "vtkMRMLScriptedModuleNode")
    if not node and create:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(_MODULE)
        node.SetModuleName(_MODULE)
        node.SetName(_MODULE)
        node = slicer.mrmlScene.AddNode(node)
    return node
