"""The slices in a DICOM file: one in a classic image, many in an enhanced one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom.errors import InvalidDicomError
from pydicom.tag import Tag

from monai_nodule.errors import reading
from monai_nodule.scans.stamp import Stamp

_KEYWORDS = (
    "ImageType Modality SeriesDescription PatientAge SliceThickness SeriesInstanceUID SeriesNumber "
    "ImagePositionPatient ImageOrientationPatient SamplesPerPixel Rows Columns PixelSpacing RescaleIntercept "
    "RescaleSlope RescaleType SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"
)
_TAGS = [Tag(keyword) for keyword in _KEYWORDS.split()]
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
)
_YEARS_PER_UNIT = {"D": 1 / 365, "W": 1 / 52, "M": 1 / 12, "Y": 1.0}


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice's header. `layout` is what all slices of a volume share."""

    stamp: Stamp
    index: int
    header: pydicom.Dataset
    position: tuple[float, ...]
    layout: Layout
    thickness: float
    slope: float
    intercept: float
    units: str

    @property
    def age(self) -> float | None:
        """Zero is how anonymisers blank it."""
        match = re.fullmatch(r"(\d+)([DWMY])", str(self.header.get("PatientAge", "")))
        return (int(match[1]) * _YEARS_PER_UNIT[match[2]] or None) if match else None


@dataclass(frozen=True)
class Layout:
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    rows: int
    columns: int

    def matches(self, other: Layout) -> bool:
        """Equal but for rounding in the headers."""
        numbers = zip(self.orientation + self.pixel_spacing, other.orientation + other.pixel_spacing, strict=True)
        return (self.rows, self.columns) == (other.rows, other.columns) and all(abs(a - b) < 1e-3 for a, b in numbers)


def read_frames(path: Path) -> list[Frame]:
    """The file's slices; none for a file that isn't DICOM or holds no grey image with a place in the patient."""
    with reading(path):
        stamp = Stamp(path)
        try:
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_TAGS)  # type: ignore[arg-type]
        except InvalidDicomError:
            return []
        if header.get("SamplesPerPixel") != 1:
            return []
        shared = list(header.get("SharedFunctionalGroupsSequence", []))
        frames = []
        for index, own in enumerate(header.get("PerFrameFunctionalGroupsSequence") or [None]):
            groups = [
                group[name][0] for group in [own, *shared] if group for name in _FUNCTIONAL_GROUPS if group.get(name)
            ]
            frames.append(_frame(stamp, index, header, [*groups, header]))
        return [frame for frame in frames if frame]


def _frame(stamp: Stamp, index: int, header: pydicom.Dataset, sources: list[pydicom.Dataset]) -> Frame | None:
    def find(keyword: str, default: Any = None) -> Any:
        return next((value for source in sources if (value := source.get(keyword)) not in (None, "")), default)

    position, orientation, spacing = (
        tuple(map(float, find(keyword, ())))
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        return None
    layout = Layout(orientation, spacing, int(header.Rows), int(header.Columns))
    rescale = float(find("RescaleSlope", 1)), float(find("RescaleIntercept", 0)), str(find("RescaleType", "HU"))
    return Frame(stamp, index, header, position, layout, float(find("SliceThickness", 0)), *rescale)
