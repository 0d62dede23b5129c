"""Runs slow work off the main thread, and hands the outcome back on it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import qt

_TURN_SECONDS = 0.01


class Background:
    """One piece of work at a time.

    Python threads starve under Slicer's event loop, so a timer waits briefly on the thread to give it its turns.
    """

    def __init__(self, on_tick: Callable[[], None] = lambda: None) -> None:
        self._thread: threading.Thread | None = None
        self._on_tick = on_tick
        self._timer = qt.QTimer()
        self._timer.interval = 1
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        """Whether work is running."""
        return self._thread is not None

    def start(self, work: Callable[[], Any], on_done: Callable[[Any], None]) -> None:
        """`on_done` gets what `work` returned, or the exception that it raised. Earlier work is forgotten."""
        outcome: list[Any] = []

        def run() -> None:
            try:
                outcome.append(work())
            except Exception as error:
                outcome.append(error)

        self._finish = lambda: on_done(outcome[0])
        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()
        self._timer.start()

    def forget(self) -> None:
        """Drop the running work's outcome."""
        self._timer.stop()
        self._thread = None

    def _poll(self) -> None:
        if self._thread is None:
            return
        self._thread.join(_TURN_SECONDS)
        if self._thread.is_alive():
            self._on_tick()
        else:
            self.forget()
            self._finish()
