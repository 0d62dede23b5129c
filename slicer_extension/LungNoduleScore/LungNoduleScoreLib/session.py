"""One volume on one server: sent once, then scored click by click. It runs off the main thread."""

from __future__ import annotations

import threading
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from LungNoduleScoreLib.client import Client, ServerError
from LungNoduleScoreLib.volumes import Snapshot


class Session:
    def __init__(self, client: Client, model: str, snapshot: Snapshot) -> None:
        self.client, self.model, self.snapshot = client, model, snapshot
        self._id: str | None = None

    def score(self, positions: list[list[float]]) -> list[dict[str, Any]]:
        """A nodule for each LPS position. Names stay here: they may say who the patient is."""
        points = [{"lps": lps} for lps in positions]
        params = {"points": points, "slice_thickness_mm": self.snapshot.thickness, "frame_hints": False}
        result = self._try_session(params)
        if result is None:
            self._id = self.client.start_session(self.snapshot.nrrd())
            result = self.client.score(self.model, self._id, params)
        return [nodule | {"model": result["model"]} for nodule in result["nodules"]]

    def _try_session(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """None if the volume was never sent, or its session has expired."""
        try:
            return self.client.score(self.model, self._id, params) if self._id else None
        except ServerError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def end(self) -> None:
        """Asks the server to drop the volume now; it would expire anyway."""

        def work(session: str) -> None:
            with suppress(ServerError):
                self.client.end_session(session)

        if self._id:
            threading.Thread(target=work, args=(self._id,), daemon=True).start()
