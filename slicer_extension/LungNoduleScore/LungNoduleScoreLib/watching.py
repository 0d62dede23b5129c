"""Observes whatever in the scene can change an answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import slicer
import vtk

from LungNoduleScoreLib import views
from LungNoduleScoreLib.nodes import Nodes


class Watcher:
    """Calls `on_change` when the scene or a watched node changes."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._observed: list[tuple[Any, int]] = []

    def watch(self, volumes: Iterable[Any], point_lists: Iterable[Any]) -> None:
        """In place of what was watched before, and with the scene and its views."""
        scene, modified = slicer.mrmlScene, vtk.vtkCommand.ModifiedEvent
        events = [(scene, scene.EndBatchProcessEvent), (scene, scene.NodeRemovedEvent)]
        events += [(view, modified) for view in views.slice_views()]
        for node in filter(None, volumes):
            events += [(node, event) for event in (modified, node.ImageDataModifiedEvent, node.TransformModifiedEvent)]
        for node in filter(None, point_lists):
            changes = (
                node.PointAddedEvent,
                node.PointModifiedEvent,
                node.PointRemovedEvent,
                node.PointPositionDefinedEvent,
            )
            events += [(node, event) for event in (*changes, node.TransformModifiedEvent)]
        self.close()
        self._observed = [(subject, subject.AddObserver(event, self._changed)) for subject, event in events]
        self._observed.append((scene, scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._removed)))

    def close(self) -> None:
        """Remove all observers."""
        for subject, tag in self._observed:
            subject.RemoveObserver(tag)
        self._observed = []

    def _changed(self, *_: object) -> None:
        self._on_change()

    @vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[misc, untyped-decorator]
    def _removed(self, _scene: Any, _event: str, node: Any) -> None:
        """A deleted volume's scores must not hang over the next patient's scan."""
        if node.IsA("vtkMRMLScalarVolumeNode") and not slicer.mrmlScene.IsClosing():
            Nodes(node).set_visible(False)
