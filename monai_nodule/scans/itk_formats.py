"""Reads NRRD files, and writes any volume format, through ITK."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from monai_nodule.arrays import Array, Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.limits import check_shape
from monai_nodule.scans.scan import Block, Scan, with_layers

# ITK takes an NRRD without one of these for LPS, which is a guess.
_PATIENT_SPACE = re.compile(r"(left|right)-(anterior|posterior)-superior|LPS|RAS|LAS", re.IGNORECASE)


def open_nrrd(path: Path, *, layered: bool = False) -> Scan:
    """With `layered`, layers such as those of Slicer's overlapping segments are the last axis of every block."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    components = reader.GetNumberOfComponents()
    voxel_bytes = sitk.Image([1] * 3, reader.GetPixelID()).GetSizeOfPixelComponent()
    shape = reader.GetSize() + (components,) * (components > 1)
    check_shape(shape, path, voxel_bytes, layered=layered)
    if not (reader.HasMetaDataKey("NRRD_space") and _PATIENT_SPACE.match(reader.GetMetaData("NRRD_space"))):
        raise InputError(f"{path} names no patient space (LPS or RAS), so its place in the patient is unknown.")

    image = reader.Execute()
    dimensions = image.GetDimension()
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (dimensions, dimensions)) * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]

    def read(block: Block) -> Array:
        # The view is only good while `image` lives.
        voxels = sitk.GetArrayViewFromImage(image).T
        return with_layers(np.moveaxis(voxels, 0, -1) if components > 1 else voxels, shape)[block].copy(order="K")

    return Scan(Geometry.from_affine(affine, shape), read, str(path))


def write_with_itk(path: Path, voxels: Array, affine_lps: Floats) -> None:
    """A compressed file in the format that its name asks for."""
    image = sitk.GetImageFromArray(voxels.T)
    spacing = np.linalg.norm(affine_lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(affine_lps[:3, 3].tolist())
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
