"""What the panel asks of Slicer's views and mouse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import slicer


def start_placing(points: Any) -> None:
    """The next click in a view adds a point to `points`."""
    logic = slicer.app.applicationLogic()
    selection, interaction = logic.GetSelectionNode(), logic.GetInteractionNode()
    selection.SetReferenceActivePlaceNodeClassName(points.GetClassName())
    selection.SetActivePlaceNodeID(points.GetID())
    interaction.SetPlaceModePersistence(0)
    interaction.SetCurrentInteractionMode(interaction.Place)


def slice_views() -> list[Any]:
    """Return the slice views' composite nodes."""
    return list(slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"))


def show_volume(volume: Any) -> None:
    """Put the volume into the slice views."""
    for view in slice_views():
        view.SetBackgroundVolumeID(volume.GetID())


def shown_volumes() -> list[Any]:
    """The slice views' backgrounds, then their foregrounds."""
    ids = [view.GetBackgroundVolumeID() for view in slice_views()]
    ids += [view.GetForegroundVolumeID() for view in slice_views()]
    return list(filter(None, map(slicer.mrmlScene.GetNodeByID, filter(None, ids))))


def jump_to(world_ras: Sequence[float]) -> None:
    """Centre all slice views on a position."""
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *world_ras, slicer.vtkMRMLSliceNode.CenteredJumpSlice)
