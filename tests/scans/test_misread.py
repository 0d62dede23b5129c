"""Scans that would be scored wrongly: windowed, without their spacing, with two placements, or cut by padding."""

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scans import LARGE, ball, cropped, dicom_slices, positions_of, reoriented, write_dicom

from monai_nodule import InputError, Point, Scan, open_scan, read_cohort
from monai_nodule.scans.geometry import RAS_TO_LPS
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scans.padding import touches_padding

POSITIONS = positions_of(np.eye(4), (60, 60, 50))
CENTRE = np.array([30, 30, 25])
DRAWN = ball(POSITIONS, CENTRE, 12)
NOISY = DRAWN + np.random.default_rng(0).normal(0, 20, DRAWN.shape).astype(np.int16)


def saved(folder, hu, affine):
    (folder / "ct.nii").write_bytes(nifti_bytes(hu, affine))
    return folder / "ct.nii"


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    ("window", "limit"),
    [((-500, 1500), -500), ((-700, 1500), -700), ((-820, 400), -820), ((-1000, -200), -200)],
)
def test_a_window_that_cuts_into_lung_or_soft_tissue_is_refused(tmp_path, phantom, window, limit, whole):
    hu, affine = phantom if whole else cropped(*phantom, LARGE.position, 25)
    with pytest.raises(InputError, match=f"not a CT in Hounsfield units.* clipped at {limit} HU"):
        open_scan(saved(tmp_path, hu.clip(*window), affine))


def test_padding_hides_no_window(tmp_path, phantom):
    hu, affine = phantom
    with pytest.raises(InputError, match="clipped at -600"):
        open_scan(write_dicom(tmp_path, dicom_slices(np.where(hu < -950, -1024, hu.clip(-600))[..., :4], affine)))


@pytest.mark.parametrize("window", [(-900, 1500), (-1000, 400), (-1350, 150)])
def test_a_harmless_window_is_scored(tmp_path, phantom, phantom_file, scorer, window):
    paths = phantom_file, saved(tmp_path, phantom[0].clip(*window), phantom[1])
    clean, clipped = (scorer.score(open_scan(path), [LARGE]).nodules[0] for path in paths)
    assert clipped.volume_mm3 == pytest.approx(clean.volume_mm3, rel=0.02)


@pytest.mark.parametrize("ending", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize(("order", "signs"), [((0, 1, 2), [1, 1, 1, 1]), ((2, 1, 0), [-1, -1, 1, 1])])
def test_an_array_without_its_geometry_is_refused_but_a_scan_at_1_mm_is_not(tmp_path, ending, order, signs):
    hu, affine = np.pad(NOISY[..., 23:27], ((226, 226), (226, 226), (0, 0)), "wrap"), np.diag(signs).astype(float)
    write_with_itk(path := tmp_path / f"ct{ending}", hu.transpose(order), affine)
    with pytest.raises(InputError, match=r"lost its spacing.*512 x 512"):
        open_scan(path)
    write_with_itk(path, hu[:350, :350], affine)
    assert open_scan(path).geometry.shape == (350, 350, 4)
    affine[:3, 3] = -255.5
    write_with_itk(path, hu, affine)
    assert open_scan(path).geometry.shape == (512, 512, 4)


def two_placements(path, voxels, change):
    image = nibabel.Nifti1Image(voxels, None)
    image.set_sform(RAS_TO_LPS, 1)
    image.set_qform(RAS_TO_LPS @ change, 1)
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(
    ("change", "apart"), [(np.eye(4) + 25 * np.eye(4, k=3), 25), (np.diag([-1, 1, 1, 1]), 118), (np.eye(4), 0)]
)
def test_a_qform_and_an_sform_that_disagree_are_named_with_every_point(tmp_path, scorer, change, apart):
    scan = open_scan(two_placements(tmp_path / "ct.nii", NOISY, change))
    hit, miss, outside = scorer.score(scan, [Point(lps=at) for at in (CENTRE, (9, 9, 9), (-70, 0, 0))]).nodules
    assert (hit.status, miss.status, outside.status) == ("scored", "no_nodule", "outside_scan")
    for text in (" ".join(hit.warnings), miss.message, outside.message):
        assert (f"qform and sform disagree by up to {apart} mm, and the sform is used" in text) == bool(apart)


def test_so_are_those_of_a_mask(tmp_path, scorer):
    saved(tmp_path, NOISY, np.eye(4))
    two_placements(tmp_path / "mask.nii", (DRAWN > -400).astype(np.uint8), np.diag([1, -1, 1, 1]))
    (tmp_path / "cohort.csv").write_text("image,mask\nct.nii,mask.nii\n")
    (nodule,) = scorer.score_cohort(read_cohort(tmp_path / "cohort.csv")).nodules
    assert "Of the mask: The NIfTI file's qform and sform disagree" in nodule.warnings[0]


def beyond(mm, shape):
    """What lies outside a field of view whose edge passes that far from the nodule's centre."""
    if shape == "straight":
        return POSITIONS[..., 0] >= CENTRE[0] + mm
    return np.linalg.norm((POSITIONS - CENTRE)[..., :2] - [-60, 80], axis=-1) >= 100 + mm


@pytest.mark.parametrize("shape", ["straight", "round"])
@pytest.mark.parametrize("padding", [-3024, -2000, -1024, -1000, 0, 3071])
def test_a_nodule_that_padding_cuts_is_refused_and_a_whole_one_beside_it_is_scored(scorer, shape, padding):
    def at(mm):
        scan = Scan.from_array(np.where(beyond(mm, shape), padding, NOISY), affine_lps=np.eye(4))
        return scorer.score(scan, [Point(lps=CENTRE + np.array([-2, 1, 0]))]).nodules[0]

    for cut in (at(0), at(3)):
        assert (cut.status, cut.score) == ("outside_scan", None) and "field of view" in cut.message
    assert at(10).volume_mm3 == pytest.approx(at(99).volume_mm3, rel=0.1)


def test_a_mask_that_padding_cuts_is_refused(tmp_path, scorer):
    hu = np.where(beyond(0, "round"), -1024, NOISY)
    write_dicom(tmp_path / "ct", dicom_slices(hu, np.eye(4)))
    (tmp_path / "mask.nii").write_bytes(nifti_bytes((hu > -400).astype(np.uint8), np.eye(4)))
    (tmp_path / "cohort.csv").write_text("image,mask\nct,mask.nii\n")
    assert scorer.score_cohort(read_cohort(tmp_path / "cohort.csv")).nodules[0].status == "outside_scan"


@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.sampled_from([-2048, -1024, -1000, 0]))
def test_padding_is_found_in_any_order_of_the_axes(order, flips, padding):
    hu, affine = reoriented(np.where(beyond(8, "round"), padding, NOISY), np.eye(4), order, flips)
    scan, way = Scan.from_array(hu, affine_lps=affine), np.array([0.6, -0.8, 0])
    assert [touches_padding(scan, CENTRE + np.outer([0, mm], way)) for mm in (7, 9)] == [False, True]


@pytest.mark.parametrize(
    "hu",
    [DRAWN, np.where(DRAWN < -400, -1024, 0), np.where(beyond(5, "straight"), 40, DRAWN)],
    ids=["lung", "air", "wall"],
)
def test_the_flat_parts_of_a_drawing_are_no_padding(hu):
    assert not touches_padding(Scan.from_array(hu, affine_lps=np.eye(4)), CENTRE + 8 * np.r_[np.eye(3), -np.eye(3)])


@pytest.mark.parametrize("padding", [-3024, -1024])
def test_a_real_nodule_that_padding_cuts_in_half(data, scorer, padding):
    mark = next(mark for mark in read_cohort(data / "cubes" / "nodules.csv") if mark.name == "0195-7")
    scan = open_scan(mark.path)
    hu, affine = scan.read((slice(None),) * 3), scan.geometry.affine
    cut = np.where(positions_of(affine, hu.shape)[..., 0] >= mark.point.position[0], padding, hu)
    click = Point(lps=np.subtract(mark.point.position, [2, 0, 0]))
    assert scorer.score(Scan.from_array(cut, affine_lps=affine), [click]).nodules[0].status == "outside_scan"
