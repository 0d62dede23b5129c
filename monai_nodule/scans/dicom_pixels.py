"""A DICOM file's pixels."""

from __future__ import annotations

import numpy as np
import pydicom
from pydicom import encaps, uid

from monai_nodule.arrays import Array
from monai_nodule.errors import InputError, reading
from monai_nodule.scans.stamp import Stamp

# pydicom's own plug-ins for these are under the GPL, or end the whole process on a damaged file.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


def read_pixels(stamp: Stamp) -> Array:
    """The stored values, `(frames, rows, columns)`."""
    with reading(stamp.path):
        stamp.check()
        image = pydicom.dcmread(stamp.path)
        if "PixelData" not in image:
            raise InputError(f"{stamp.path} is truncated: it has no pixels.")
        shape = int(image.get("NumberOfFrames") or 1), image.Rows, image.Columns
        codec = _CODECS.get(image.file_meta.TransferSyntaxUID)
        return (_decoded(image, codec, shape[0]) if codec else image.pixel_array).reshape(shape)


def _decoded(image: pydicom.Dataset, codec: str, count: int) -> Array:
    import imagecodecs

    frames = encaps.generate_pixel_data_frame(image.PixelData, count)
    values = np.stack([getattr(imagecodecs, codec)(frame) for frame in frames]).astype(np.uint32)
    # A codec knows bits, not signs: the highest stored bit is the sign if the header says so.
    spare, signed = 32 - image.BitsStored, image.PixelRepresentation
    stored = (values << spare).view(np.int32 if signed else np.uint32) >> spare
    return stored.astype(np.int16 if signed else np.uint16) if spare >= 16 else stored
