"""Small builders for Qt's widgets, which in Slicer take no keyword arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer


def label(text: str = "") -> Any:
    """Plain text, so that a name such as <b> stays text."""
    widget = qt.QLabel()
    widget.textFormat = qt.Qt.PlainText
    widget.wordWrap = True
    widget.text = text
    return widget


def button(text: str, on_click: Callable[[], None]) -> Any:
    """Return a push button that calls `on_click`."""
    widget = qt.QPushButton(text)
    widget.clicked.connect(lambda: on_click())
    return widget


def node_selector(kind: str, on_choice: Callable[[Any], None]) -> Any:
    """`on_choice` gets only the user's choices: when a selector's node is deleted, it picks a neighbour by itself."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [kind]
    selector.showChildNodeTypes = selector.addEnabled = selector.removeEnabled = selector.selectNodeUponCreation = False
    selector.noneEnabled = True
    selector.setMRMLScene(slicer.mrmlScene)
    selector.connect("nodeActivated(vtkMRMLNode*)", on_choice)
    return selector


@contextmanager
def quietly(widget: Any) -> Iterator[Any]:
    """For a change that is not the user's."""
    blocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(blocked)


def row(*widgets: Any) -> Any:
    """Return a layout with the widgets side by side."""
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout
