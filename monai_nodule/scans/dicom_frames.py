"""The slices in DICOM files, each with its place in the patient: one in a classic image, many in an enhanced one."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid

from monai_nodule.arrays import Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.dicom_tags import Tags, dataset_of, read_tags
from monai_nodule.scans.stamp import Stamp

_CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_SHARED = ("ImageOrientationPatient", "PixelSpacing", "RescaleIntercept", "RescaleSlope", "SliceThickness", "Modality")
_NO_SLICES = ("LOCALIZER", "SCREEN SAVE")
_UNIT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Layout:
    """What all slices of a volume share: DICOM's six direction cosines, its pixel spacing in mm, and the size."""

    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    rows: int
    columns: int

    @property
    def normal(self) -> Floats:
        """The unit vector across the slices, in LPS."""
        return np.cross(self.orientation[:3], self.orientation[3:])

    def matches(self, other: Layout) -> bool:
        """Equal but for rounding in the headers."""
        numbers = zip(self.orientation + self.pixel_spacing, other.orientation + other.pixel_spacing, strict=True)
        same_size = (self.rows, self.columns) == (other.rows, other.columns)
        return self == other or (same_size and all(abs(a - b) < 1e-3 for a, b in numbers))


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice: the frame `index` of its file, with its first pixel at the LPS `position`."""

    stamp: Stamp
    index: int
    header: Tags
    position: tuple[float, ...]
    layout: Layout
    thickness: float
    slope: float
    intercept: float

    @property
    def series(self) -> str:
        """The series' UID, which may be blank."""
        return self.header.get("SeriesInstanceUID", "")

    @property
    def modality(self) -> str:
        """As in "CT"; blank if it isn't stated."""
        return _modality(self.header)


class LeftOut(NamedTuple):
    """A file that may hold a CT slice but can't be used. `series` is None if it can't even be read.

    `fault` is what is wrong with a tag, as in "no PixelSpacing", and `message` a sentence that names the file.
    """

    stamp: Stamp
    series: str | None
    fault: str | None
    message: str


class _TagError(Exception):
    """Its text completes "The file has ..."."""


def read_header(stamp: Stamp) -> Dataset:
    """All of a slice's file but its pixels. A file that has changed since the scan was opened is refused."""
    with dataset_of(stamp, pixels=False) as header:
        return header


def read_frames(path: Path) -> list[Frame]:
    """One file's slices; none if it isn't DICOM or holds no grey image. A damaged CT image is refused."""
    frames, left_out = frames_in([Stamp(path)])
    if left_out:
        raise InputError(left_out[0].message)
    return frames


def frames_in(stamps: Iterable[Stamp]) -> tuple[list[Frame], list[LeftOut]]:
    """The files' slices, and the files that were left out: a bad one may belong to a series that nobody wants."""
    alike: dict[object, list[tuple[Stamp, int, Tags]]] = defaultdict(list)
    frames, left_out = [], []
    for stamp in stamps:
        try:
            for index, tags in enumerate(read_tags(stamp)):
                if tags.get("SamplesPerPixel", "1") == "1" and ("Rows" in tags or _modality(tags) == "CT"):
                    key = *map(tags.get, ("SeriesInstanceUID", "SeriesNumber", "Rows", "Columns")), _is_slice(tags)
                    alike[key].append((stamp, index, tags))
        except InputError as error:
            left_out.append(LeftOut(stamp, None, None, str(error)))
    for images in alike.values():
        stated = {name: {tags[name] for *_, tags in images if name in tags} for name in _SHARED}
        for stamp, index, tags in images:
            try:
                frames.append(_frame(stamp, index, tags, stated))
            except _TagError as error:
                if _modality(tags) == "CT" and _is_slice(tags):
                    series = tags.get("SeriesInstanceUID", "")
                    left_out.append(LeftOut(stamp, series, str(error), f"{stamp} has {error}."))
    return frames, left_out


def _frame(stamp: Stamp, index: int, tags: Tags, stated: dict[str, set[str]]) -> Frame:
    """A tag that this slice lacks has the value that its series states, if that is one value."""
    if (count := _numbers(tags, "NumberOfFrames", 1, 1)[0]) > 1:
        raise _TagError(f"{count:g} frames without a position for each")
    tags = {name: min(values) for name, values in stated.items() if len(values) == 1} | tags
    position, orientation = _numbers(tags, "ImagePositionPatient", 3), _numbers(tags, "ImageOrientationPatient", 6)
    spacing, (rows,), (columns,) = (_numbers(tags, *tag) for tag in (("PixelSpacing", 2), ("Rows", 1), ("Columns", 1)))
    (slope,), (intercept,) = (
        _numbers(tags, name, 1, None if stated[name] else default)
        for name, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    lengths = math.hypot(*orientation[:3]), math.hypot(*orientation[3:])
    for name, usable in (
        ("ImageOrientationPatient", all(abs(length - 1) < _UNIT_TOLERANCE for length in lengths)),
        ("PixelSpacing", min(spacing) > 0),
        ("RescaleSlope", slope != 0),
    ):
        if not usable:
            raise _unusable(tags, name)
    layout, thickness = Layout(orientation, spacing, int(rows), int(columns)), _numbers(tags, "SliceThickness", 1, 0)
    return Frame(stamp, index, tags, position, layout, abs(thickness[0]), slope, intercept)


def _numbers(tags: Tags, name: str, count: int, default: float | None = None) -> tuple[float, ...]:
    """A decimal comma is as good as a point: DICOM separates values with a backslash."""
    if name not in tags:
        if default is None:
            raise _TagError(f"no {name}")
        return (default,)
    try:
        numbers = tuple(map(float, tags[name].replace(",", ".").split("\\")))
    except ValueError:
        numbers = ()
    if len(numbers) != count or not math.isfinite(sum(numbers)):
        raise _unusable(tags, name)
    return numbers


def _unusable(tags: Tags, name: str) -> _TagError:
    return _TagError(f"the unusable {name} {tags[name]!r:.80}")


def _modality(tags: Tags) -> str:
    return tags.get("Modality", "CT" if tags.get("SOPClassUID") in _CT_CLASSES else "").upper()


def _is_slice(tags: Tags) -> bool:
    return not any(word in tags.get("ImageType", "") for word in _NO_SLICES)
