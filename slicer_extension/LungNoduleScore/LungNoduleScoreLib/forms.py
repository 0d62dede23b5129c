"""The fields in which the user states what no scan shows. Each starts blank, which is unknown."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import qt

from LungNoduleScoreLib import widgets

_COLUMNS = 2


class Form:
    """`on_change` gets a field's name and its new value, or None."""

    def __init__(
        self, title: str, fields: Mapping[str, tuple[str, tuple[str, ...] | int]], on_change: Callable[[str, Any], None]
    ) -> None:
        self._kinds, self._on_change = {name: kind for name, (_, kind) in fields.items()}, on_change
        self._shown: dict[str, Any] = {}
        self.fields = {name: self._field(name, kind) for name, kind in self._kinds.items()}
        self.widget, self._count = qt.QGroupBox(title), 0
        self._grid = qt.QGridLayout(self.widget)
        for name, (text, _) in fields.items():
            self.add(text, self.fields[name])

    def add(self, text: str, field: Any) -> None:
        """Put a labelled widget into the form's next cell."""
        row, column = divmod(self._count, _COLUMNS)
        self._grid.addWidget(qt.QLabel(text), row, 2 * column)
        self._grid.addWidget(field, row, 2 * column + 1)
        self._count += 1

    def show(self, values: Mapping[str, Any]) -> None:
        """A field whose value is as before is left alone: the user may be typing in it."""
        for name, kind in self._kinds.items():
            if (value := values.get(name)) != self._shown.get(name):
                with widgets.quietly(self.fields[name]) as field:
                    if isinstance(kind, int):
                        field.value = value or 0
                    else:
                        field.currentIndex = kind.index(value) + 1 if value in kind else 0
        self._shown = dict(values)

    def _field(self, name: str, kind: tuple[str, ...] | int) -> Any:
        if isinstance(kind, int):
            field = qt.QSpinBox()
            field.setRange(0, kind)
            field.specialValueText, field.keyboardTracking = " ", False
            field.connect("valueChanged(int)", lambda number: self._changed(name, number or None))
        else:
            field = qt.QComboBox()
            field.addItems(["", *kind])
            field.connect("currentIndexChanged(int)", lambda index: self._changed(name, (None, *kind)[index]))
        return field

    def _changed(self, name: str, value: Any) -> None:
        self._shown[name] = value
        self._on_change(name, value)
