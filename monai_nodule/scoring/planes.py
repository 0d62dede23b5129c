"""The three planes through a nodule that a report shows, which is all that it needs of the scan's voxels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Array, Floats, Vector
from monai_nodule.scans.scan import Scan

FIELD_MM = 50
_PIXELS = 150
PIXEL_CENTRES_MM = (np.arange(_PIXELS) + 0.5) * FIELD_MM / _PIXELS

_LUNG_WINDOW = (-1350, 150)
# The LPS directions to the right and downwards, and the letters for the left and the top edge.
_PLANES = {
    "Axial": ([[1, 0, 0], [0, 1, 0]], "RA"),
    "Coronal": ([[1, 0, 0], [0, 0, -1]], "RS"),
    "Sagittal": ([[0, 1, 0], [0, 0, -1]], "AS"),
}


@dataclass(frozen=True, eq=False)
class Plane:
    """A square picture of a scan, `FIELD_MM` wide.

    Attributes:
        letters: the sides of the patient at its left and its top edge.
        corner: its top left corner, in LPS mm.
        directions: `(2, 3)`, the LPS unit vectors to the right and downwards.
        grey: `(rows, columns)`, the lung window from 0 to 255.
    """

    title: str
    letters: str
    corner: Floats
    directions: Floats
    grey: Array


def pixel_positions(corner: Floats, directions: Floats) -> Floats:
    """Return the LPS position of each pixel of a plane, `(rows, columns, 3)`."""
    return corner + PIXEL_CENTRES_MM[None, :, None] * directions[0] + PIXEL_CENTRES_MM[:, None, None] * directions[1]


def sample_planes(scan: Scan, centre: Vector, axial_height: float) -> list[Plane]:
    """Return the axial plane at the S coordinate `axial_height`, and the coronal and sagittal ones through `centre`."""
    planes = []
    for title, (axes, letters) in _PLANES.items():
        directions = np.array(axes, float)
        middle = np.array([*centre[:2], axial_height if title == "Axial" else centre[2]])
        corner = middle - FIELD_MM / 2 * directions.sum(axis=0)
        hu = scan.values_at(*np.moveaxis(pixel_positions(corner, directions)[None], -1, 0))[0]
        grey = np.rint(np.interp(hu, _LUNG_WINDOW, (0, 255))).astype(np.uint8)
        planes.append(Plane(title, letters, corner, directions, grey))
    return planes
