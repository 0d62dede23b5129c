"""All that the guidelines are told of one nodule: what was measured, and what the user has stated."""

from __future__ import annotations

import math
from dataclasses import dataclass

from monai_nodule.clinical.branches import Unknown
from monai_nodule.clinical.facts import CHOICES, Facts
from monai_nodule.clinical.growth import Growth

SMALLEST_CORE_MM = 2.0
_JUXTAPLEURAL_BELOW_MM = 10


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A measured nodule. Sizes are in mm, and 0 for an airway nodule or a cyst that couldn't be outlined.

    Attributes:
        facts: with the nodule's type, stated or predicted, unless that is unknown.
        size_mm: the mean of the long and the short axis. `core_mm` is that of the solid core.
        marked: how many nodules are marked in the scan.
        benign_sign_seen: False if the image doesn't show the benign sign that the user has stated.
    """

    facts: Facts
    size_mm: float
    long_axis_mm: float
    core_mm: float
    core_long_axis_mm: float = 0.0
    marked: int = 1
    growth: Growth | None = None
    looks_spiculated: bool = False
    looks_calcified: bool = False
    benign_sign_seen: bool | None = None

    @property
    def grows(self) -> bool:
        """By the user's word or by measurement. Neither overrules the other's finding of growth."""
        return self.facts.history == "growing" or bool(self.growth and self.growth.trend == "growing")

    @property
    def may_grow(self) -> bool:
        """Whether it grows, or the measurements leave that undecided."""
        return self.grows or bool(self.growth and self.growth.trend == "undecided")

    @property
    def days_since_prior(self) -> float:
        """Without a prior scan, the user's word `stable` is for the follow-up that was due, unless years are stated."""
        return self.growth.days if self.growth else (self.facts.stable_years or math.inf) * 365

    @property
    def types(self) -> Unknown:
        """The types that it may have. A nodule with a solid core is not non-solid, however thick the slices."""
        if self.facts.nodule_type:
            return Unknown.known(self.facts.nodule_type)
        possible = [kind for kind in CHOICES["nodule_type"] if kind != "non-solid" or self.core_mm < SMALLEST_CORE_MM]
        return Unknown({kind: kind for kind in possible}, "the type (nodule_type)")

    @property
    def benign_signs(self) -> Unknown:
        """The stated sign. One that the image denies may have been meant for another nodule, so it stays in doubt."""
        sign = None if self.facts.has_suspicious_signs else self.facts.benign_sign
        if sign and self.benign_sign_seen is False:
            words = {None: "the benign sign is mistaken", sign: "the benign sign holds"}
            return Unknown(words, "a benign sign only where the image shows it (benign_sign)")
        return Unknown.known(sign)

    def is_benign(self, sign: str | None, kind: str) -> bool:
        """Whether the sign marks it as benign. At the pleura that holds for a small, solid nodule alone."""
        return kind == "solid" and self.size_mm < _JUXTAPLEURAL_BELOW_MM if sign == "juxtapleural" else bool(sign)
