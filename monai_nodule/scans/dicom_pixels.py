"""A DICOM file's pixels."""

from __future__ import annotations

import numpy as np
import pydicom
from pydicom import encaps, uid

from monai_nodule.arrays import Array
from monai_nodule.errors import InputError
from monai_nodule.scans.dicom_tags import dataset_of
from monai_nodule.scans.stamp import Stamp

_HIGH_THROUGHPUT_JPEG_2000 = [f"1.2.840.10008.1.2.4.{number}" for number in (201, 202, 203)]  # unknown to pydicom 2
# pydicom's own plug-ins for these are under the GPL, or end the whole process on a damaged file.
_CODECS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys([*uid.JPEG2000TransferSyntaxes, *_HIGH_THROUGHPUT_JPEG_2000], "jpeg2k_decode"),
}


def read_pixels(stamp: Stamp) -> Array:
    """The stored values, `(frames, rows, columns)`, without what the unused bits hold."""
    with dataset_of(stamp, pixels=True) as image:
        if "PixelData" not in image:
            raise InputError(f"{stamp} is truncated: it has no pixels.")
        shape = int(image.get("NumberOfFrames") or 1), int(image.Rows), int(image.Columns)
        allocated, signed = int(image.BitsAllocated), bool(int(image.PixelRepresentation))
        bits = int(image.get("BitsStored") or allocated)
        if not 0 < bits <= allocated:
            raise InputError(f"{stamp} has the unusable BitsStored {bits}, of {allocated} bits allocated.")
        codec = _CODECS.get(image.file_meta.TransferSyntaxUID)
        words = _decoded(image, codec, shape[0]) if codec else _uncompressed(image, bits)
        return _lowest_bits(words.reshape(shape), bits, signed)


def _decoded(image: pydicom.Dataset, codec: str, count: int) -> Array:
    import imagecodecs

    frames = encaps.generate_pixel_data_frame(image.PixelData, count)
    return np.stack([getattr(imagecodecs, codec)(frame) for frame in frames])


def _uncompressed(image: pydicom.Dataset, bits: int) -> Array:
    """Whole words, shifted so that the stored bits are the lowest. pydicom 2 keeps unused bits, and 3 drops them."""
    below = int(image.get("HighBit") or 0) + 1 - bits
    for keyword in ("Rows", "Columns", "BitsAllocated", "PixelRepresentation"):
        image.add_new(keyword, "US", int(image[keyword].value))
    image.add_new("BitsStored", "US", image.BitsAllocated)
    image.add_new("SamplesPerPixel", "US", 1)
    image.add_new("PhotometricInterpretation", "CS", "MONOCHROME2")
    words: Array = image.pixel_array
    # Converters often lower BitsStored and leave HighBit at 15. The lowest bits are in use then.
    return words >> below if below > 0 and np.mean(words & (2**below - 1) != 0) < 0.1 else words


def _lowest_bits(words: Array, bits: int, signed: bool) -> Array:
    """The highest of them is the sign if the header says so. Those above may hold an overlay, or anything."""
    size = 2 if bits <= 16 else 4
    spare = 8 * size - bits
    return (words.astype(f"u{size}") << spare).view(f"{'i' if signed else 'u'}{size}") >> spare
