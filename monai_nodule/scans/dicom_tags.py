"""Reads from a DICOM file the few tags that place its slices, however an anonymiser or an old scanner left them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

from pydicom import Dataset, uid
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.values import convert_value

from monai_nodule.errors import InputError, reading
from monai_nodule.scans.limits import MAX_DEFLATED_BYTES
from monai_nodule.scans.stamp import Stamp

Tags = dict[str, str]
"""Values by keyword, as text with a backslash between the parts. A blank tag is left out, as a missing one is."""

_OF_A_FILE = (
    "SpecificCharacterSet ImageType SOPClassUID Modality SeriesDescription PatientID SliceThickness ConvolutionKernel "
    "SeriesInstanceUID SeriesNumber AcquisitionNumber InstanceNumber ImagePositionPatient ImageOrientationPatient "
    "TemporalPositionIdentifier SamplesPerPixel NumberOfFrames Rows Columns PixelSpacing "
    "AcquisitionTime RescaleIntercept RescaleSlope RescaleType"
)
_OF_A_FRAME = "FrameAcquisitionNumber TemporalPositionIndex"
_KEYWORDS = {tag_for_keyword(keyword): keyword for keyword in f"{_OF_A_FILE} {_OF_A_FRAME}".split()}
_FILE_TAGS = [Tag(keyword) for keyword in _OF_A_FILE.split()]
_GROUP_TAGS = [Tag("SharedFunctionalGroupsSequence"), Tag("PerFrameFunctionalGroupsSequence")]
_PIXELS = Tag("FloatPixelData")  # the first of the tags that hold pixels
_FUNCTIONAL_GROUPS = (
    "FrameContentSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
)
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_DICOMDIR = b"1.2.840.10008.1.3.10"
_PREAMBLE_BYTES, _GROUP_LENGTH_BYTES, _META_BYTES = 132, 12, 1024
_FIRST_GROUPS = (b"\2\0", b"\x08\0", b"\0\x08")  # how a data set without a preamble starts
_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_tags(stamp: Stamp) -> list[Tags]:
    """Each frame's tags: one set for a classic image, many for an enhanced one, and none if the file isn't DICOM.

    `NumberOfFrames` is the number of frames that a set stands for, so it is 1 where each has a set of its own.
    """
    with reading(str(stamp)), stamp.open() as file:
        head = file.read(_META_BYTES)
        start = _PREAMBLE_BYTES if head[_PREAMBLE_BYTES - 4 : _PREAMBLE_BYTES] == b"DICM" else 0
        if _DICOMDIR in head or not (start or head.startswith(_FIRST_GROUPS)):
            return []
        if _DEFLATED in head:
            _check_deflated(file, head, start + _GROUP_LENGTH_BYTES, stamp)
        tags = _texts(_read_only(file, _FILE_TAGS))
        if "NumberOfFrames" not in tags:
            return [tags]
        groups = _read_only(file, _GROUP_TAGS)
        for shared in groups.get("SharedFunctionalGroupsSequence") or ():
            tags |= _group_texts(shared)
        per_frame = groups.get("PerFrameFunctionalGroupsSequence") or ()
        return [tags | _group_texts(group) | {"NumberOfFrames": "1"} for group in per_frame] or [tags]


@contextmanager
def dataset_of(stamp: Stamp, *, pixels: bool) -> Iterator[Dataset]:
    """Yields the whole file, with its transfer syntax filled in. An error within the block names the file."""
    with reading(str(stamp)), stamp.open() as file:
        dataset: Any = read_partial(file, None if pixels else lambda tag, *_: tag >= _PIXELS, force=True)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            dataset.file_meta.TransferSyntaxUID = _SYNTAXES[dataset.is_implicit_VR, dataset.is_little_endian]
        yield dataset


def _read_only(file: BinaryIO, tags: list[Any]) -> Dataset:
    last = max(map(int, tags))
    file.seek(0)
    return read_partial(file, lambda tag, *_: int(tag) > last, force=True, specific_tags=tags)


def _check_deflated(file: BinaryIO, head: bytes, meta_start: int, stamp: Stamp) -> None:
    file.seek(meta_start + int.from_bytes(head[meta_start - 4 : meta_start], "little"))
    unpacker, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not unpacker.eof and (chunk := file.read(2**14)):
        if (size := size + len(unpacker.decompress(chunk))) > MAX_DEFLATED_BYTES:
            raise InputError(
                f"{stamp} unpacks to more than the limit of {MAX_DEFLATED_BYTES // 2**20} MB for deflated DICOM."
            )


def _group_texts(group: Dataset) -> Tags:
    items = (group[name][0] for name in _FUNCTIONAL_GROUPS if group.get(name))
    return {keyword: text for item in items for keyword, text in _texts(item).items()}


def _texts(dataset: Dataset) -> Tags:
    elements: list[Any] = list(dataset.values())
    character_set, tags = _as_text(dataset.get("SpecificCharacterSet")), {}
    for element in elements:
        if keyword := _KEYWORDS.get(int(element.tag)):
            if element.is_raw:
                text = _decoded(keyword, element.VR, element.value or b"", element.is_little_endian, character_set)
            else:
                text = _as_text(element.value)
            if text.strip("\\ "):
                tags[keyword] = text
    return tags


@lru_cache(256)
def _decoded(keyword: str, vr: str | None, value: bytes, little_endian: bool, character_set: str) -> str:
    """A series' slices share most of their values, so each is decoded once."""
    vr = dictionary_VR(keyword) if vr in (None, "UN") else vr
    if vr in ("DS", "IS", "CS", "TM", "UI"):
        # These are plain text. pydicom would refuse a decimal comma, and warn of a UID's leading zero.
        return value.decode("latin-1").strip("\0 ")
    element = RawDataElement(Tag(keyword), vr, len(value), value, 0, False, little_endian)
    return _as_text(convert_value(vr, element, convert_encodings(character_set.split("\\"))))


def _as_text(value: object) -> str:
    parts = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    return "\\".join(str(part).strip("\0 ") for part in parts)
