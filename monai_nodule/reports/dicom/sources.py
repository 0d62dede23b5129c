"""The images that DICOM results refer to, and what all results say of their maker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, config
from pydicom.valuerep import DA, DT, TM, format_number_as_ds, validate_value

from monai_nodule import __version__
from monai_nodule.errors import InputError
from monai_nodule.reports.wording import printable
from monai_nodule.scans.dicom_frames import read_header
from monai_nodule.scans.scan import Scan
from monai_nodule.scans.stamp import Stamp

PRODUCT = "monai-nodule"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": PRODUCT,
    "manufacturer_model_name": PRODUCT,
    "software_versions": __version__,
    "device_serial_number": "0",
    "instance_number": 1,
}

_LONGEST_LABEL = 64
_NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID", "FrameOfReferenceUID")
# These must be there but may be empty, and anonymisers often drop them.
_MAY_BE_EMPTY = (
    "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime "
    "ReferringPhysicianName"
)
_PARSERS: dict[str, Callable[[Any], object]] = {
    "DA": DA,
    "DT": DT,
    "TM": TM,
    "DS": float,
    "IS": int,
    "AS": str,
    "CS": str,
}
_ENUMERATED = {
    "PatientSex": ("M", "F", "O"),
    "PatientIdentityRemoved": ("YES", "NO"),
    "PatientSexNeutered": ("ALTERED", "UNALTERED"),
    "SmokingStatus": ("YES", "NO", "UNKNOWN"),
}


def source_headers(scan: Scan, slices: Sequence[int]) -> list[Dataset]:
    """The headers of the files that hold `slices` (indices along k), fit to be copied into DICOM results.

    Their geometry is the scan's, as it was measured: the tags may be blank, or differ by rounding between slices.
    """
    geometry, headers = scan.geometry, {}
    spacing = np.linalg.norm(geometry.axes, axis=1)
    step = np.median(np.diff(geometry.heights)[np.minimum(slices, geometry.shape[2] - 2)])
    measures = {
        "PixelSpacing": _decimals(spacing[::-1]),
        "SliceThickness": _decimals([scan.thickness or step]),
        "SpacingBetweenSlices": _decimals([step]),
    }
    orientation = {"ImageOrientationPatient": _decimals((geometry.axes / spacing[:, None]).ravel())}
    for k in slices:
        if (stamp := scan.frames[k][0]) in headers:
            continue
        headers[stamp] = header = _valid_header(stamp)
        if "PerFrameFunctionalGroupsSequence" in header:
            header.SharedFunctionalGroupsSequence = header.get("SharedFunctionalGroupsSequence") or [Dataset()]
            shared = header.SharedFunctionalGroupsSequence[0]
            shared.PixelMeasuresSequence, shared.PlaneOrientationSequence = [Dataset()], [Dataset()]
            _replace(shared.PixelMeasuresSequence[0], measures)
            _replace(shared.PlaneOrientationSequence[0], orientation)
        else:
            _replace(header, measures | orientation | {"ImagePositionPatient": _decimals(geometry.origins[k])})
    if len({header.SOPInstanceUID for header in headers.values()}) < len(headers):
        raise InputError(f"{stamp.path} and its neighbours share a SOPInstanceUID, so none can be referred to.")
    return list(headers.values())


def _decimals(numbers: Iterable[Any]) -> list[str]:
    return [format_number_as_ds(round(float(number), 8)) for number in numbers]


def _replace(dataset: Dataset, decimals: dict[str, list[str]]) -> None:
    for keyword, value in decimals.items():
        dataset.add_new(keyword, "DS", value)


def _valid_header(stamp: Stamp) -> Dataset:
    header = read_header(stamp)
    _drop_invalid(header)
    for keyword in _NEEDED:
        if not header.get(keyword):
            raise InputError(f"{stamp.path} has no {keyword} to refer to.")
    for keyword in _MAY_BE_EMPTY.split():
        if keyword not in header:
            setattr(header, keyword, None)
    return header


def _drop_invalid(dataset: Dataset) -> None:
    """Removes placeholders, such as the date 00000000. Names, IDs and UIDs stay as they are: archives match by them."""
    for tag in list(dataset.keys()):
        try:
            element = dataset[tag]
            for value in element.value if element.VM > 1 or element.VR == "SQ" else [element.value] * element.VM:
                _check_value(element, value)
        except Exception:  # whatever pydicom raises on a value of the wrong type
            del dataset[tag]


def _check_value(element: DataElement, value: Any) -> None:
    if element.VR == "SQ":
        _drop_invalid(value)
    elif element.VR in _PARSERS:
        validate_value(element.VR, str(value), config.RAISE)
        _PARSERS[element.VR](value)
        if element.keyword in _ENUMERATED and value not in _ENUMERATED[element.keyword]:
            raise ValueError(element.keyword)


def as_label(text: str) -> str:
    """As a long string can hold it: 64 bytes, and no backslash, which would split it in two."""
    return printable(text).replace("\\", "/").encode()[:_LONGEST_LABEL].decode(errors="ignore").strip() or "Nodule"
