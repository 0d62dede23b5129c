import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
import requests
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import generate_uid
from scipy.spatial.transform import Rotation
from support.orthanc import LOGIN, URL, needs_orthanc, orthanc_in, passed_in_a_namespace
from support.scans import CALCIFIED, LARGE, SMALL, as_enhanced, ball, dicom_slices, positions_of, write_dicom

from monai_nodule import Facts, Point, open_scan, read_points, save_result

pytestmark = pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")


def errors_in(path):
    lines = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr.splitlines()
    assert {"Segmentation", "Comprehensive3DSR"} & set(lines)
    return [line for line in lines if "Error" in line]


def segments(seg):
    """Each segment's voxels as LPS positions, by the file's own geometry."""
    shared, found = seg.SharedFunctionalGroupsSequence[0], {}
    axes = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))[::-1]
    steps = axes * np.array(shared.PixelMeasuresSequence[0].PixelSpacing, float)[:, None]
    for frame, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        places = np.argwhere(pixels) @ steps + np.array(frame.PlanePositionSequence[0].ImagePositionPatient, float)
        (segment,) = frame.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence
        found.setdefault(segment.ReferencedSegmentNumber, []).extend(places)
    return [np.array(found[number]) for number in sorted(found)]


def measurements(report):
    """Each nodule's items by their meaning."""

    def value(item):
        if item.ValueType == "NUM":
            return float(item.MeasuredValueSequence[0].NumericValue)
        return item.ConceptCodeSequence[0].CodeMeaning if item.ValueType == "CODE" else item.get("TextValue", item)

    groups = report.ContentSequence[-1].ContentSequence
    return [
        {item.ConceptNameCodeSequence[0].CodeMeaning: value(item) for item in group.ContentSequence} for group in groups
    ]


@needs_orthanc
def test_a_real_series_results_are_valid_and_come_back_from_an_archive(request, scorer, lidc, data, tmp_path):
    if passed_in_a_namespace(request):
        return
    points = read_points(data / "points" / "slicer-lps.mrk.json")
    nodules = save_result(scorer.score(lidc, points, facts=Facts(setting="baseline")), tmp_path, dicom=True).nodules
    files = [tmp_path / nodules[0].dicom / name for name in ("seg.dcm", "sr.dcm")]
    assert [errors_in(file) for file in files] == [[], []]
    source = lidc.frames[0][0].path
    with orthanc_in(tmp_path / "orthanc"):
        stored = [requests.post(f"{URL}/instances", file.read_bytes(), auth=LOGIN).json() for file in (*files, source)]
        seg, report, image = (
            pydicom.dcmread(io.BytesIO(requests.get(f"{URL}{own['Path']}/file", auth=LOGIN).content)) for own in stored
        )
    assert len({own["ParentStudy"] for own in stored}) == 1
    assert (seg.ReferencedSeriesSequence[0].SeriesInstanceUID, seg.FrameOfReferenceUID) == (
        image.SeriesInstanceUID,
        image.FrameOfReferenceUID,
    )
    assert (report.VerificationFlag, report.ContentTemplateSequence[0].TemplateIdentifier) == ("UNVERIFIED", "1500")
    for nodule, voxels, own in zip(nodules, segments(seg), measurements(report), strict=True):
        assert voxels.mean(axis=0) == pytest.approx(nodule.centre_lps, abs=0.6)
        assert len(voxels) * 0.820312**2 * 2.5 == pytest.approx(nodule.volume_mm3, rel=0.1)
        keys = (
            "Tracking Identifier",
            "Volume",
            "Long axis",
            "Suspicion score, for research use",
            "Lung-RADS v2022 category",
        )
        assert [own[key] for key in keys] == [
            nodule.name,
            nodule.volume_mm3,
            nodule.long_axis_mm,
            nodule.score,
            nodule.lung_rads,
        ]
        assert own["Referenced Segment"].ReferencedSOPSequence[0].ReferencedSOPInstanceUID == seg.SOPInstanceUID
        assert "not the probability of cancer" in own["Comment"]


def oblique_series(folder, change=lambda slices: slices, **tags):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix() * [0.7, 0.9, -1.5]
    centre = (affine @ [40, 30, 20, 1])[:3]
    hu = ball(positions_of(affine, (75, 61, 40)), centre, 12)
    return open_scan(write_dicom(folder, change(dicom_slices(hu, affine, **tags)))), centre


@pytest.mark.parametrize("change", [list, lambda slices: as_enhanced(slices[::-1])])
def test_an_oblique_anonymised_series_and_two_points_in_one_nodule(scorer, tmp_path, change):
    tags = {"FrameOfReferenceUID": generate_uid(), "SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Jörg"}
    scan, centre = oblique_series(tmp_path / "ct", change, **tags)
    save_result(scorer.score(scan, [Point("肺\\" * 40, lps=centre), Point(lps=centre + 2)]), tmp_path, dicom=True)
    seg, report = (pydicom.dcmread(tmp_path / "dicom" / "1" / name) for name in ("seg.dcm", "sr.dcm"))
    assert [errors_in(own.filename) for own in (seg, report)] == [[], []]
    assert [voxels.mean(axis=0) for voxels in segments(seg)] == [pytest.approx(centre, abs=0.5)]
    assert (seg.PatientName, report.PatientName, seg.SegmentSequence[0].SegmentLabel) == ("Müller^Jörg",) * 2 + (
        "肺/" * 16,
    )


def test_a_series_that_cannot_be_referred_to_keeps_its_scores(scorer, tmp_path):
    scan, centre = oblique_series(tmp_path / "ct")
    (nodule,) = save_result(scorer.score(scan, [Point(lps=centre)]), tmp_path, dicom=True).nodules
    assert nodule.score and nodule.dicom is None and "has no FrameOfReferenceUID" in nodule.warnings[-1]


def saved(result, folder):
    """The SEG and the SR, both valid."""
    assert [nodule.warnings[-1] for nodule in save_result(result, folder, dicom=True).nodules if not nodule.dicom] == []
    paths = [folder / "dicom" / "1" / name for name in ("seg.dcm", "sr.dcm")]
    assert [errors_in(path) for path in paths] == [[], []]
    return map(pydicom.dcmread, paths)


def test_all_groups_have_the_same_items_and_each_segment_a_colour(scorer, phantom, tmp_path):
    scan = open_scan(write_dicom(tmp_path / "ct", dicom_slices(*phantom, FrameOfReferenceUID=generate_uid())))
    result, branches = scorer.score(scan, [SMALL, CALCIFIED, LARGE]), "2 or 3 or 4A or 4B or 4X"
    changes = [
        {"type": None, "solid_core_mm": None},
        {"brock_risk": 0.25, "lung_rads": branches},
        {"solid_core_mm": 7.5},
    ]
    nodules = [replace(nodule, **change) for nodule, change in zip(result.nodules, changes, strict=True)]
    seg, report = saved(replace(result, nodules=nodules), tmp_path)
    first, second, third = measurements(report)
    assert list(first) == list(second) == list(third)
    assert (first["Nodule type"], first["Mean diameter of solid core"]) == ("not given", "not given")
    assert (second["Brock risk of cancer"], second["Lung-RADS v2022 category"]) == ("0.25", branches)
    assert (third["Mean diameter of solid core"], third["Volume"]) == ("7.5 mm", nodules[2].volume_mm3)
    assert len(highdicom.sr.srread(report.filename).content.get_volumetric_roi_measurement_groups()) == 3
    assert len({tuple(segment.RecommendedDisplayCIELabValue) for segment in seg.SegmentSequence}) == 3


@pytest.mark.parametrize("change", [list, as_enhanced])
@pytest.mark.parametrize(("stated", "thickness"), [(None, 1.5), (0, 1.5), (2, 2)])
def test_the_seg_has_the_slices_true_spacing(scorer, tmp_path, change, stated, thickness):
    tags = {"FrameOfReferenceUID": generate_uid(), "SliceThickness": stated, "SpacingBetweenSlices": -5}
    scan, centre = oblique_series(tmp_path / "ct", change, **tags)
    seg, _ = saved(scorer.score(scan, [Point(lps=centre)]), tmp_path)
    (measures,) = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
    assert [measures.SpacingBetweenSlices, measures.SliceThickness] == pytest.approx([1.5, thickness], abs=1e-4)
    assert measures.PixelSpacing == pytest.approx([0.9, 0.7])
    assert all(frame.DerivationImageSequence for frame in seg.PerFrameFunctionalGroupsSequence)


@pytest.mark.parametrize(
    ("keyword", "vr", "text"),
    [
        ("PatientBirthDate", "DA", "00000000"),
        ("PatientBirthDate", "DA", "19500231"),
        ("PatientSex", "CS", "Unknown"),
        ("PatientSex", "CS", "U"),
        ("StudyTime", "TM", "10:11:12"),
        ("StudyDate", "DA", "ANONYMIZED"),
        ("PatientAge", "AS", "XXXX"),
        ("PatientWeight", "DS", "70,5"),
    ],
)
def test_an_anonymisers_placeholder_is_left_empty(scorer, tmp_path, keyword, vr, text):
    scan, centre = oblique_series(tmp_path / "ct", FrameOfReferenceUID=generate_uid(), StudyDate="20240131")
    value = text.ljust(len(text) + len(text) % 2).encode()
    for stamp, _ in scan.frames:
        image = pydicom.dcmread(stamp.path)
        image[Tag(keyword)] = RawDataElement(Tag(keyword), vr, len(value), value, 0, False, True)
        image.save_as(stamp.path)
    for dataset in saved(scorer.score(open_scan(tmp_path / "ct"), [Point(lps=centre)]), tmp_path):
        assert not dataset.get(keyword) and dataset.PatientID == "P1"
        assert keyword == "StudyDate" or dataset.StudyDate == "20240131"


def test_slices_whose_orientation_differs_by_rounding(scorer, tmp_path):
    def rounded(slices):
        for image in slices[::2]:
            image.ImageOrientationPatient = np.round(image.ImageOrientationPatient, 5).tolist()
        return slices

    scan, centre = oblique_series(tmp_path / "ct", rounded, FrameOfReferenceUID=generate_uid())
    seg, _ = saved(scorer.score(scan, [Point(lps=centre)]), tmp_path)
    assert segments(seg)[0].mean(axis=0) == pytest.approx(centre, abs=0.5)


@pytest.mark.parametrize("form", ["zipped", "without preambles"])
def test_results_refer_to_a_series_however_it_is_stored(scorer, tmp_path, form):
    scan, centre = oblique_series(path := tmp_path / "ct", FrameOfReferenceUID=generate_uid())
    images = [pydicom.dcmread(stamp.path) for stamp, _ in scan.frames]
    if form == "zipped":
        path = shutil.make_archive(path, "zip", path)
    else:
        for image in images:
            start = 144 + image.file_meta.FileMetaInformationGroupLength
            Path(image.filename).write_bytes(Path(image.filename).read_bytes()[start:])
    seg, _ = saved(scorer.score(open_scan(path), [Point(lps=centre)]), tmp_path)
    referred = {image.ReferencedSOPInstanceUID for image in seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence}
    assert len(referred) > 5 and referred < {image.SOPInstanceUID for image in images}
    assert segments(seg)[0].mean(axis=0) == pytest.approx(centre, abs=0.5)
