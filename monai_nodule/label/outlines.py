"""Outlines as a reply carries them: small and inline, or as the label volume that stock clients expect."""

from __future__ import annotations

import base64
import gzip
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Array
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scoring.result import Mask


def inline(mask: Mask) -> dict[str, Any]:
    """`bits` holds a bit a voxel in base 64, highest bit first, with S running fastest and L slowest."""
    return {
        "shape": list(mask.voxels.shape),
        "origin_lps": mask.affine_lps[:3, 3].tolist(),
        "spacing_mm": float(mask.affine_lps[0, 0]),
        "bits": base64.b64encode(np.packbits(mask.voxels).tobytes()).decode(),
    }


def write_label(masks: Iterable[Mask], geometry: Geometry, path: Path) -> None:
    """All outlines as label 1 on the scan's own grid, as `.nrrd` or `.nii.gz`."""
    label = np.zeros(geometry.shape, np.uint8, order="F")
    for mask in masks:
        _paint(mask, geometry, label)
    if path.suffix == ".nrrd":
        write_with_itk(path, label, geometry.affine)
    else:
        path.write_bytes(gzip.compress(nifti_bytes(label, geometry.affine), 1))


def _paint(mask: Mask, geometry: Geometry, label: Array) -> None:
    origin, spacing = mask.affine_lps[:3, 3], mask.affine_lps[0, 0]
    corners = origin + spacing * np.array(list(product(*((0, count - 1) for count in mask.voxels.shape))))
    spans = zip(geometry.voxel_from_lps(*corners.T), geometry.shape, strict=True)
    box = tuple(slice(max(int(span.min()), 0), min(int(span.max()) + 2, count)) for span, count in spans)
    places = (geometry.lps_from_voxel(np.moveaxis(np.mgrid[box], 0, -1)) - origin) / spacing
    label[box] |= ndimage.map_coordinates(mask.voxels.astype(np.float32), np.moveaxis(places, -1, 0), order=1) >= 0.5
