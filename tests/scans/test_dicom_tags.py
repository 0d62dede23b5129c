"""Series as anonymisers, archives and older scanners leave them."""

import zipfile

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag
from pydicom.uid import generate_uid
from support.scans import LARGE, as_enhanced, ball, cropped, dicom_slices, positions_of, write_dicom

from monai_nodule import InputError, Point, open_scan, read_cohort, save_result
from monai_nodule.scans import zipped
from monai_nodule.scans.dicom_frames import read_header
from monai_nodule.scans.fingerprint import fingerprint

AFFINE = np.array([[0.8, 0, 0, -20], [0, 0.7, 0, -15], [0, 0, 2.5, 100], [0, 0, 0, 1]])
CENTRE = -2, -1, 120
HU = ball(positions_of(AFFINE, (48, 40, 16)), CENTRE, 14)
BETWEEN = AFFINE + np.outer([0, 0, 1.25, 0], [0, 0, 0, 1])
OTHER_BREATH = np.roll(HU, 9, axis=0)


def assert_reads_back(path, hu=HU, affine=AFFINE, **options):
    scan = open_scan(path, **options)
    assert np.array_equal(scan.read((slice(None),) * 3), hu)
    assert scan.geometry.affine == pytest.approx(affine)
    return scan


def edited(folder, change, names="IM*"):
    """Changes the files as they lie on disk, where pydicom doesn't check a value."""
    for path in folder.glob(names):
        image = pydicom.dcmread(path)
        change(image)
        image.save_as(path)
    return folder


def spelt(keyword, vr, text):
    value = text.encode().ljust(len(text) + len(text) % 2)
    return lambda image: image.__setitem__(Tag(keyword), RawDataElement(Tag(keyword), vr, len(value), value, 0, 0, 1))


def two_passes(first=None, second=None, affine=BETWEEN):
    series = generate_uid()
    return [
        *dicom_slices(HU, AFFINE, SeriesInstanceUID=series, **(first or {})),
        *dicom_slices(OTHER_BREATH, affine, SeriesInstanceUID=series, **(second or {})),
    ]


@pytest.mark.parametrize("affine", [BETWEEN, AFFINE], ids=["interleaved", "at the same positions"])
@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("AcquisitionNumber", (9, 10)),
        ("TemporalPositionIdentifier", (1, 2)),
        ("ConvolutionKernel", ("B30f", "B70f")),
        ("PatientID", ("A", "B")),
        ("AcquisitionTime", ("101112.25", "101130")),
    ],
)
def test_two_passes_in_one_series_are_offered_as_choices(tmp_path, keyword, values, affine):
    write_dicom(tmp_path, two_passes(*({keyword: value} for value in values), affine))
    with pytest.raises(InputError, match=r"several CT series.*2:1 = '', 16 slices.*2:2 = '', 16 slices"):
        open_scan(tmp_path)
    assert_reads_back(tmp_path, series="2:1")
    assert_reads_back(tmp_path, OTHER_BREATH, affine, series="2:2")


@pytest.mark.parametrize("slices_a_shot", [1, 4])
def test_step_and_shoot_is_one_volume_and_two_such_passes_are_two(tmp_path, slices_a_shot):
    slices = two_passes()
    for number, dataset in enumerate(slices):
        dataset.AcquisitionNumber = number // slices_a_shot
    assert_reads_back(write_dicom(tmp_path / "one", slices[:16]))
    assert_reads_back(write_dicom(tmp_path / "two", slices), OTHER_BREATH, BETWEEN, series="2:2")


def test_passes_that_no_tag_tells_apart_are_refused(tmp_path):
    with pytest.raises(InputError, match="alternate between two passes"):
        open_scan(write_dicom(tmp_path, two_passes()))


def test_a_slice_that_was_taken_again_is_no_part_of_the_volume(tmp_path):
    slices = two_passes({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2})
    assert_reads_back(write_dicom(tmp_path, [*slices[:16], slices[24]]))


def test_rounding_in_a_tag_splits_nothing(tmp_path):
    slices = dicom_slices(HU, AFFINE)
    for number, dataset in enumerate(slices):
        dataset.SliceThickness, dataset.AcquisitionTime = ("2.5", "2.4999")[number % 2], str(101112 + number / 4)
    assert_reads_back(write_dicom(tmp_path, slices))


def test_thinner_slices_in_the_middle_are_part_of_the_volume(tmp_path):
    slices = dicom_slices(HU, AFFINE)
    for dataset in slices[5:11]:
        dataset.SliceThickness = 1
    assert_reads_back(write_dicom(tmp_path, slices))


@given(st.permutations(range(16)), st.sampled_from(["AcquisitionNumber", "SeriesNumber", "PatientID"]))
def test_a_value_that_an_anonymiser_drew_for_each_slice_splits_nothing(tmp_path_factory, values, keyword):
    slices = dicom_slices(HU, AFFINE)
    for dataset, value in zip(slices, values, strict=True):
        setattr(dataset, keyword, str(value))
    assert_reads_back(write_dicom(tmp_path_factory.mktemp("drawn"), slices))


@pytest.mark.parametrize("names", ["IM3", "IM*"])
@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.pop("SeriesInstanceUID"),
        lambda image: setattr(image, "SeriesInstanceUID", generate_uid()),
        lambda image: image.update({"SeriesInstanceUID": generate_uid(), "SeriesNumber": image.InstanceNumber - 1}),
        lambda image: setattr(image, "SOPInstanceUID", "1.2"),
        lambda image: setattr(image, "Modality", ""),
        lambda image: setattr(image, "SliceThickness", ""),
        lambda image: image.pop("SeriesNumber"),
        lambda image: image.pop("SamplesPerPixel"),
        lambda image: image.pop("BitsStored"),
        lambda image: image.add_new("SliceThickness", "FD", 2.5),
        spelt("SliceThickness", "DS", "2,5"),
        spelt("PixelSpacing", "DS", "0,7\\0,8"),
        spelt("RescaleIntercept", "LO", "-1024"),
        spelt("Rows", "IS", "40"),
        spelt("SeriesNumber", "IS", "anon"),
        spelt("InstanceNumber", "IS", "1.0"),
        spelt("PatientAge", "AS", "ANON"),
        spelt("StudyDate", "DA", "00000000"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_tag_whose_meaning_is_clear_does_no_harm(tmp_path, change, names):
    assert_reads_back(edited(write_dicom(tmp_path, dicom_slices(HU, AFFINE)), change, names))


@pytest.mark.parametrize("keyword", ["RescaleIntercept", "PixelSpacing", "ImageOrientationPatient", "ImageType"])
def test_a_tag_that_one_slice_lacks_has_the_series_value(tmp_path, keyword):
    assert_reads_back(edited(write_dicom(tmp_path, dicom_slices(HU, AFFINE)), lambda image: image.pop(keyword), "IM3"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: image.pop("ImagePositionPatient"), "no ImagePositionPatient"),
        (lambda image: image.pop("ImageOrientationPatient"), "no ImageOrientationPatient"),
        (lambda image: setattr(image, "PixelSpacing", ""), "no PixelSpacing"),
        (spelt("PixelSpacing", "DS", "0\\0"), "the unusable PixelSpacing"),
        (spelt("ImageOrientationPatient", "DS", "0\\0\\0\\0\\0\\0"), "the unusable ImageOrientationPatient"),
        (spelt("SliceThickness", "DS", "thin"), "the unusable SliceThickness 'thin'"),
        (spelt("RescaleSlope", "DS", "nan"), "the unusable RescaleSlope"),
    ],
)
def test_a_tag_without_a_clear_meaning_is_named_with_a_file(tmp_path, change, cause):
    edited(write_dicom(tmp_path, dicom_slices(HU, AFFINE)), change)
    write_dicom(tmp_path / "scout", dicom_slices(HU[:, :, :1], AFFINE, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    with pytest.raises(InputError, match=rf"16 CT images have {cause}.*such as .*IM0"):
        open_scan(tmp_path)


def test_a_slice_without_a_position_is_named_where_it_is_missed(tmp_path, scorer):
    slices = dicom_slices(HU, AFFINE)
    del slices[8].ImagePositionPatient
    (nodule,) = scorer.score(open_scan(write_dicom(tmp_path, slices)), [Point(lps=CENTRE)]).nodules
    assert nodule.status == "unreadable" and "a gap of 5.0 mm" in nodule.message
    assert f"IM{slices[8].InstanceNumber} has no ImagePositionPatient" in nodule.message


def test_a_bad_file_of_another_series_harms_nothing(tmp_path):
    write_dicom(tmp_path, dicom_slices(HU, AFFINE))
    edited(write_dicom(tmp_path, dicom_slices(HU[:, :, :3], AFFINE), "X"), spelt("PixelSpacing", "DS", "?"), "X*")
    (tmp_path / "X1").write_bytes((tmp_path / "X1").read_bytes()[:150])
    (tmp_path / "noise").write_bytes(b"\x08\0" + np.random.default_rng(0).bytes(999))
    assert_reads_back(tmp_path)


def test_frames_without_positions_are_named(tmp_path):
    first, *others = dicom_slices(HU, AFFINE)
    first.NumberOfFrames, first.PixelData = 16, first.PixelData + b"".join(other.PixelData for other in others)
    for path in (write_dicom(tmp_path, [first]), tmp_path / "IM0"):
        with pytest.raises(InputError, match="IM0 has 16 frames without a position"):
            open_scan(path)


def test_the_phases_of_an_enhanced_file_are_choices(tmp_path):
    (image,) = as_enhanced(two_passes(affine=AFFINE))
    for number, group in enumerate(image.PerFrameFunctionalGroupsSequence):
        group.FrameContentSequence = [pydicom.Dataset()]
        group.FrameContentSequence[0].TemporalPositionIndex = 1 + number // 16
    assert_reads_back(write_dicom(tmp_path, [image]) / "IM0", OTHER_BREATH, series="2:2")


def test_of_two_layouts_in_one_series_each_can_be_had(tmp_path):
    series, coronal, zoomed = generate_uid(), AFFINE[[0, 2, 1, 3]], AFFINE * [0.5, 0.5, 1, 1]
    write_dicom(tmp_path, dicom_slices(HU, AFFINE, SeriesInstanceUID=series))
    write_dicom(tmp_path, dicom_slices(HU, coronal, SeriesInstanceUID=series, ImageType=["DERIVED", "MPR"]), "R")
    assert_reads_back(tmp_path)
    assert_reads_back(tmp_path, series="2")
    assert open_scan(tmp_path, series="2:2").geometry.normal == pytest.approx([0, -1, 0])
    write_dicom(tmp_path, dicom_slices(HU, zoomed, SeriesInstanceUID=series), "Z")
    with pytest.raises(InputError, match=r"2:1 = .* 0.70 mm.*2:3 = .*axial with pixels of 0.35 mm"):
        open_scan(tmp_path, series="2")
    assert_reads_back(tmp_path, HU, zoomed, series="2:3")


@pytest.mark.parametrize("name", ["Lung maximum inspiration", "minimum dose", "thin for MIP", "MIP source", "no MIP"])
def test_an_ordinary_series_is_not_taken_for_a_projection(tmp_path, name):
    assert not assert_reads_back(write_dicom(tmp_path, dicom_slices(HU, AFFINE, SeriesDescription=name))).warnings


@pytest.mark.parametrize("name", ["AX MIP", "Maximum Intensity Projection", "MinIP 5mm"])
def test_only_an_original_series_that_is_described_as_a_projection_can_be_insisted_on(tmp_path, name):
    original = write_dicom(tmp_path / "a", dicom_slices(HU, AFFINE, SeriesDescription=name))
    derived = write_dicom(tmp_path / "b", dicom_slices(HU, AFFINE, SeriesDescription=name, ImageType=["DERIVED", "X"]))
    for path, series in ((original, None), (derived, "2")):
        with pytest.raises(InputError, match="intensity projection"):
            open_scan(path, series=series)
    assert "MIP" in assert_reads_back(original, series="2").warnings[0]


@pytest.mark.parametrize(
    ("signed", "high_bit", "pack"),
    [
        (0, 11, lambda stored: stored | 0x1000 * (stored > 500)),
        (1, 11, lambda stored: stored & 0x0FFF),
        (1, 11, lambda stored: stored & 0x0FFF | 0xA000),
        (0, 15, lambda stored: stored << 4),
        (0, 15, lambda stored: stored),
    ],
)
def test_only_the_stored_bits_count(tmp_path, signed, high_bit, pack):
    intercept = 0 if signed else -1024
    tags = {"BitsStored": 12, "HighBit": high_bit, "PixelRepresentation": signed, "RescaleIntercept": intercept}
    slices = dicom_slices(HU, AFFINE, **tags)
    for k, dataset in enumerate(slices):
        dataset.PixelData = pack(HU[:, :, k].T.astype(int) - intercept).astype("<u2").tobytes()
    assert_reads_back(write_dicom(tmp_path, slices))


@pytest.mark.parametrize("last", [b"201", b"202"])
def test_high_throughput_jpeg_2000(tmp_path, last):
    def compress(image):
        image.PixelData = encapsulate([bytes(imagecodecs.htj2k_encode(image.pixel_array, reversible=True))])
        image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
        image.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2.4.102"  # as long, and known to pydicom 2

    for path in edited(write_dicom(tmp_path, dicom_slices(HU, AFFINE)), compress).iterdir():
        path.write_bytes(path.read_bytes().replace(b"1.2.4.102", b"1.2.4." + last, 1))
    assert_reads_back(tmp_path)


@pytest.mark.parametrize("with_meta", [True, False])
def test_files_without_a_preamble(tmp_path, with_meta):
    for path in write_dicom(tmp_path, dicom_slices(HU, AFFINE)).iterdir():
        start = 132 if with_meta else 144 + pydicom.dcmread(path).file_meta.FileMetaInformationGroupLength
        path.write_bytes(path.read_bytes()[start:])
    header = read_header(assert_reads_back(tmp_path / "IM2").frames[0][0])
    assert header.PatientID == "P1" and "PixelData" not in header


def zip_of(folder, path, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in folder.iterdir():
            archive.write(file, f"Müller/DICOM/{file.name}")
            archive.writestr(f"__MACOSX/._{file.name}", b"\0\5\x16\7")
        archive.writestr("../README.txt", "A viewer is on the CD.")
    return path


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_zipped_folder_is_read_in_place_and_never_after_it_has_changed(tmp_path, compression):
    path = zip_of(write_dicom(tmp_path / "ct", dicom_slices(HU, AFFINE)), tmp_path / "CT.ZIP", compression)
    before, files = fingerprint(path), set(tmp_path.rglob("*"))
    assert assert_reads_back(path).exam.patient_id == "P1" and set(tmp_path.rglob("*")) == files
    (tmp_path / "beside").touch()
    scan = open_scan(path)
    assert fingerprint(path) == before
    zip_of(write_dicom(tmp_path / "ct", dicom_slices(HU + 1, AFFINE)), path)
    assert fingerprint(path) != before
    with pytest.raises(InputError, match="has changed since"):
        scan.read((slice(None),) * 3)


def test_a_zipped_folder_gives_the_folders_score_report_and_dicom_results(tmp_path, scorer, phantom):
    slices = dicom_slices(*cropped(*phantom, LARGE.position), FrameOfReferenceUID=generate_uid())
    zip_of(write_dicom(tmp_path / "ct", slices), tmp_path / "ct.zip")
    (tmp_path / "cohort.csv").write_text("patient_id,image,l,p,s\nA,ct,68,10,10\nB,ct.zip,68,10,10\n")
    result = scorer.score_cohort(read_cohort(tmp_path / "cohort.csv"))
    plain, packed = save_result(result, tmp_path / "out", report=True, dicom=True).nodules
    assert (packed.status, packed.score, packed.volume_mm3) == ("scored", plain.score, plain.volume_mm3)
    assert (tmp_path / "out" / packed.report).is_file()
    segmentation = pydicom.dcmread(tmp_path / "out" / packed.dicom / "seg.dcm")
    assert segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID == slices[0].SeriesInstanceUID


@pytest.mark.parametrize(("limit", "cause"), [("MAX_FILES", "more files than"), ("MAX_BYTES", "unpacks to more than")])
def test_a_zip_past_a_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(zipped, limit, 10)
    with pytest.raises(InputError, match=rf"ct\.zip .*{cause} the limit"):
        open_scan(zip_of(write_dicom(tmp_path / "ct", dicom_slices(HU, AFFINE)), tmp_path / "ct.zip"))


def test_a_damaged_zip_is_named(tmp_path):
    path = zip_of(write_dicom(tmp_path / "ct", dicom_slices(HU, AFFINE)), tmp_path / "ct.zip", zipfile.ZIP_STORED)
    content = path.read_bytes()
    path.write_bytes(content.replace((HU[:, :, 8].T + 1024).tobytes(), (HU[:, :, 0].T + 1024).tobytes()))
    scan = open_scan(path)
    assert scan.geometry.gaps.sum() == 1 and "ct.zip/Müller/DICOM/IM" in scan.left_out
    path.write_bytes(content[:-300])
    with pytest.raises(InputError, match=r"Can't read .*ct\.zip"):
        open_scan(path)
