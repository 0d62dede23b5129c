"""Three views of a nodule, as a radiologist reads them, with its outline and calipers as lines."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from operator import call

import numpy as np
from contourpy import contour_generator
from imagecodecs import png_encode

from monai_nodule.arrays import Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.exam import Exam
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.planes import PIXEL_CENTRES_MM, pixel_positions

_SMOOTHING_VOXELS = 0.5


@dataclass(frozen=True)
class View:
    """Lines are `(N, 2)`, in millimetres from the picture's top left corner."""

    title: str
    letters: str
    png: bytes
    outlines: list[Floats]
    calipers: list[Floats]


def views_of(nodule: Nodule, scan: Scan | None = None) -> list[View]:
    """Draw an outlined nodule on `scan`, or without one on the planes that it has kept.

    The axial view is the slice that was measured. The others show the calipers from the side.
    """
    if not nodule.mask:
        return []
    ends, views = np.array([nodule.long_axis_lps, nodule.short_axis_lps]), []
    for plane in nodule.planes_in(scan) if scan else nodule.planes:
        inside = nodule.mask.shares_at(pixel_positions(plane.corner, plane.directions), _SMOOTHING_VOXELS)
        outlines = contour_generator(PIXEL_CENTRES_MM, PIXEL_CENTRES_MM, inside).lines(0.5)
        calipers = list((ends - plane.corner) @ plane.directions.T)
        png = bytes(png_encode(plane.grey, level=3))
        views.append(View(plane.title, plane.letters, png, list(outlines), calipers))  # type: ignore[arg-type]
    return views


class Illustrator:
    """Draws nodules for a page, and opens the scan of neighbouring ones once.

    Attributes:
        exams: the patient and the date of each image that was drawn.
    """

    def __init__(self) -> None:
        self.exams: dict[str, Exam] = {}
        self._open = lru_cache(2)(call)

    def __call__(self, nodule: Nodule) -> list[View] | str:
        """Return a nodule's views, or a sentence that says why there are none."""
        if not nodule.mask or not nodule.scan:
            return []
        try:
            scan = None if nodule.planes else self._open(nodule.scan)
            self.exams[nodule.image] = scan.exam if scan else nodule.exam
            return views_of(nodule, scan)
        except InputError as error:
            return f"No pictures: {error}"
