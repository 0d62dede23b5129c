"""Small builders for Qt's widgets, which in Slicer take no keyword arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import qt


def label(text: str = "") -> Any:
    """Plain text, so that a name such as <b> stays text."""
    widget = qt.QLabel()
    widget.textFormat = qt.Qt.PlainText
    widget.wordWrap = True
    widget.text = text
    return widget


def button(text: str, on_click: Callable[[], None]) -> Any:
    widget = qt.QPushButton(text)
    widget.clicked.connect(lambda: on_click())
    return widget


def row(*widgets: Any) -> Any:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout
