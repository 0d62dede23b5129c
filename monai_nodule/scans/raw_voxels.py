"""Voxels that follow a header, or fill a file of their own, the first axis running fastest."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from isal import isal_zlib

from monai_nodule.arrays import Array
from monai_nodule.errors import InputError, reading
from monai_nodule.scans.scan import Block, with_layers
from monai_nodule.scans.stamp import Stamp

_DEFLATE_RATIO = 1032  # the most that it can pack
_CHUNK = 2**20
_GZIP_MAGIC, _GZIP, _ZLIB = b"\x1f\x8b", 31, 15


@dataclass(frozen=True)
class RawVoxels:
    """`start` is where the data begin. Once gzip or zlib is unpacked, `skip` more bytes come before the voxels."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    start: int = 0
    packed: bool = False
    skip: int = 0

    def reader(self) -> Callable[[Block], Array]:
        """A plain file is read a few slices at a time. A packed or a layered one is read now."""
        stamp, plane = Stamp(self.path), self.shape[0] * self.shape[1]
        needed, size = math.prod(self.shape) * self.dtype.itemsize, self.path.stat().st_size - self.start
        if self.start < 0 or size * (_DEFLATE_RATIO if self.packed else 1) < needed + self.skip:
            raise self._truncated(needed)
        if self.packed:
            return with_layers(self._unpacked(needed).view(self.dtype), self.shape).__getitem__
        if math.prod(self.shape[3:]) > 1:
            whole = np.fromfile(self.path, self.dtype, math.prod(self.shape), offset=self.start)
            return with_layers(whole, self.shape).__getitem__

        def read(block: Block) -> Array:
            slices = range(self.shape[2])[block[2]]
            with reading(self.path):
                stamp.check()
                offset = self.start + slices[0] * plane * self.dtype.itemsize
                voxels = np.fromfile(stamp.path, self.dtype, (slices[-1] + 1 - slices[0]) * plane, offset=offset)
                return voxels.reshape((*self.shape[:2], -1), order="F")[block[0], block[1], :: slices.step]

        return read

    def _unpacked(self, needed: int) -> Array:
        """ISA-L is several times faster than zlib. No more is unpacked than the header claims."""
        content, done = np.empty(self.skip + needed, np.uint8), 0
        with self.path.open("rb") as file:
            file.seek(self.start)
            waiting = file.read(_CHUNK)
            kind = _GZIP if waiting.startswith(_GZIP_MAGIC) else _ZLIB
            unpacker = isal_zlib.decompressobj(kind)
            # It goes on after the last voxel, to reach the checksum.
            while done < len(content) or not unpacker.eof:
                if unpacker.eof:
                    waiting, unpacker = unpacker.unused_data, isal_zlib.decompressobj(kind)
                waiting = waiting or file.read(_CHUNK)
                part = unpacker.decompress(waiting, 4 * _CHUNK)
                if not (waiting or part):
                    raise self._truncated(needed)
                if len(part) > (room := len(content) - done):
                    content[done:] = np.frombuffer(part, np.uint8, room)
                    break
                content[done : done + len(part)] = np.frombuffer(part, np.uint8)
                done, waiting = done + len(part), unpacker.unconsumed_tail
        return content[self.skip :]

    def _truncated(self, needed: int) -> InputError:
        return InputError(
            f"{self.path} is truncated: it doesn't hold the {needed:,} bytes of voxels that its header claims."
        )
