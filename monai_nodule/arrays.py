"""Array types and the few functions that every layer needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Array = NDArray[Any]
Vector = tuple[float, float, float]
Network = Callable[..., list[Floats]]
"""A network on batches of NumPy arrays, whichever library runs it."""


def sigmoid(logits: ArrayLike) -> Floats:
    """Return the probabilities of logits, without overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * np.asarray(logits))


def logit(probabilities: ArrayLike) -> Floats:
    """Return the log-odds of probabilities, which are first held 1e-6 away from 0 and 1."""
    probabilities = np.clip(probabilities, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def vector(values: ArrayLike) -> Vector:
    """Return three numbers as a tuple of Python floats."""
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z
