"""NIfTI files, through nibabel."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from monai_nodule.arrays import Array, Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.geometry import RAS_TO_LPS, Geometry
from monai_nodule.scans.limits import check_shape
from monai_nodule.scans.raw_voxels import RawVoxels
from monai_nodule.scans.scan import Block, Scan

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SCANNER_FRAME = 1
_AGREEING_MM = 1.0  # a qform keeps its rotation in single precision


def open_nifti(path: Path, *, layered: bool = False) -> Scan:
    """With `layered`, a fourth axis is allowed, and is the last of every block that is read."""
    image: Any = nibabel.load(path)
    proxy = image.dataobj
    check_shape(image.shape, path, proxy.dtype.itemsize, layered=layered)
    affine, warnings = _placement(image.header, path)
    geometry = Geometry.from_affine(affine, image.shape)
    if proxy.dtype.kind not in "iuf":
        raise InputError(f"{path} holds values of type {proxy.dtype}; expected one number a voxel.")
    packed = path.suffix.lower() == ".gz"
    start, skip = (0, proxy.offset) if packed else (proxy.offset, 0)
    stored = RawVoxels(path, image.shape, proxy.dtype, start, packed, skip).reader()

    def rescaled(block: Block) -> Array:
        return stored(block) * np.float32(proxy.slope) + np.float32(proxy.inter)

    return Scan(geometry, stored if (proxy.slope, proxy.inter) == (1, 0) else rescaled, str(path), warnings=warnings)


def _placement(header: Any, path: Path) -> tuple[Floats, tuple[str, ...]]:
    """The transform to LPS that ITK, and so Slicer, would pick, and a warning if the other one disagrees."""
    (qform, qform_code), (sform, sform_code) = header.get_qform(coded=True), header.get_sform(coded=True)
    if not qform_code and not sform_code:
        raise InputError(f"{path} has neither a qform nor a sform, so its place in the patient is unknown.")
    if not qform_code or not sform_code:
        use_sform = bool(sform_code)
    elif _is_orthogonal(sform):
        use_sform = sform_code == _SCANNER_FRAME
    else:
        # A qform can't hold a gantry's shear; with the same origin, it is only the sform straightened.
        use_sform = np.allclose(qform[:3, 3], sform[:3, 3], atol=1e-2)
    affine: Floats = RAS_TO_LPS @ (sform if use_sform else qform)
    affine[:3] *= (unit := _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0))
    corners = np.array(list(product(*((0, count - 1) for count in header.get_data_shape()[:3]), [1])))
    apart = unit * np.linalg.norm(corners @ (qform - sform).T, axis=1).max() if qform_code and sform_code else 0
    warning = (
        f"The NIfTI file's qform and sform disagree by up to {apart:.0f} mm, and the {'sq'[not use_sform]}form is "
        "used. A point or a mask from a tool that uses the other lies elsewhere, so check the place in the report."
    )
    return affine, () if apart < _AGREEING_MM else (warning,)


def _is_orthogonal(affine: Floats) -> bool:
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(np.allclose(directions.T @ directions, np.eye(3), atol=1e-4))


def nifti_bytes(voxels: Array, affine_lps: Floats) -> bytes:
    """An uncompressed file with both transforms set, so that every viewer puts it in the same place."""
    affine = RAS_TO_LPS @ affine_lps
    image: Any = nibabel.Nifti1Image(voxels, affine)
    image.set_qform(affine, _SCANNER_FRAME)
    image.set_sform(affine, _SCANNER_FRAME)
    image.header.set_xyzt_units("mm")
    return bytes(image.to_bytes())
