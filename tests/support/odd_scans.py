"""One real nodule in the forms that users bring, and scans that can't be scored, each as a file or a folder."""

import gzip
import shutil
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from imagecodecs import jpeg2k_encode, jpeg8_encode, jpegls_encode
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet
from scipy import ndimage
from scipy.spatial.transform import Rotation

from monai_nodule import Point
from monai_nodule.scans.geometry import RAS_TO_LPS
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.nifti import nifti_bytes
from support.scans import as_enhanced, cropped, dicom_slices, positions_of, reoriented, write_dicom

NODULE = Point("0003-4", lps=(-47.17, -29.91, -169.25))


@dataclass(frozen=True)
class Odd:
    """`refusal` is part of the message that it must get. Voxels that were `resampled` may move the figures more."""

    path: Path
    resampled: bool = False
    refusal: str | None = None

    def check(self, nodule, clean):
        """Both are nodules of a result as JSON."""
        if self.refusal:
            assert nodule["score"] is None and self.refusal in nodule["message"], (self.path.name, nodule["message"])
            return
        assert nodule["status"] == "scored", (self.path.name, nodule["message"])
        score, volume = (0.05, 0.1) if self.resampled else (0.01, 0.02)
        assert abs(nodule["score"] - clean["score"]) <= score, self.path.name
        assert abs(nodule["volume_mm3"] / clean["volume_mm3"] - 1) <= volume, self.path.name
        assert np.allclose(nodule["centre_lps"], clean["centre_lps"], atol=0.6), self.path.name


class OddScans:
    def __init__(self, lidc, folder):
        whole = np.maximum(lidc.read((slice(None),) * 3), -1024).astype(np.int16)
        self.hu, self.affine = cropped(whole, lidc.geometry.affine, NODULE.position, reach=34)
        self.folder = folder
        self.all = [*self._volumes(), *self._series(), *self._refused()]

    def _dicom(self, name, slices=None, **tags):
        return write_dicom(self.folder / name, slices or dicom_slices(self.hu, self.affine, **tags))

    def _nifti(self, name, hu, affine=None):
        content = nifti_bytes(hu, self.affine if affine is None else affine)
        (self.folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return self.folder / name

    def _at(self, positions):
        voxels = (positions - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T
        return np.rint(
            ndimage.map_coordinates(self.hu.astype(float), np.moveaxis(voxels, -1, 0), mode="nearest")
        ).astype(np.int16)

    def _resampled(self, matrix):
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = matrix, NODULE.position - matrix @ [40, 40, 28]
        return self._at(positions_of(affine, (80, 80, 56))), affine

    def _volumes(self):
        for ending, order in zip(
            (".nii.gz", ".nrrd", ".mha", ".mhd"), ((2, 0, 1), (1, 2, 0), (1, 0, 2), (0, 2, 1)), strict=True
        ):
            write_with_itk(
                path := self.folder / f"1.2.840 Müller 肺{ending}", *reoriented(self.hu, self.affine, order, (1, 0, 1))
            )
            yield Odd(path)
        turned = Rotation.from_euler("xz", [25, 40], degrees=True).as_matrix() * [0.8, 0.8, 1.2]
        write_with_itk(self.folder / "oblique.nrrd", *self._resampled(turned))
        yield Odd(self.folder / "oblique.nrrd", resampled=True)
        skewed = self.affine.copy()
        skewed[0, 1] = 0.002
        yield Odd(self._nifti("not orthonormal.nii", self.hu, skewed))
        image = nibabel.Nifti1Image(self.hu[..., None].astype(np.float32), RAS_TO_LPS @ self.affine)
        image.set_data_dtype(np.uint16)
        nibabel.save(image, self.folder / "scaled 4D.nii.gz")
        yield Odd(self.folder / "scaled 4D.nii.gz")

    def _series(self):
        tilted = np.array([[0.8, 0, 0], [0, 0.8 * np.cos(0.35), 0], [0, 0.8 * np.sin(0.35), 1.2]])
        yield Odd(self._dicom("tilted", dicom_slices(*self._resampled(tilted), GantryDetectorTilt=20)), resampled=True)
        # Every slice of the original, and some between them.
        ks = np.sort(np.concatenate([np.arange(self.hu.shape[2]), np.arange(0.5, 13)]))
        origins = self.affine[:3, 3] + ks[:, None] * self.affine[:3, 2]
        hu = np.stack([(self.hu[:, :, int(k)] + self.hu[:, :, int(k + 0.5)]) // 2 for k in ks], axis=-1)
        yield Odd(self._dicom("uneven", dicom_slices(hu, self.affine, origins, SliceThickness=2)))
        yield Odd(
            self._dicom(
                "prone, feet first",
                dicom_slices(*reoriented(self.hu, self.affine, (0, 1, 2), (0, 1, 1)), PatientPosition="FFP"),
            )
        )
        slices = dicom_slices(self.hu, self.affine)
        yield Odd(self._dicom("missing far away", slices[:1] + slices[2:]))
        yield Odd(self._dicom("enhanced", as_enhanced(dicom_slices(self.hu, self.affine))))
        for padding in (-2000, -2048, -3024):
            yield Odd(
                self._dicom(
                    f"padding {padding}", dicom_slices(np.where(self.hu <= -1024, padding, self.hu), self.affine)
                )
            )
        yield from self._compressed()
        yield Odd(cd := self._cd())
        yield Odd(Path(shutil.make_archive(self.folder / "zipped CD", "zip", cd)))

    def _compressed(self):
        encoders = {
            uid.JPEG2000Lossless: lambda pixels: jpeg2k_encode(pixels, codecformat="J2K", reversible=True),
            uid.JPEGLSLossless: jpegls_encode,
            uid.JPEGLosslessSV1: lambda pixels: jpeg8_encode(pixels, lossless=True, predictor=1, bitspersample=16),
            uid.DeflatedExplicitVRLittleEndian: None,
        }
        for syntax, encode in encoders.items():
            folder = self._dicom(syntax)
            for path in folder.iterdir():
                image = pydicom.dcmread(path)
                if encode:
                    image.PixelData = encapsulate([bytes(encode(image.pixel_array.view(np.uint16)))])
                    image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
                image.file_meta.TransferSyntaxUID = syntax
                image.save_as(path)
            yield Odd(folder)

    def _cd(self):
        tags = {"StudyDate": "20240101", "StudyTime": "120000", "StudyID": "1", "AccessionNumber": "1"}
        files = FileSet()
        for path in self._dicom("before the CD", **tags).iterdir():
            files.add(path)
        files.write(self.folder / "CD")
        self._dicom(
            "CD/scout", dicom_slices(self.hu[:, :, :1], self.affine, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
        )
        report = pydicom.Dataset()
        report.update(
            {"SOPClassUID": uid.XRayRadiationDoseSRStorage, "SOPInstanceUID": uid.generate_uid(), "Modality": "SR"}
        )
        self._dicom("CD/dose", [report])
        for name in ("index.xml", ".DS_Store", "VIEWER.EXE"):
            (self.folder / "CD" / name).write_text("<a/>" * 99)
        shutil.copy(path, self.folder / "CD" / "copy")
        return self.folder / "CD"

    def _refused(self):
        slices, middle = dicom_slices(self.hu, self.affine), self.hu.shape[2] // 2
        yield Odd(self._dicom("missing through it", slices[:middle] + slices[middle + 1 :]), refusal="a gap of 5.0 mm")
        yield Odd(self._dicom("thick", SliceThickness=7), refusal="over the limit of 5 mm")
        yield Odd(self._dicom("mip", SeriesDescription="MIP"), refusal="intensity projection")
        yield Odd(self._dicom("mr", Modality="MR"), refusal="modality is MR")
        self._dicom("two series/a")
        yield Odd(self._dicom("two series/b").parent, refusal="several CT series")
        slices[1].ImagePositionPatient = slices[0].ImagePositionPatient
        yield Odd(self._dicom("one position", slices), refusal="different slices at one position")
        yield Odd(self._nifti("stored values.nii", self.hu + 1024), refusal="not a CT in Hounsfield units")
        yield Odd(self._nifti("cut through.nii", self.hu[:, :, : middle + 3]), refusal="edge of the scan")
        holed = self.hu.astype(np.float32)
        holed[40, 40, middle] = np.nan
        yield Odd(self._nifti("nan.nii", holed), refusal="not numbers")
        path = self._nifti("truncated.nii.gz", self.hu)
        path.write_bytes(path.read_bytes()[:-999])
        yield Odd(path, refusal="truncated.nii.gz")
