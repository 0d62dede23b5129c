"""A volume node as the server sees it: in LPS, and without its parent transform."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back again
SAME_MM = 1e-3  # saving a scene rounds positions by less than this

_NRRD_TYPES = {"float32": "float", "float64": "double"}
_THICKNESS_TAG = "0018,0050"


class Place(NamedTuple):
    """A placed point. `lps` is its position in the volume."""

    point_id: str
    name: str
    world_ras: tuple[float, ...]
    lps: list[float]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A volume's voxels and geometry at one moment. `checksum` and `affine_lps` recognise it in a saved scene."""

    voxels: Any
    affine_lps: Any
    checksum: str
    modified: int
    thickness: float

    @classmethod
    def of(cls, volume: Any, earlier: Snapshot | None = None) -> Snapshot:
        """`earlier` itself if nothing has changed since."""
        matrix = vtk.vtkMatrix4x4()
        volume.GetIJKToRASMatrix(matrix)
        affine, modified = RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix), volume.GetImageData().GetMTime()
        if earlier and earlier.modified == modified and np.array_equal(earlier.affine_lps, affine):
            return earlier
        voxels = np.ascontiguousarray(slicer.util.arrayFromVolume(volume))
        return cls(voxels, affine, f"{voxels.shape} {zlib.crc32(voxels.data):08x}", modified, _thickness(volume))

    def nrrd(self) -> list[Any]:
        """The file's header and its voxels. It holds no name, date or other tag."""
        i, j, k, origin = ("({!r},{!r},{!r})".format(*column) for column in self.affine_lps[:3].T.tolist())
        fields = {
            "type": _NRRD_TYPES.get(self.voxels.dtype.name, self.voxels.dtype.name),
            "dimension": self.voxels.ndim,
            "space": "left-posterior-superior",
            "sizes": " ".join(map(str, self.voxels.shape[::-1])),
            "space directions": f"{'none ' * (self.voxels.ndim - 3)}{i} {j} {k}",
            "endian": "little",
            "encoding": "raw",
            "space origin": origin,
        }
        header = "NRRD0004\n" + "".join(f"{name}: {value}\n" for name, value in fields.items()) + "\n"
        return [header.encode(), self.voxels.data.cast("B")]


def lps_in(volume: Any, world_ras: Any) -> list[float]:
    """Undoes the volume's parent transforms, which may be non-linear."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(None, volume.GetParentTransformNode(), transform)
    r, a, s = transform.TransformDoublePoint(*world_ras)
    return [-r, -a, s]


def has_acquisition_transform(volume: Any) -> bool:
    """Whether Slicer's DICOM import found a tilt or uneven spacing, which the volume's own geometry then lacks."""
    transform = volume.GetParentTransformNode()
    return bool(transform and "acquisition transform" in (transform.GetName() or ""))


def dicom_value(volume: Any, tag: str) -> str:
    """A volume that was loaded from DICOM can look its tags up in Slicer's database."""
    instances, database = volume.GetAttribute("DICOM.instanceUIDs"), getattr(slicer, "dicomDatabase", None)
    return str(database.instanceValue(instances.split()[0], tag) or "").strip() if instances and database else ""


def _thickness(volume: Any) -> float:
    try:
        return float(dicom_value(volume, _THICKNESS_TAG))
    except ValueError:
        return 0.0


def places(points: Any, volume: Any) -> list[Place]:
    """Return the list's placed points, with their positions in the volume."""
    found = []
    for index in range(points.GetNumberOfControlPoints()):
        if points.GetNthControlPointPositionStatus(index) == points.PositionDefined:
            world = [0.0] * 3
            points.GetNthControlPointPositionWorld(index, world)
            lps = [round(value, 4) for value in lps_in(volume, world)]
            found.append(
                Place(points.GetNthControlPointID(index), points.GetNthControlPointLabel(index), tuple(world), lps)
            )
    return found
