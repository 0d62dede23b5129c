"""The panel: the volume, the Place button, the patient's verdict, the table, and what the user can state."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt

from LungNoduleScoreLib import statements, views, widgets
from LungNoduleScoreLib.forms import Form
from LungNoduleScoreLib.logic import Logic
from LungNoduleScoreLib.rows import COLOURS, COLUMNS, Row, patient_advice, patient_verdict, score_note, write_csv

_VERDICT_COLUMN = 1
_VOLUME = "vtkMRMLScalarVolumeNode"


class Panel:
    """Shows the logic's rows, and passes on what the user does."""

    def __init__(self, logic: Logic) -> None:
        self._logic, self._count = logic, 0
        self.selector = widgets.node_selector(_VOLUME, logic.choose)
        self.place = widgets.button("Place a point on a nodule", self._place)
        self.patient, self.details, self.notes, self.meaning = (widgets.label() for _ in range(4))
        self.patient.styleSheet = "font-weight: bold"
        self.table = _table()
        self.table.cellClicked.connect(lambda row: self._jump(row))
        self.table.itemSelectionChanged.connect(lambda: self._show_selected())
        self.remove = widgets.button("Delete the selected point", self._remove)
        self.export = widgets.button("Export to CSV", self._export)
        self.report = widgets.button("Save a report", self._report)

        self.nodule_form = Form("The selected nodule", statements.OF_A_NODULE, self._state_of_nodule)
        self.patient_form = Form("The patient", statements.OF_THE_PATIENT, partial(logic.state, statements.PATIENT))
        self.prior_form = Form("An earlier scan", statements.OF_THE_PRIOR, partial(logic.state, statements.PRIOR))
        self.prior = widgets.node_selector(_VOLUME, logic.choose_prior)
        self.prior_points = widgets.node_selector(
            "vtkMRMLMarkupsFiducialNode", lambda points: logic.choose_prior(logic.prior[0], points)
        )
        self.prior_form.add("Volume", self.prior)
        self.prior_form.add("Points", self.prior_points)

        self.widget = qt.QGroupBox("Nodules")
        layout = qt.QVBoxLayout(self.widget)
        for widget in (self.selector, self.place, self.patient, self.table, self.details, self.notes, self.meaning):
            layout.addWidget(widget)
        layout.addLayout(widgets.row(self.remove, self.export, self.report))
        for form in (self.patient_form, self.nodule_form, self.prior_form):
            layout.addWidget(form.widget)
        logic.listeners.append(self._refresh)
        self._refresh()

    @property
    def _selected(self) -> Row | None:
        index = self.table.currentRow()
        return self._logic.rows[index] if 0 <= index < len(self._logic.rows) else None

    def _place(self) -> None:
        views.show_volume(self._logic.volume)
        views.start_placing(self._logic.points())

    def _jump(self, index: int) -> None:
        views.jump_to(self._logic.measured_at(self._logic.rows[index]))

    def _remove(self) -> None:
        if self._selected:
            self._logic.remove(self._selected)

    def _state_of_nodule(self, name: str, value: Any) -> None:
        if self._selected:
            self._logic.state(self._selected.point_id, name, value)

    def _export(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(self.widget, "Export to CSV", "nodules.csv", "CSV (*.csv)"):
            self._save("table", lambda: write_csv(self._logic.rows, Path(path)))

    def _report(self) -> None:
        def write(page: str | Exception) -> None:
            if isinstance(page, Exception):
                raise OSError(page)
            Path(path).write_text(page, encoding="utf-8")

        if path := qt.QFileDialog.getSaveFileName(self.widget, "Save a report", "report.html", "HTML (*.html)"):
            self._logic.report(lambda page: self._save("report", partial(write, page)))

    def _save(self, what: str, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            self.notes.text = f"The {what} wasn't saved: {error}"

    def _refresh(self) -> None:
        logic, rows, volume = self._logic, self._logic.rows, self._logic.volume
        for selector, node in zip((self.selector, self.prior, self.prior_points), (volume, *logic.prior), strict=True):
            with widgets.quietly(selector):
                selector.setCurrentNode(node)
        self.place.enabled = self.patient_form.widget.enabled = self.prior_form.widget.enabled = volume is not None
        self.remove.enabled = self.export.enabled = self.report.enabled = bool(rows)
        self.patient.text = (
            "\n".join([patient_verdict(rows), *patient_advice(rows)]) if volume else "Choose a chest CT."
        )
        self.notes.text = "\n".join(f"{row.name}: {note}" for row in rows for note in row.notes)
        self.meaning.text = score_note(rows)
        self.patient_form.show(logic.stated(statements.PATIENT))
        self.prior_form.show(logic.stated(statements.PRIOR))
        self.table.rowCount = len(rows)
        for index, row in enumerate(rows):
            self._fill(index, row)
        self.table.resizeColumnsToContents()
        if len(rows) > self._count:
            self.table.selectRow(len(rows) - 1)
        self._count = len(rows)
        self._show_selected()

    def _show_selected(self) -> None:
        row = self._selected
        self.details.text = (
            "\n".join([f"{row.name}: {row.details[0]}", *row.details[1:]]) if row and row.details else ""
        )
        self._logic.show_calipers(row)
        self.nodule_form.widget.enabled = row is not None
        self.nodule_form.show(self._logic.stated(row.point_id) if row else {})

    def _fill(self, index: int, row: Row) -> None:
        for column, text in enumerate(row.cells()):
            item = qt.QTableWidgetItem(text)
            if column == _VERDICT_COLUMN:
                item.setBackground(qt.QBrush(qt.QColor.fromRgbF(*COLOURS[row.verdict])))
                item.setForeground(qt.QBrush(qt.QColor(0, 0, 0)))
            self.table.setItem(index, column, item)


def _table() -> Any:
    table = qt.QTableWidget(0, len(COLUMNS))
    table.setHorizontalHeaderLabels(list(COLUMNS))
    table.editTriggers = qt.QAbstractItemView.NoEditTriggers
    table.selectionBehavior = qt.QAbstractItemView.SelectRows
    table.selectionMode = qt.QAbstractItemView.SingleSelection
    table.verticalHeader().visible = False
    table.minimumHeight = 160
    return table
