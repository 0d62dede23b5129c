"""Scans for tests: balls on any grid, and DICOM series."""

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

from monai_nodule import Point
from monai_nodule.scans.phantom import DEMO_NODULES

SMALL, CALCIFIED, LARGE = (Point(nodule.name, lps=nodule.lps) for nodule in DEMO_NODULES)


def ball(positions, centre, diameter):
    """Soft tissue in lung, with an edge 1 mm wide, at LPS positions (..., 3)."""
    share = np.clip(diameter / 2 - np.linalg.norm(positions - centre, axis=-1) + 0.5, 0, 1)
    return np.rint(-850 + 850 * share).astype(np.int16)


def positions_of(affine, shape):
    return np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]


def cropped(hu, affine, centre, reach=40):
    middle = np.linalg.solve(affine, [*centre, 1])[:3]
    steps = reach / np.linalg.norm(affine[:3, :3], axis=0)
    start, stop = np.maximum(middle - steps, 0).astype(int), (middle + steps).astype(int)
    moved = affine.copy()
    moved[:, 3] = affine @ [*start, 1]
    return hu[tuple(map(slice, start, stop))], moved


def reoriented(hu, affine, order, flips):
    """The same scan with its axes in another order and direction."""
    affine = affine[:, [*order, 3]].copy()
    hu = hu.transpose(order)
    for axis in np.flatnonzero(flips):
        affine[:, 3] += affine[:, axis] * (hu.shape[axis] - 1)
        affine[:, axis] *= -1
        hu = np.flip(hu, axis)
    return np.ascontiguousarray(hu), affine


def dicom_slices(hu, affine, origins=None, **tags):
    """A dataset for each slice of hu[i, j, k]."""
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    series, study = generate_uid(), generate_uid()
    slices = []
    for k in range(hu.shape[2]):
        dataset = Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID = CTImageStorage, generate_uid()
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.SeriesNumber = study, series, 2
        dataset.Modality, dataset.ImageType = "CT", ["ORIGINAL", "PRIMARY", "AXIAL"]
        dataset.PatientName, dataset.PatientID = "Phantom^Pat", "P1"
        origin = (affine @ [0, 0, k, 1])[:3] if origins is None else origins[k]
        dataset.ImagePositionPatient = np.round(origin, 5).tolist()
        dataset.ImageOrientationPatient = np.round((affine[:3, :2] / spacing[:2]).T.ravel(), 8).tolist()
        dataset.PixelSpacing, dataset.SliceThickness = np.round(spacing[1::-1], 8).tolist(), round(spacing[2], 4)
        dataset.Columns, dataset.Rows = hu.shape[:2]
        dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 16, 16, 15, 1
        dataset.RescaleSlope, dataset.RescaleIntercept = 1, -1024
        dataset.PixelData = (hu[:, :, k].T + 1024).astype("<i2").tobytes()
        dataset.update(tags)
        slices.append(dataset)
    return slices


def as_enhanced(slices):
    """The slices as one enhanced multi-frame file."""

    def group(**sequences):
        item = Dataset()
        for name, (source, keywords) in sequences.items():
            inner = Dataset()
            inner.update({keyword: source.get(keyword) for keyword in keywords})
            setattr(item, name, [inner])
        return item

    first = slices[0]
    shared = group(
        PlaneOrientationSequence=(first, ["ImageOrientationPatient"]),
        PixelMeasuresSequence=(first, ["PixelSpacing", "SliceThickness"]),
        PixelValueTransformationSequence=(first, ["RescaleSlope", "RescaleIntercept"]),
    )
    first.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence=(s, ["ImagePositionPatient"])) for s in slices
    ]
    first.SharedFunctionalGroupsSequence, first.SOPClassUID = [shared], EnhancedCTImageStorage
    first.NumberOfFrames, first.PixelData = len(slices), b"".join(s.PixelData for s in slices)
    del first.ImagePositionPatient, first.ImageOrientationPatient, first.PixelSpacing, first.RescaleIntercept
    return [first]


def write_dicom(folder, slices, prefix="IM"):
    """File names and instance numbers are out of order, and have no ending."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in zip(np.random.default_rng(0).permutation(len(slices)), slices, strict=True):
        dataset.InstanceNumber = int(number)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        if pydicom.__version__ < "3":
            dataset.is_little_endian, dataset.is_implicit_VR = True, False
            dataset.save_as(folder / f"{prefix}{number}", write_like_original=False)
        else:
            dataset.save_as(folder / f"{prefix}{number}", enforce_file_format=True)
    return folder
