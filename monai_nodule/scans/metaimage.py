"""MHA and MHD files. ITK's own reader ends the whole process on some damaged headers."""

from __future__ import annotations

import math
import os
from pathlib import Path

import numpy as np

from monai_nodule.errors import InputError
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.limits import check_shape
from monai_nodule.scans.raw_voxels import RawVoxels
from monai_nodule.scans.scan import Scan, with_layers

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8", "FLOAT": "f4", "DOUBLE": "f8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items() if code[0] == "i"}
_LAST_FIELD = "ElementDataFile"
_MOST_LINES, _LONGEST_LINE = 10_000, 2**16


def open_metaimage(path: Path, *, layered: bool = False) -> Scan:
    """Its coordinates are ITK's, which are LPS. With `layered`, channels are the last axis of every block."""
    fields, end = _header(path)

    def numbers(*names: str) -> list[float]:
        return [float(word) for word in next((fields[name] for name in names if name in fields), "").split()]

    def true(*names: str) -> bool:
        return any(fields.get(name, "").lower() in ("true", "t", "1") for name in names)

    shape = tuple(map(int, fields["DimSize"].split()))
    order = ">" if true("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_")])
    channels = int(fields.get("ElementNumberOfChannels", 1))
    check_shape(shape + (channels,) * (channels != 1), path, dtype.itemsize, layered=layered)
    if not (spacing := numbers("ElementSpacing", "ElementSize")):
        raise InputError(f"{path} gives no ElementSpacing, so its size in the patient is unknown.")
    directions = numbers("TransformMatrix", "Rotation", "Orientation") or np.eye(len(shape))
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(directions, (len(shape),) * 2).T * spacing)[:3, :3]
    affine[:3, 3] = np.reshape(numbers("Offset", "Position", "Origin") or [0] * len(shape), len(shape))[:3]

    name = fields[_LAST_FIELD]
    data, start = (path, end) if name.upper() == "LOCAL" else (path.parent / name, 0)
    if not data.is_file() or ("BinaryData" in fields and not true("BinaryData")):
        raise InputError(f"{path} names {name!r:.80} for its voxels, and that is no binary file beside it.")
    if skipped := int(fields.get("HeaderSize", 0)):
        start = skipped if skipped > 0 else data.stat().st_size - math.prod(shape) * channels * dtype.itemsize
    read = RawVoxels(data, (channels * shape[0], *shape[1:]), dtype, start, packed=true("CompressedData")).reader()
    if channels > 1:
        interleaved = read((slice(None),) * 3).reshape((channels, *shape), order="F")
        read = with_layers(np.moveaxis(interleaved, 0, -1), (*shape, channels)).__getitem__
    return Scan(Geometry.from_affine(affine, shape), read, str(path))


def _header(path: Path) -> tuple[dict[str, str], int]:
    """The fields, and where they end."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        for _ in range(_MOST_LINES):
            name, equals, value = os.fsdecode(file.readline(_LONGEST_LINE)).partition("=")
            if name.strip() and not equals:
                break
            fields[name.strip()] = value.strip()
            if _LAST_FIELD in fields:
                return fields, file.tell()
    raise InputError(f"{path} has a damaged header: expected lines 'Name = value', up to {_LAST_FIELD}.")
