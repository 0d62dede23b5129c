"""The slices in a DICOM file: one in a classic image, many in an enhanced one."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset, dcmread
from pydicom.datadict import keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from monai_nodule.errors import InputError, reading
from monai_nodule.scans.limits import MAX_DEFLATED_BYTES
from monai_nodule.scans.stamp import Stamp

_KEYWORDS = (
    "SpecificCharacterSet ImageType Modality SeriesDescription SliceThickness SeriesInstanceUID SeriesNumber "
    "ImagePositionPatient ImageOrientationPatient SamplesPerPixel NumberOfFrames Rows Columns PixelSpacing "
    "RescaleIntercept RescaleSlope RescaleType"
)
_TAGS = [Tag(keyword) for keyword in _KEYWORDS.split()]
_LAST_TAG = int(max(_TAGS))
_GROUP_TAGS = [Tag("SharedFunctionalGroupsSequence"), Tag("PerFrameFunctionalGroupsSequence")]
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_DICOMDIR = b"1.2.840.10008.1.3.10"
_META_START, _META_BYTES = 144, 1024
_POSITION = Tag("ImagePositionPatient")
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
)


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice's header. `layout` is what all slices of a volume share."""

    stamp: Stamp
    index: int
    header: dict[str, Any]
    position: tuple[float, ...]
    layout: Layout
    thickness: float
    slope: float
    intercept: float
    units: str

    @property
    def series(self) -> str:
        return str(self.header.get("SeriesInstanceUID", ""))

    @property
    def modality(self) -> str | None:
        return self.header.get("Modality")


@dataclass(frozen=True)
class Layout:
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    rows: int
    columns: int

    def matches(self, other: Layout) -> bool:
        """Equal but for rounding in the headers."""
        numbers = zip(self.orientation + self.pixel_spacing, other.orientation + other.pixel_spacing, strict=True)
        same_size = (self.rows, self.columns) == (other.rows, other.columns)
        return self == other or (same_size and all(abs(a - b) < 1e-3 for a, b in numbers))


def read_header(stamp: Stamp) -> Dataset:
    """All of a slice's file but its pixels. A file that has changed since the scan was opened is refused."""
    with reading(stamp.path):
        stamp.check()
        return dcmread(stamp.path, stop_before_pixels=True)


def read_frames(path: Path) -> list[Frame]:
    """The file's slices; none for a file that isn't DICOM or holds no grey image with a place in the patient."""
    with reading(path):
        stamp = Stamp(path)
        try:
            header = _values(_read(path, _TAGS, _LAST_TAG))
        except InvalidDicomError:
            return []
        if header.get("SamplesPerPixel") != 1:
            return []
        further = _read(path, _GROUP_TAGS, int(_GROUP_TAGS[-1])) if "NumberOfFrames" in header else {}
        shared, frames = list(further.get("SharedFunctionalGroupsSequence", [])), []
        for index, own in enumerate(further.get("PerFrameFunctionalGroupsSequence") or [None]):
            groups = [
                group[name][0] for group in [own, *shared] if group for name in _FUNCTIONAL_GROUPS if group.get(name)
            ]
            frames.append(_frame(stamp, index, header, [*groups, header]))
        return [frame for frame in frames if frame]


def _read(path: Path, tags: list[Any], last: int) -> Any:
    with path.open("rb") as file:
        if _DEFLATED in (head := file.read(_META_BYTES)):
            _check_deflated(file, head, path)
        if _DICOMDIR in head:
            return Dataset()
        file.seek(0)
        return read_partial(file, lambda tag, *_: int(tag) > last, specific_tags=tags)


def _check_deflated(file: BinaryIO, head: bytes, path: Path) -> None:
    file.seek(_META_START + int.from_bytes(head[_META_START - 4 : _META_START], "little"))
    unpacker, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not unpacker.eof and (chunk := file.read(2**14)):
        if (size := size + len(unpacker.decompress(chunk))) > MAX_DEFLATED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_DEFLATED_BYTES // 2**20} MB for deflated DICOM."
            )


def _values(header: Dataset) -> dict[str, Any]:
    """By keyword. A series' slices differ in little but their position, so the rest is decoded once."""
    elements: list[Any] = list(header.values())
    same = tuple(element._replace(value_tell=0) for element in elements if element.is_raw and element.tag != _POSITION)
    own = {keyword_for_tag(element.tag): element.value for element in elements if not element.is_raw}
    return _decoded(same) | own | ({"ImagePositionPatient": header[_POSITION].value} if _POSITION in header else {})


@lru_cache(64)
def _decoded(elements: tuple[RawDataElement, ...]) -> dict[str, Any]:
    return {element.keyword: element.value for element in Dataset({element.tag: element for element in elements})}


def _frame(stamp: Stamp, index: int, header: dict[str, Any], sources: list[Any]) -> Frame | None:
    def find(keyword: str, default: Any = None) -> Any:
        return next(
            (value for source in sources if (value := source.get(keyword)) is not None and value != ""), default
        )

    position, orientation, spacing = (
        tuple(map(float, find(keyword, ())))
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        return None
    layout = Layout(orientation, spacing, int(header["Rows"]), int(header["Columns"]))
    rescale = float(find("RescaleSlope", 1)), float(find("RescaleIntercept", 0)), str(find("RescaleType", "HU"))
    return Frame(stamp, index, header, position, layout, float(find("SliceThickness", 0)), *rescale)
