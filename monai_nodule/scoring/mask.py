"""An outline as a result keeps it."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats, Vector, vector
from monai_nodule.outline.outline import Outline
from monai_nodule.scans.geometry import Geometry


@dataclass(frozen=True, slots=True)
class Mask:
    """A box along L, P and S, one voxel wider than the outline.

    `bits` holds a bit a voxel, highest bit first, with S running fastest and L slowest.
    """

    shape: tuple[int, ...]
    origin_lps: Vector
    spacing_mm: float
    bits: bytes

    @classmethod
    def of(cls, outline: Outline) -> Mask:
        """Return the voxels of an outline that are at least half nodule."""
        inside = np.argwhere(outline.shares >= 0.5)
        start = inside.min(axis=0) - 1
        voxels = np.zeros(inside.max(axis=0) - start + 2, bool)
        voxels[tuple((inside - start).T)] = True
        origin = vector(outline.grid.lps_from_voxel(start))
        return cls(voxels.shape, origin, outline.grid.spacing, np.packbits(voxels).tobytes())

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Mask:
        """Read what `to_dict` gave."""
        origin, bits = vector(values["origin_lps"]), base64.b64decode(values["bits"])
        return cls(tuple(values["shape"]), origin, values["spacing_mm"], bits)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields for JSON, with `bits` in base64."""
        return {
            "shape": list(self.shape),
            "origin_lps": list(self.origin_lps),
            "spacing_mm": self.spacing_mm,
            "bits": base64.b64encode(self.bits).decode(),
        }

    @property
    def voxels(self) -> Bools:
        """The mask as a boolean array of `shape`."""
        return (
            np.unpackbits(np.frombuffer(self.bits, np.uint8), count=math.prod(self.shape))
            .reshape(self.shape)
            .view(bool)
        )

    @property
    def affine_lps(self) -> Floats:
        """The `(4, 4)` matrix from voxel indices to LPS millimetres."""
        affine = np.diag([self.spacing_mm] * 3 + [1.0])
        affine[:3, 3] = self.origin_lps
        return affine

    def shares_at(self, positions: Floats, blur: float = 0.0) -> Floats:
        """The mask at LPS positions `(..., 3)`, interpolated, after a blur of so many voxels."""
        places = np.moveaxis((positions - self.origin_lps) / self.spacing_mm, -1, 0)
        return ndimage.map_coordinates(ndimage.gaussian_filter(self.voxels.astype(np.float32), blur), places, order=1)

    def on(self, geometry: Geometry) -> tuple[tuple[slice, ...], Bools]:
        """A block of the scan's own voxels, and which of them are inside. A threshold would shrink a small nodule."""
        corners = self.origin_lps + self.spacing_mm * np.array(list(product(*((0, n - 1) for n in self.shape))))
        spans = zip(geometry.voxel_from_lps(*corners.T), geometry.shape, strict=True)
        block = tuple(slice(max(int(span.min()), 0), min(int(span.max()) + 2, count)) for span, count in spans)
        fractions = self.shares_at(geometry.lps_from_voxel(np.moveaxis(np.mgrid[block], 0, -1)))
        inside = np.zeros(fractions.shape, bool)
        inside.flat[np.argsort(-fractions, axis=None, kind="stable")[: max(round(fractions.sum()), 1)]] = True
        return block, inside

    def is_same_nodule(self, other: Mask) -> bool:
        """Whether half of the smaller lies in the larger; both lie on one lattice."""
        shift = [round((b - a) / self.spacing_mm) for a, b in zip(self.origin_lps, other.origin_lps, strict=True)]
        if any(not -theirs < step < ours for step, ours, theirs in zip(shift, self.shape, other.shape, strict=True)):
            return False
        start, stop = np.maximum(shift, 0), np.minimum(np.add(shift, other.shape), self.shape)
        ours, theirs = self.voxels, other.voxels
        shared = ours[tuple(map(slice, start, stop))] & theirs[tuple(map(slice, start - shift, stop - shift))]
        return bool(2 * shared.sum() >= min(ours.sum(), theirs.sum()))


def nodule_numbers(masks: Iterable[Mask]) -> list[int]:
    """Numbers one scan's outlines from 1, giving those of one nodule the same number."""
    kept: list[Mask] = []
    numbers = []
    for mask in masks:
        numbers.append(next((n for n, other in enumerate(kept, 1) if mask.is_same_nodule(other)), len(kept) + 1))
        if numbers[-1] > len(kept):
            kept.append(mask)
    return numbers
