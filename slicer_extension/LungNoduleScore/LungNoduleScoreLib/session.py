"""Volumes on one server: each sent once, then scored click by click. This runs off the main thread."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from LungNoduleScoreLib.client import Client, ServerError
from LungNoduleScoreLib.question import Question
from LungNoduleScoreLib.volumes import Place, Snapshot


class Sessions:
    """Asks one model of one server about volumes, sending each only once."""

    def __init__(self, client: Client, model: str) -> None:
        self.client, self.model = client, model
        self.ids: dict[Snapshot, str] = {}

    def answers(self, question: Question, places: Sequence[Place]) -> dict[str, dict[str, Any]]:
        """By point ID."""
        result = self._ask(question, question.params(places))
        patient = result["patients"][0]
        patient["advice"] = list(map(question.with_names, patient["advice"]))
        together = {"patient": patient, "notes": list(map(question.with_names, result["warnings"]))}
        shared = {"model": result["model"], "question": question.key, **(together if question.key else {})}
        pairs = zip(places, result["nodules"], strict=True)
        return {
            place.point_id: nodule | shared | {"name": place.name, "point_lps": place.lps} for place, nodule in pairs
        }

    def report(self, question: Question) -> str:
        """Return the HTML report, with the points' own names."""
        page = self._ask(question, question.params(question.places) | {"report": True})["report"]
        return question.with_names(page, as_html=True)

    def end(self, *, but: Sequence[Snapshot] = ()) -> None:
        """Asks the server to drop the volumes now; they would expire anyway."""

        def work(session: str) -> None:
            with suppress(ServerError):
                self.client.end_session(session)

        for snapshot in set(self.ids) - set(but):
            threading.Thread(target=work, args=(self.ids.pop(snapshot, ""),), daemon=True).start()

    def _ask(self, question: Question, params: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._send(question, params)
        except ServerError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise ServerError(question.with_names(str(error)), error.status) from None
        # A session has expired.
        self.end()
        return self._send(question, params)

    def _send(self, question: Question, params: dict[str, Any]) -> dict[str, Any]:
        snapshots = [question.snapshot, *([question.prior.snapshot] if question.prior else [])]
        self.end(but=snapshots)
        own, *earlier = map(self._session, snapshots)
        return self.client.score(
            self.model, own, params | {"prior": params["prior"] | {"session_id": earlier[0]}} if earlier else params
        )

    def _session(self, snapshot: Snapshot) -> str:
        session = self.ids.get(snapshot) or self.client.start_session(snapshot.nrrd())
        return self.ids.setdefault(snapshot, session)
