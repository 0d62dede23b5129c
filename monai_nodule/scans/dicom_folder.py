"""Finds the one CT series in a folder or a zip archive, as a PACS or a CD exports it."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from monai_nodule.errors import InputError
from monai_nodule.scans.dicom_frames import Frame, LeftOut, frames_in, read_frames
from monai_nodule.scans.dicom_stacks import FEWEST_SLICES, Stack, stacks_of
from monai_nodule.scans.folders import files_at, is_zip
from monai_nodule.scans.stamp import Stamp

_PROJECTION = r"(?<![a-z])(m(ax|in)?_?ips?|m(ax|in)(imum|\.)?[\s_-]*intens\w*{})(?![a-z])"
_TYPED_AS_PROJECTION = re.compile(_PROJECTION.format("|maximum|minimum"), re.IGNORECASE)
_NAMED_AS_PROJECTION = re.compile(_PROJECTION.format(""), re.IGNORECASE)
# The slices that a projection is made from are often named after it: "thin for MIP", "MIP source".
_NAMED_AS_SOURCE = re.compile(
    r"(?<![a-z])((for|to|pre|no|non|not|w/?o|without|f(ü|ue|u)r|pour|para|voor)[\W_]+((mpr|3d|vrt?|and)[\W_]+)*m(in)?ip"
    r"|source|src)",
    re.IGNORECASE,
)
_DERIVED_UNITS = re.compile(r"Z_EFF|EDW?|MGML|PCT|HU_MOD")


def find_series(path: Path, series: str | None) -> tuple[list[Frame], list[LeftOut]]:
    """The slices of the series that `path` holds or belongs to, and the files that may be missing from it.

    `series` is a series' number, its UID, or its name in the list that the refusal of several series gives.
    """
    stacks, left_out = _stacks_at(path)
    if not stacks:
        advice = "For a NIfTI, NRRD, MHA or MHD scan, name the file itself."
        raise _refusal(left_out, f"{path} holds no DICOM images. {advice}")
    names = _names(stacks)
    if series is not None:
        chosen = [stack for stack in stacks if series in (names[stack], stack.first.series, _number(stack))]
        if not chosen:
            missing = [file for file in left_out if file.series == series]
            raise _refusal(missing, f"{path} has no series {series}. It holds: {_listed(stacks, names)}.")
        stacks = chosen

    usable = [stack for stack in stacks if not _fault(stack, chosen=series is not None)]
    if not usable:
        largest = max(stacks, key=lambda stack: len(stack.frames))
        missing = left_out if len(left_out) >= len(largest.frames) else []
        raise _refusal(missing, f"{path} can't be scored: {_fault(largest, chosen=series is not None)}.")
    # Reformats that share the UID of the slices that they were made from are no rivals to those.
    originals = {stack.first.series for stack in usable if _is_original(stack)} - {""}
    usable = [stack for stack in usable if _is_original(stack) or stack.first.series not in originals]
    if len(usable) > 1:
        raise InputError(f"{path} holds several CT series. Choose one with --series: {_listed(usable, names)}.")
    return usable[0].frames, [file for file in left_out if file.series in (None, "", usable[0].first.series)]


def named_as_projection(frame: Frame) -> bool:
    """Whether the series' description calls it a maximum- or minimum-intensity projection."""
    description = frame.header.get("SeriesDescription", "")
    return bool(_NAMED_AS_PROJECTION.search(description)) and not _NAMED_AS_SOURCE.search(description)


def _stacks_at(path: Path) -> tuple[list[Stack], list[LeftOut]]:
    """Of a classic file, the stack that it belongs to among the files beside it."""
    if is_zip(path):
        from monai_nodule.scans.zipped import zip_members

        frames, left_out = frames_in(zip_members(path))
        return stacks_of(frames), left_out
    if not path.is_file():
        frames, left_out = frames_in(map(Stamp, files_at(path)))
        return stacks_of(frames), left_out
    if not (frames := read_frames(path)):
        raise InputError(f"{path} is not a DICOM image, nor a .nii, .nii.gz, .nrrd, .mha, .mhd or .zip file.")
    if len(frames) > 1:
        return stacks_of(frames), []
    named = frames[0].stamp.path
    frames, left_out = frames_in(map(Stamp, dict.fromkeys([*files_at(path), path])))
    return [stack for stack in stacks_of(frames) if any(frame.stamp.path == named for frame in stack.frames)], left_out


def _refusal(left_out: list[LeftOut], otherwise: str) -> InputError:
    """Where files were left out, their commonest fault is the cause."""
    if not left_out:
        return InputError(otherwise)
    ((fault, count),) = Counter(file.fault for file in left_out).most_common(1)
    first = next(file for file in left_out if file.fault == fault)
    many = fault and count > 1
    return InputError(f"{count} CT images have {fault}, such as {first.stamp}." if many else first.message)


def _fault(stack: Stack, *, chosen: bool) -> str | None:
    first, count = stack.first, len(stack.frames)
    kind = first.header.get("ImageType", "")
    projection = (
        "it is an intensity projection (MIP), which distorts nodules; use the thin slices that it was made from"
    )
    if first.modality != "CT":
        return f"its modality is {first.modality or 'not stated'}, not CT"
    if _DERIVED_UNITS.fullmatch(first.header.get("RescaleType", "")) or "PERFUSION" in kind:
        return "it is a derived map, not a CT in Hounsfield units"
    if _TYPED_AS_PROJECTION.search(kind) or (named_as_projection(first) and not _is_original(stack)):
        return projection
    if named_as_projection(first) and not chosen:
        return f"by its description {projection}. If it is none, name it with --series {_number(stack)}"
    if "LOCALIZER" in kind or count < FEWEST_SLICES:
        return f"it is a scout or has only {count} slice(s); expected the whole series"
    return None


def _is_original(stack: Stack) -> bool:
    return not stack.first.header.get("ImageType", "").startswith("DERIVED")


def _number(stack: Stack) -> str:
    number = stack.first.header.get("SeriesNumber", "0")
    return str(int(number)) if number.isdecimal() else number


def _names(stacks: list[Stack]) -> dict[Stack, str]:
    """A stack's series number; for stacks that share one, 2:1, 2:2 and so on."""
    counts, seen, names = Counter(map(_number, stacks)), Counter[str](), {}
    for stack in stacks:
        seen[number := _number(stack)] += 1
        names[stack] = f"{number}:{seen[number]}" if counts[number] > 1 else number
    return names


def _listed(stacks: list[Stack], names: dict[Stack, str]) -> str:
    def entry(stack: Stack) -> str:
        first = stack.first
        plane = ("sagittal", "coronal", "axial")[int(abs(first.layout.normal).argmax())]
        told_by = (f"{name} {value!r}" for name, value in stack.told_by.items() if name != "PatientID")
        return ", ".join(
            [
                f"{names[stack]} = {first.header.get('SeriesDescription', '')!r}",
                f"{len(stack.frames)} slices of {first.thickness:g} mm",
                f"{plane} with pixels of {first.layout.pixel_spacing[0]:.2f} mm",
                *told_by,
                *["a patient ID of its own"] * ("PatientID" in stack.told_by),
                f"UID {first.series or 'blank'}",
            ]
        )

    return "; ".join(map(entry, stacks))
