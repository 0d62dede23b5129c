import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support.scans import dicom_slices, positions_of, write_dicom

from monai_nodule import InputError, open_scan, read_cohort
from monai_nodule.cohorts.cubes import CubeCache
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.masks import open_mask
from monai_nodule.scans.nifti import nifti_bytes

POSITIONS = positions_of(np.eye(4), (50, 44, 40))
CENTRE = 20, 20, 20
NOISE = np.random.default_rng(0).normal(0, 30, POSITIONS.shape[:3])


def within(radius, centre=CENTRE):
    return np.linalg.norm(POSITIONS - centre, axis=-1) <= radius


def chosen(folder, values, near=CENTRE, dtype=np.uint8):
    """The voxels that count, on the grid of `values`."""
    (folder / "mask.nii").write_bytes(nifti_bytes(values.astype(dtype), np.eye(4)))
    return voxels_of(folder / "mask.nii", near)


def voxels_of(path, near):
    inside = np.zeros(POSITIONS.shape[:3], bool)
    inside[tuple(np.rint(open_mask(path, near=near)[1]).astype(int).T)] = True
    return inside


@pytest.mark.parametrize("near", [CENTRE, None])
@pytest.mark.parametrize("blur", [0.6, 1.2, (0.8, 0.8, 0)])
@pytest.mark.parametrize(("white", "dtype"), [(255, np.uint8), (100, np.int16), (255, np.float32), (1, np.float32)])
def test_a_soft_edge_is_cut_at_half_its_height(tmp_path, white, dtype, blur, near):
    soft = ndimage.gaussian_filter(within(7) * float(white), blur)
    assert chosen(tmp_path, soft, near, dtype).sum() == pytest.approx((soft > white / 2).sum(), rel=0.03)


@given(st.floats(2, 7.5), st.floats(0, 1), st.permutations([1, 2, 255]))
def test_a_core_anywhere_in_its_nodule_is_part_of_it(tmp_path_factory, radius, offset, labels):
    whole, centre = within(9), (20 + offset * (9 - radius), 20, 20)
    values = whole * np.where(within(radius, centre), labels[0], labels[1])
    for near in (centre, (12, 20, 20), None):
        assert np.array_equal(chosen(tmp_path_factory.mktemp("core"), values, near), whole)


def test_labels_within_labels_are_one_nodule(tmp_path):
    assert np.array_equal(chosen(tmp_path, 10 * (1 * within(9) + within(6) + within(3))), within(9))


@pytest.mark.parametrize("threshold", [-500, -200])
def test_a_real_core_with_a_label_of_its_own(data, tmp_path, threshold):
    for mark in read_cohort(data / "cubes" / "nodules.csv")[::40]:
        scan, (_, positions) = open_scan(mark.path), open_mask(mark.mask, near=mark.point.position)
        labels = np.zeros(scan.geometry.shape, np.uint8)
        labels[tuple(np.rint(scan.geometry.voxel_from_lps(*positions.T)).astype(int))] = 1
        labels *= (1 + (scan.read((slice(None),) * 3) > threshold)).astype(np.uint8)
        (tmp_path / "mask.nii").write_bytes(nifti_bytes(labels, scan.geometry.affine))
        assert len(open_mask(tmp_path / "mask.nii", near=mark.point.position)[1]) == len(positions), mark.name


def test_labels_side_by_side_are_two_nodules(tmp_path):
    one, other = within(6), within(6, (31, 20, 20)) & ~within(6)
    assert np.array_equal(chosen(tmp_path, one + 2 * other), one)
    assert np.array_equal(chosen(tmp_path, one + 2 * other, (31, 20, 20)), other)
    with pytest.raises(InputError, match="2 separate regions"):
        chosen(tmp_path, one + 2 * other, None)


def test_a_nodule_is_no_core_of_the_lung_around_it(tmp_path):
    organs = 20 + (POSITIONS > 21) @ [1, 2, 4]
    assert np.array_equal(chosen(tmp_path, 1 + within(5)), within(5))
    assert np.array_equal(chosen(tmp_path, np.where(within(3), 99, organs)), within(3))


@pytest.mark.parametrize("name", ["mask.seg.nrrd", "mask.mha", "4D.nii", "4D.nii.gz", "4D.nrrd"])
def test_layers_give_the_whole_nodule(tmp_path, name):
    neighbour = within(4, (40, 30, 20))
    layers = np.stack([within(4) + 2 * neighbour, within(8)], axis=-1).astype(np.uint8)
    vector = not name.startswith("4D")
    image = sitk.GetImageFromArray(layers.transpose(2, 1, 0, 3) if vector else layers.T, isVector=vector)
    if name == "4D.nrrd":
        header = "NRRD0004\ntype: uchar\ndimension: 4\nspace: LPS\nsizes: 50 44 40 2\nencoding: raw\n"
        header += "kinds: domain domain domain list\nspace directions: (1,0,0) (0,1,0) (0,0,1) none\n\n"
        (tmp_path / name).write_bytes(header.encode() + layers.T.tobytes())
    else:
        sitk.WriteImage(image, str(tmp_path / name))
    assert np.array_equal(voxels_of(tmp_path / name, CENTRE), within(8))
    assert np.array_equal(voxels_of(tmp_path / name, (40, 30, 20)), neighbour)
    with pytest.raises(InputError, match="expected one 3D volume"):
        open_scan(tmp_path / name)


def test_a_mask_far_from_its_position_says_how_far(tmp_path):
    with pytest.raises(InputError, match="lies 20 mm from the row's position"):
        chosen(tmp_path, within(5), (45, 20, 20))
    with pytest.raises(InputError, match=r"nearest of 2 separate regions.* lies 11 mm"):
        chosen(tmp_path, within(5) | within(3, (5, 5, 5)), (36, 20, 20))
    assert np.array_equal(chosen(tmp_path, within(5), (28, 20, 20)), within(5))
    assert np.array_equal(chosen(tmp_path, wall := within(12) & ~within(9)), wall)


@pytest.mark.parametrize(
    ("lesion", "status"),
    [
        (0 * within(6), "no_nodule"),
        (-150 * within(12), "no_nodule"),
        (850 * (np.linalg.norm((POSITIONS - CENTRE)[..., :2], axis=-1) < 1.5), "no_nodule"),
        (80 * within(6), "scored"),
        (600 * within(6) - 750 * within(4.9), "scored"),
        (850 * within(3), "scored"),
    ],
    ids=["lung", "air", "a vessel", "faint ground glass", "a cyst", "a generous mask"],
)
def test_a_mask_must_be_denser_than_the_lung_around_it(tmp_path, scorer, lesion, status):
    write_with_itk(tmp_path / "ct.nrrd", (-850 + lesion + NOISE).astype(np.int16), np.eye(4))
    write_with_itk(tmp_path / "mask.nrrd", within(6).astype(np.uint8), np.eye(4))
    (tmp_path / "cohort.csv").write_text("image,mask\nct.nrrd,mask.nrrd\n")
    marks, cache = read_cohort(tmp_path / "cohort.csv"), CubeCache(tmp_path / "cubes", 50, 1.0)
    assert scorer.score_cohort(marks).nodules[0].status == status
    if status == "no_nodule":
        with pytest.raises(InputError, match="on air or plain lung"):
            cache.fill(marks)


@pytest.mark.parametrize("modality", ["SEG", "RTSTRUCT"])
def test_a_dicom_object_as_a_mask_names_the_formats_that_are_read(tmp_path, modality):
    (image,) = dicom_slices(NOISE[..., :1], np.eye(4), Modality=modality)
    if modality == "RTSTRUCT":
        del image.Rows, image.ImagePositionPatient, image.PixelData
    with pytest.raises(InputError, match="IM0 must be a NIfTI, NRRD or MHA file"):
        open_mask(write_dicom(tmp_path, [image]) / "IM0")
