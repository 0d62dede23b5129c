"""Outlines as the label volume that stock clients expect."""

from __future__ import annotations

import gzip
import threading
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scoring.mask import Mask

# A label takes several copies of the scan's whole grid while it is written.
_one_at_a_time = threading.Lock()


def write_label(masks: Iterable[Mask], geometry: Geometry, path: Path) -> None:
    """All outlines as label 1 on the scan's own grid, as `.nrrd` or `.nii.gz`."""
    with _one_at_a_time:
        _write(masks, geometry, path)


def _write(masks: Iterable[Mask], geometry: Geometry, path: Path) -> None:
    label = np.zeros(geometry.shape, np.uint8, order="F")
    for mask in masks:
        block, inside = mask.on(geometry)
        label[block] |= inside
    if path.suffix == ".nrrd":
        write_with_itk(path, label, geometry.affine)
    else:
        path.write_bytes(gzip.compress(nifti_bytes(label, geometry.affine), 1))
