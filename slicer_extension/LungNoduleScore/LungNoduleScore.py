"""Lung Nodule Score: what Slicer discovers. The module itself is in `LungNoduleScoreLib`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from LungNoduleScoreLib.connection import Connection
from LungNoduleScoreLib.installation import Installation
from LungNoduleScoreLib.logic import Logic
from LungNoduleScoreLib.panel import Panel
from LungNoduleScoreLib.server_panel import ServerPanel


class LungNoduleScore(ScriptedLoadableModule):  # type: ignore[misc]
    """The module's title, category and help, as Slicer lists them."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Lung Nodule Score"
        parent.categories = ["Quantification"]
        parent.dependencies = ["Markups", "Segmentations"]
        parent.contributors = ["The monai-nodule maintainers"]
        parent.helpText = (
            "Pick a chest CT, press Place and click on a nodule to see its outline, its size and how suspicious "
            "it is. The shipped models learned from radiologists' ratings, not from pathology. For research use."
        )
        parent.acknowledgementText = "Trained on LIDC-IDRI (CC BY 3.0), whose radiologists drew and rated the nodules."


class LungNoduleScoreWidget(ScriptedLoadableModuleWidget):  # type: ignore[misc]
    """The module's panel."""

    def setup(self) -> None:
        """Build the panel, its logic and the connection to a server."""
        super().setup()
        home = Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation), "monai-nodule")
        self.connection = Connection(Installation(home), lambda: dict(slicer.util.startupEnvironment()))
        self.logic = Logic(self.connection)
        self.server_panel, self.panel = ServerPanel(self.connection), Panel(self.logic)
        self.layout.addWidget(self.server_panel.widget)
        self.layout.addWidget(self.panel.widget)

    def cleanup(self) -> None:
        """Stop observing the scene, and end the connection."""
        self.logic.close()
        self.connection.close()
