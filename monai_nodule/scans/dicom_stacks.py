"""Sorts slices into stacks, each of which is one pass through one patient."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.scans.dicom_frames import Frame

FEWEST_SLICES = 3
SAME_POSITION_MM = 0.01

# Where slices that differ in one of these overlap, they are different volumes. The first that does so counts.
_TELLING_TAGS = (
    "PatientID",
    "SeriesNumber",
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "AcquisitionNumber",
    "FrameAcquisitionNumber",
    "ConvolutionKernel",
    "SliceThickness",
    "SeriesDescription",
    "ImageType",
    "AcquisitionTime",
)
_OF_A_SERIES = ("SeriesNumber", "SeriesDescription", "Modality", "ImageType", "SliceThickness", "ConvolutionKernel")
_FREE_STEPS = 0.75  # a slice that lies this many steps from all others fills a gap


@dataclass(frozen=True, eq=False)
class Stack:
    """Slices of one layout. `told_by` holds the tags that set it apart from other passes of its series."""

    frames: list[Frame]
    told_by: dict[str, str] = field(default_factory=dict)

    @property
    def first(self) -> Frame:
        """The slice whose tags stand for all."""
        return self.frames[0]


def heights_of(frames: Sequence[Frame]) -> Floats:
    """Each slice's position in mm along the normal of the first."""
    return np.array([frame.position for frame in frames]) @ frames[0].layout.normal


def stacks_of(frames: Iterable[Frame]) -> list[Stack]:
    """Groups slices by series and layout, and then parts the passes that overlap within a group.

    Some scanners put a scout or a reformat into the series itself, and some anonymisers blank a series' UID in one
    slice or give each slice a UID of its own.
    """
    groups, loose = [], []
    for series in _grouped(frames, lambda frame: frame.series):
        if len(series) == 1 or not series[0].series:
            loose += series
        else:
            groups += _by_layout(series)
    hosts = defaultdict(list)
    for group in groups:
        hosts[_likeness(group[0])].append(group)
    for series in _grouped(loose, _likeness):
        for strays in _by_layout(series):
            host = next((group for group in hosts[_likeness(strays[0])] if _fill_gaps(strays, group)), None)
            if host:
                host += strays
            else:
                groups.append(strays)
    if all(len(group) == 1 for group in groups):
        # Even the series number is different in each slice.
        groups = [
            group for alike in _grouped(loose, lambda frame: _likeness(frame)[1:]) for group in _by_layout(alike)
        ] or groups
    return [stack for group in groups for stack in _passes(Stack(group), _TELLING_TAGS)]


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _likeness(frame: Frame) -> tuple[str | None, ...]:
    return tuple(map(frame.header.get, _OF_A_SERIES))


def _by_layout(frames: list[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for frame in frames:
        if group := next((group for group in groups if group[0].layout.matches(frame.layout)), None):
            group.append(frame)
        else:
            groups.append([frame])
    return groups


def _steps_away(strays: list[Frame], frames: list[Frame]) -> Floats:
    """How far each stray lies from the nearest of `frames`, in their usual steps."""
    known, new = np.split(heights_of(frames + strays), [len(frames)])
    steps = np.diff(np.unique(known.round(2)))
    return np.array([np.abs(known - height).min() for height in new]) / (np.median(steps) if len(steps) else np.inf)


def _fill_gaps(strays: list[Frame], frames: list[Frame]) -> bool:
    """Whether a few slices of the same patient lie where a larger stack has none."""
    patients = {frame.header.get("PatientID") for frame in (strays[0], frames[0])} - {None}
    if len(strays) >= len(frames) or len(patients) > 1 or not frames[0].layout.matches(strays[0].layout):
        return False
    return bool(_steps_away(strays, frames).min() > _FREE_STEPS)


def _passes(stack: Stack, names: Sequence[str]) -> list[Stack]:
    """Splits a stack by each tag in turn. Acquisitions that follow one another, as in step and shoot, stay together."""
    for number, name in enumerate(names):
        runs = _runs(stack.frames, name)
        whole = [run for run in runs if len(run) >= FEWEST_SLICES]
        # Values that an anonymiser drew at random make many short, uneven runs, and say nothing.
        if len(runs) < 2 or 2 * sum(map(len, whole)) < len(stack.frames) or not all(_is_pass(r, name) for r in whole):
            continue
        taken = {frame for run in whole for frame in run}
        rest = [frame for frame in stack.frames if frame not in taken]
        if len(whole) == 1:
            # A slice that was taken again between two others is no part of the volume.
            away = _steps_away(rest, whole[0])
            between = {frame for frame, steps in zip(rest, away, strict=True) if 0.1 < steps < _FREE_STEPS}
            stack = Stack([frame for frame in stack.frames if frame not in between], stack.told_by)
            continue
        if not any((_steps_away(*pair) < _FREE_STEPS).sum() >= FEWEST_SLICES for pair in pairwise(whole)):
            continue
        for frame in rest:
            next((run for run in whole if _fill_gaps([frame], run)), []).append(frame)
        parts = (Stack(run, stack.told_by | {name: run[0].header[name]}) for run in whole)
        return [done for part in parts for done in _passes(part, names[number + 1 :])]
    return [stack]


def _runs(frames: list[Frame], name: str) -> list[list[Frame]]:
    """The slices in order of a tag's values, with a new run wherever they go back over ground that was covered."""
    groups = _grouped((frame for frame in frames if name in frame.header), lambda frame: _value(frame, name))
    if len(groups) < 2:
        return groups
    heights = dict(zip(frames, heights_of(frames).tolist(), strict=True))
    runs: list[list[Frame]] = []
    low = high = 0.0
    for group in sorted(groups, key=lambda group: _value(group[0], name)):
        bottom, top = min(map(heights.__getitem__, group)), max(map(heights.__getitem__, group))
        if runs and (bottom > high + SAME_POSITION_MM or top < low - SAME_POSITION_MM):
            runs[-1] += group
            low, high = min(low, bottom), max(high, top)
        else:
            runs.append(group)
            low, high = bottom, top
    return runs


def _value(frame: Frame, name: str) -> tuple[float, str]:
    """A tag as it sorts. Numbers that differ only by rounding are one value."""
    text = frame.header[name]
    return (round(float(text), 2), "") if re.fullmatch(r"\d+(\.\d*)?", text) else (0.0, text)


def _is_pass(run: list[Frame], name: str) -> bool:
    """Whether the slices have one value of the tag, or else mostly one step between them."""
    steps = np.diff(np.unique(heights_of(run).round(2)))
    if len({_value(frame, name) for frame in run}) == 1 or not len(steps):
        return True
    return bool(np.mean(np.abs(steps - np.median(steps)) < 0.1 * np.median(steps)) > 0.6)
