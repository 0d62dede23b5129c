"""The panel: the volume, the Place button, the patient's verdict and the table."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import qt
import slicer

from LungNoduleScoreLib import views, widgets
from LungNoduleScoreLib.logic import Logic
from LungNoduleScoreLib.rows import COLOURS, COLUMNS, Row, patient_verdict, score_note, write_csv

_VERDICT_COLUMN = 1


class Panel:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self.selector = _volume_selector()
        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._choose)
        self.place = widgets.button("Place a point on a nodule", self._place)
        self.patient, self.notes, self.meaning = widgets.label(), widgets.label(), widgets.label()
        self.patient.styleSheet = "font-weight: bold"
        self.table = _table()
        self.table.cellClicked.connect(lambda row: self._jump(row))
        self.remove = widgets.button("Delete the selected point", self._remove)
        self.export = widgets.button("Export to CSV", self._export)

        self.widget = qt.QGroupBox("Nodules")
        layout = qt.QVBoxLayout(self.widget)
        for widget in (self.selector, self.place, self.patient, self.table, self.notes, self.meaning):
            layout.addWidget(widget)
        layout.addLayout(widgets.row(self.remove, self.export))
        logic.listeners.append(self._refresh)
        self._refresh()

    def _choose(self, volume: Any) -> None:
        # While a scene is read or closed, the selector changes on its own.
        if not slicer.mrmlScene.IsBatchProcessing():
            self._logic.choose(volume)

    def _place(self) -> None:
        views.show_volume(self._logic.volume)
        views.start_placing(self._logic.points())

    def _jump(self, index: int) -> None:
        views.jump_to(self._logic.rows[index].world_ras)

    def _remove(self) -> None:
        if 0 <= self.table.currentRow() < len(self._logic.rows):
            self._logic.remove(self._logic.rows[self.table.currentRow()])

    def _export(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(self.widget, "Export to CSV", "nodules.csv", "CSV (*.csv)"):
            try:
                write_csv(self._logic.rows, Path(path))
            except OSError as error:
                self.notes.text = f"The table wasn't saved: {error}"

    def _refresh(self) -> None:
        rows, volume = self._logic.rows, self._logic.volume
        blocked = self.selector.blockSignals(True)
        self.selector.setCurrentNode(volume)
        self.selector.blockSignals(blocked)
        self.place.enabled = volume is not None
        self.remove.enabled = self.export.enabled = bool(rows)
        self.patient.text = patient_verdict(rows) if volume else "Choose a chest CT."
        self.notes.text = "\n".join(f"{row.name}: {note}" for row in rows for note in row.notes)
        self.meaning.text = score_note(rows)
        self.table.rowCount = len(rows)
        for index, row in enumerate(rows):
            self._fill(index, row)
        self.table.resizeColumnsToContents()

    def _fill(self, index: int, row: Row) -> None:
        for column, text in enumerate(row.cells()):
            item = qt.QTableWidgetItem(text)
            if column == _VERDICT_COLUMN:
                item.setBackground(qt.QBrush(qt.QColor.fromRgbF(*COLOURS[row.verdict])))
                item.setForeground(qt.QBrush(qt.QColor(0, 0, 0)))
            self.table.setItem(index, column, item)


def _volume_selector() -> Any:
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    selector.showChildNodeTypes = selector.addEnabled = selector.removeEnabled = False
    selector.noneEnabled = True
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def _table() -> Any:
    table = qt.QTableWidget(0, len(COLUMNS))
    table.setHorizontalHeaderLabels(list(COLUMNS))
    table.editTriggers = qt.QAbstractItemView.NoEditTriggers
    table.selectionBehavior = qt.QAbstractItemView.SelectRows
    table.selectionMode = qt.QAbstractItemView.SingleSelection
    table.verticalHeader().visible = False
    return table
