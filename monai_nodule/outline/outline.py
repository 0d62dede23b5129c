"""A nodule's outline in its cube, or the reason that there is none."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.outline.measurements import Measurements, centroid, measure, soft_box
from monai_nodule.scans.grid import Grid

Source = Literal["click", "mask"]
Refusal = Literal["no_nodule", "too_large", "outside_scan", "unreadable"]


class NotOutlinedError(Exception):
    """No whole nodule can be outlined here. The message gives the cause and what to do."""

    def __init__(self, status: Refusal, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, eq=False)
class Outline:
    """All that a model is given.

    Attributes:
        grid: the cube at the outline's centre.
        hu: the scan on that grid.
        shares: how much of each voxel is nodule; the outline runs where that is one half.
        traits: see `traits_from_logits`.
        warnings: doubts about how the user's mask was read.
    """

    grid: Grid
    hu: Floats
    shares: Floats
    traits: dict[str, float]
    source: Source
    warnings: tuple[str, ...] = ()

    @cached_property
    def centre(self) -> Floats:
        """The centre of mass, in voxels."""
        return centroid(self.shares)

    @cached_property
    def box(self) -> Floats:
        """The bounding box `(3, 2)`, in voxels."""
        return soft_box(self.shares)

    @cached_property
    def positions(self) -> Floats:
        """`(N, 3)`: the LPS positions of the voxels inside."""
        return self.grid.lps_from_voxel(np.argwhere(self.shares >= 0.5))

    @cached_property
    def measurements(self) -> Measurements:
        """The nodule's size and density."""
        return measure(self.hu, self.shares, self.grid.spacing)
