"""What the server is asked about a volume. Names stay here: they may say who the patient is."""

from __future__ import annotations

import hashlib
import html
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from LungNoduleScoreLib.statements import PATIENT, Statements
from LungNoduleScoreLib.volumes import Place, Snapshot

_STAND_IN = f"nodule-{secrets.token_hex(4)}-"


@dataclass(frozen=True)
class Prior:
    """`resolved` names those of its nodules that the user has found to be gone."""

    snapshot: Snapshot
    places: list[Place]
    days: int
    resolved: list[str]


class Question:
    """With nothing stated and no prior, a point's answer depends on that point alone, and `key` is empty.

    Otherwise the points are asked about together, and `key` changes with anything that the answer depends on.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        places: Sequence[Place],
        stated: Statements,
        recorded: dict[str, Any],
        prior: Prior | None,
    ) -> None:
        self.snapshot, self.places, self.prior = snapshot, places, prior
        self._of_patient = recorded | stated.of(PATIENT)
        self._of_points = {place.point_id: stated.of(place.point_id) for place in places}
        self._names = list(dict.fromkeys(place.name for place in (*places, *(prior.places if prior else ()))))
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self.key = ""
        if prior or stated.of(PATIENT) or any(self._of_points.values()):
            earlier = prior and (prior.snapshot.checksum, prior.days, [_rough(place) for place in prior.places])
            named = [_rough(place) if prior else _rough(place)[1:] for place in places]
            parts = (
                sorted(stated.of(PATIENT).items()),
                [sorted(own.items()) for own in self._of_points.values()],
                named,
                earlier,
                *(prior.resolved if prior else ()),
            )
            self.key = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def params(self, places: Sequence[Place]) -> dict[str, Any]:
        """Return the request's `params` for these points."""
        points = [self._point(place) | self._of_points[place.point_id] for place in places]
        params = {"points": points, "slice_thickness_mm": self.snapshot.thickness, "frame_hints": False}
        if self.prior:
            gone = self.prior.resolved
            earlier_points = [self._point(place) | {"resolved": place.name in gone} for place in self.prior.places]
            earlier = {"points": earlier_points, "days": self.prior.days}
            params["prior"] = earlier | {"slice_thickness_mm": self.prior.snapshot.thickness}
        return params | self._of_patient

    def with_names(self, text: str, *, as_html: bool = False) -> str:
        """The server's text, with the names in place of their stand-ins."""
        escape = html.escape if as_html else str
        return re.sub(rf"{_STAND_IN}(\d+)", lambda match: escape(self._names[int(match[1])]), text)

    def _point(self, place: Place) -> dict[str, Any]:
        return {"name": f"{_STAND_IN}{self._numbers[place.name]}", "lps": place.lps}


def _rough(place: Place) -> tuple[object, ...]:
    """Saving a scene rounds positions. The odd shift keeps typed ones from lying where that would change this."""
    return place.name, *(round(value + 0.0317, 1) + 0.0 for value in place.lps)
