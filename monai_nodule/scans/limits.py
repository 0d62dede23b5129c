"""Limits on a scan, all far above a real chest CT."""

from __future__ import annotations

import math
from collections.abc import Sequence

from monai_nodule.errors import InputError

MAX_VOXELS = 2**30
MAX_SLICES = 10_000
MAX_FILES = 50_000
MAX_BYTES = 2**32
MAX_DEFLATED_BYTES = 2**28  # a deflated DICOM file must be unpacked whole to read even its header


def check_shape(shape: Sequence[int], source: object, voxel_bytes: int = 1, *, layered: bool = False) -> None:
    """Refuses what is no volume, or too large a one, before any voxel is read. Only a `layered` one has more axes."""
    text = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape[:3]) < 2 or min(shape) < 1 or (math.prod(shape[3:]) > 1 and not layered):
        raise InputError(f"{source} has the shape {text}; expected one 3D volume.")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{source} claims {text} voxels; the limit is {MAX_VOXELS:,}.")
    if max(shape) > MAX_SLICES:
        raise InputError(f"{source} claims {text} voxels; the limit along one axis is {MAX_SLICES:,}.")
    if math.prod(shape) * voxel_bytes > MAX_BYTES:
        raise InputError(f"{source} claims {text} voxels of {voxel_bytes} bytes; the limit is {MAX_BYTES // 2**30} GB.")
