"""A DICOM series as a `Scan`: headers now, pixels when a cube needs them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.dicom_folder import find_series, named_as_projection
from monai_nodule.scans.dicom_frames import Frame, read_header
from monai_nodule.scans.dicom_pixels import read_pixels
from monai_nodule.scans.dicom_stacks import SAME_POSITION_MM, heights_of
from monai_nodule.scans.exam import Exam
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.limits import check_shape
from monai_nodule.scans.scan import AIR_HU, FileVoxels, Reader, Scan

_CACHED_FILES = 256
_INTERLEAVED_RATIO = 1.15
_MAY_BE_A_PROJECTION = (
    "The series is described as an intensity projection (MIP). If it is one, the size and the score are wrong."
)


def open_dicom(path: Path, series: str | None) -> Scan:
    """Opens a folder, a zip archive or one file of a series. `series` chooses among several."""
    frames, left_out = find_series(path, series)
    warnings = (_MAY_BE_A_PROJECTION,) * named_as_projection(frames[0])
    return replace(scan_of(frames, path), warnings=warnings, left_out=left_out[0].message if left_out else None)


def scan_of(frames: list[Frame], path: Path) -> Scan:
    """The slices of one stack as a scan in Hounsfield units. Of identical copies, one counts."""
    layout = frames[0].layout
    check_shape((layout.columns, layout.rows, len(frames)), path)
    hounsfield = _slice_reader()
    heights = dict(zip(frames, heights_of(frames).tolist(), strict=True))
    slices: list[Frame] = []
    for frame in sorted(frames, key=heights.__getitem__):
        if not slices or heights[frame] - heights[slices[-1]] > SAME_POSITION_MM:
            slices.append(frame)
        elif not np.array_equal(hounsfield(frame), hounsfield(slices[-1])):
            raise InputError(
                f"{slices[-1].stamp} and {frame.stamp} are different slices at one position (ImagePositionPatient), "
                "as in a series of several phases. Put one phase into a folder of its own."
            )
    shape = (layout.columns, layout.rows, len(slices))
    check_shape(shape, path)
    if not _numbered_in_order(slices) and _alternates(slices, hounsfield):
        raise InputError(
            f"The slices of {path} alternate between two passes through the chest, and no tag tells them apart. "
            "Put one pass into a folder of its own."
        )

    read = FileVoxels(partial(_block_reader, slices), _block_reader(slices, hounsfield))
    # PixelSpacing lists the distance between rows first, which is the step along j.
    axes = np.reshape(layout.orientation, (2, 3)) * np.array(layout.pixel_spacing[::-1])[:, None]
    geometry = Geometry(shape, axes, np.array([frame.position for frame in slices]))
    exam = Exam.of_dicom(read_header(slices[0].stamp))
    thickness = max(frame.thickness for frame in slices)
    return Scan(geometry, read, str(path), thickness, exam, [(frame.stamp, frame.index) for frame in slices])


def _slice_reader() -> Callable[..., Floats]:
    """Return a function that gives a frame in Hounsfield units, and keeps the files that it has decoded last."""
    pixels = lru_cache(_CACHED_FILES)(read_pixels)

    def hounsfield(frame: Frame, i: slice = slice(None), j: slice = slice(None)) -> Floats:
        stored = pixels(frame.stamp)
        if frame.index >= len(stored):
            raise InputError(f"{frame.stamp} places more frames than its NumberOfFrames, {len(stored)}.")
        return stored[frame.index].T[i, j].astype(np.float32) * frame.slope + frame.intercept

    return hounsfield


def _block_reader(slices: list[Frame], hounsfield: Callable[..., Floats] | None = None) -> Reader:
    read_slice = hounsfield or _slice_reader()
    return lambda block: np.stack([read_slice(frame, *block[:2]) for frame in slices[block[2]]], axis=-1)


def _numbered_in_order(slices: list[Frame]) -> bool:
    numbers = [(frame.header.get("InstanceNumber", "").zfill(12), frame.index) for frame in slices]
    return sorted(set(numbers)) in (numbers, numbers[::-1])


def _alternates(slices: list[Frame], hounsfield: Callable[[Frame], Floats]) -> bool:
    """Whether the middle slices resemble the next but one more than the next, as those of two breaths do."""
    start = max(len(slices) // 2 - 2, 0)
    middle = np.maximum([hounsfield(frame) for frame in slices[start : start + 5]], AIR_HU)
    if len(middle) < 5:
        return False
    next_one, next_but_one = (np.abs(middle[step:] - middle[:-step]).mean(axis=(1, 2)) for step in (1, 2))
    return bool(next_one.mean() > _INTERLEAVED_RATIO * next_but_one.mean() and next_one.min() > next_but_one.min())
