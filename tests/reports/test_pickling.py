import pickle
import re
import shutil

import numpy as np
import pydicom
import pytest
from pydicom.uid import generate_uid
from support.scans import LARGE, as_enhanced, cropped, dicom_slices, write_dicom

from monai_nodule import InputError, Point, Prior, Scan, open_scan, read_cohort, save_result
from monai_nodule.scans.itk_formats import write_with_itk

FILES = ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.nhdr", "ct.mha", "ct.mhd"]
DICOM = ["classic", "enhanced", "zipped"]
WHOLE = (slice(None),) * 3


@pytest.fixture(scope="module")
def volume(phantom):
    return cropped(*phantom, LARGE.position)


def write(folder, kind, hu, affine, **tags):
    if kind in FILES:
        write_with_itk(folder / kind, hu, affine)
        return folder / kind
    slices = dicom_slices(hu, affine, FrameOfReferenceUID=generate_uid(), **tags)
    path = write_dicom(folder / kind, as_enhanced(slices) if kind == "enhanced" else slices)
    return shutil.make_archive(path, "zip", path) if kind == "zipped" else path


def copied(value):
    return pickle.loads(pickle.dumps(value))


def page(result, folder, **options):
    save_result(result, folder, report=True, **options)
    return (folder / "reports" / "1.html").read_text()


@pytest.mark.parametrize("kind", FILES + DICOM)
def test_a_scan_pickles_as_its_files_and_refuses_them_once_changed(volume, kind, tmp_path, monkeypatch):
    hu, affine = volume
    monkeypatch.chdir(tmp_path)
    content = pickle.dumps(open_scan(write(type(tmp_path)(), kind, hu, affine)))
    monkeypatch.chdir(tmp_path.parent)
    assert len(content) < hu.nbytes / 10
    scan = copied(pickle.loads(content))
    assert np.array_equal(scan.read(WHOLE), hu) and np.allclose(scan.geometry.affine, affine, atol=1e-4)
    write(tmp_path, kind, hu[::-1], affine)
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(content).read(WHOLE)


def test_a_scan_in_memory_pickles_with_its_voxels(volume, tmp_path):
    scans = Scan.from_array(volume[0], affine_lps=volume[1]), open_scan(write(tmp_path, "ct.nii", *volume)).in_memory()
    (tmp_path / "ct.nii").unlink()
    assert all(np.array_equal(copied(scan).read(WHOLE), volume[0]) for scan in scans)


@pytest.mark.parametrize("kind", ["array", "ct.nii.gz", "ct.nrrd", "zipped"])
def test_a_pickled_result_is_small_and_keeps_its_own_pictures(scorer, volume, kind, tmp_path):
    hu, affine = volume
    scan = Scan.from_array(hu, affine_lps=affine) if kind == "array" else open_scan(write(tmp_path, kind, *volume))
    result = scorer.score(scan, [LARGE, Point(lps=(0, 0, 900))])
    content, expected = pickle.dumps(result), page(result, tmp_path / "before")
    assert len(content) < 150_000 < hu.nbytes / 4
    if kind != "array":
        write(tmp_path, kind, hu[::-1], affine)
    back = copied(pickle.loads(content))
    assert back == result and page(back, tmp_path / "after") == expected and expected.count("<image") == 3


@pytest.mark.parametrize("kind", DICOM)
def test_a_pickled_comparison_gives_the_same_page_and_segmentation(scorer, volume, kind, tmp_path):
    prior = Prior(open_scan(write(tmp_path / "old", kind, *volume, StudyDate="20240101")), [LARGE])
    result = scorer.score(open_scan(write(tmp_path, kind, *volume, StudyDate="20250101")), [LARGE], prior=prior)
    back = copied(result)
    pages = [page(one, tmp_path / name, dicom=True) for name, one in (("a", result), ("b", back))]
    assert pages[0] == pages[1] and pages[1].count("<image") == 6 and "2024-01-01" in pages[1]
    first, second = (pydicom.dcmread(tmp_path / name / "dicom" / "1" / "seg.dcm").PixelData for name in "ab")
    assert first == second


def test_a_pickled_result_writes_nothing_of_a_scan_that_was_replaced(scorer, volume, tmp_path):
    path = write(tmp_path, "classic", *volume)
    (tmp_path / "cohort.csv").write_text("image,l,p,s\nclassic,68,10,10\n")
    single, cohort = scorer.score(open_scan(path), [LARGE]), scorer.score_cohort(read_cohort(tmp_path / "cohort.csv"))
    single, cohort = copied(single), copied(cohort)
    assert page(cohort, tmp_path / "whole", dicom=True).count("<image") == 3
    assert (tmp_path / "whole" / "dicom" / "1" / "sr.dcm").exists()
    write(tmp_path, "classic", *volume, PatientID="Other")
    for name, result, pictures in (("single", single, 3), ("cohort", cohort, 0)):
        text = page(result, tmp_path / name, dicom=True)
        assert re.search("No DICOM results: .* has changed", text) and "Other" not in text
        assert text.count("<image") == pictures and not (tmp_path / name / "dicom").exists()
