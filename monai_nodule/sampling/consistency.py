"""The loss that makes a score independent of the scanner."""

from __future__ import annotations

from torch import Tensor


def inconsistency(scores: Tensor) -> Tensor:
    """Return the mean squared difference within augmented pairs, which are rows 0 and 1, 2 and 3, and so on."""
    return (scores[0::2] - scores[1::2]).square().mean()
