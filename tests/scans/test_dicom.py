import shutil

import numpy as np
import pytest
from support.results import rows_of
from support.scans import as_enhanced, ball, dicom_slices, positions_of, write_dicom

from monai_nodule import InputError, open_scan
from monai_nodule.scans.dicom_frames import read_frames
from monai_nodule.scans.dicom_pixels import read_pixels
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.stamp import Stamp

AFFINE = np.array([[0.8, 0, 0, -20], [0, 0.7, 0, -15], [0, 0, 2, 100], [0, 0, 0, 1]])
HU = ball(positions_of(AFFINE, (48, 40, 16)), (-2, -1, 116), 12)


def voxels(scan):
    return scan.read((slice(None),) * 3)


def assert_reads_back(path, **options):
    scan = open_scan(path, **options)
    assert np.array_equal(voxels(scan), HU)
    assert scan.geometry.affine == pytest.approx(AFFINE)


def test_the_reader_reproduces_cubes_that_others_cut(data):
    rows = [row for row in rows_of(data / "scans" / "nodules.csv") if row["cube"]]
    scans = {name: open_scan(data / "scans" / name) for name in {row["image"] for row in rows}}
    assert len(rows) == 12
    for row in rows:
        cube = open_scan(data / "scans" / row["cube"])
        grid = Grid(tuple(cube.geometry.lps_from_voxel([24.5] * 3) - 24.5), 50, 1.0)
        assert np.abs(scans[row["image"]].sample(grid) - cube.sample(grid)).max() <= 1.5


def test_only_the_slices_of_a_cube_are_read(tmp_path):
    slices = dicom_slices(HU, AFFINE)
    slices[15].PixelData = b""
    scan = open_scan(write_dicom(tmp_path, slices))
    assert scan.sample(Grid.around((-2, -1, 116), size=10)).max() == 0
    with pytest.raises(InputError, match=r"IM\d+"):
        voxels(scan)


def test_a_folder_as_a_pacs_exports_it(tmp_path):
    root = tmp_path / "Müller 肺"
    series = write_dicom(root / "DICOM" / "1.2.840", dicom_slices(HU, AFFINE))
    write_dicom(root / "scout", dicom_slices(HU[:, :, :2], AFFINE, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    write_dicom(root / "pet", dicom_slices(HU, AFFINE, Modality="PT"))
    shutil.copy(series / "IM3", series / "IM3 - Copy")
    for name in ("notes.xml", "._IM3", "empty"):
        (series / name).write_text("" if name == "empty" else "<notes/>" * 40)
    assert_reads_back(root)
    assert_reads_back(series / "IM5")


def test_one_of_several_series_must_be_chosen(tmp_path):
    write_dicom(tmp_path, dicom_slices(HU, AFFINE))
    write_dicom(tmp_path, dicom_slices(HU + 5, AFFINE, SeriesNumber=7, SeriesDescription="venous"), "V")
    with pytest.raises(InputError, match=r"several CT series.*--series.*7 = 'venous', 16 slices"):
        open_scan(tmp_path)
    with pytest.raises(InputError, match="no series 9"):
        open_scan(tmp_path, series="9")
    assert_reads_back(tmp_path, series="2")
    assert_reads_back(tmp_path / "IM0")


def test_enhanced_multi_frame_ct(tmp_path):
    assert_reads_back(write_dicom(tmp_path, as_enhanced(dicom_slices(HU, AFFINE))))


def test_each_slice_has_its_own_rescale(tmp_path):
    slices = dicom_slices(HU, AFFINE)
    for k, dataset in enumerate(slices):
        dataset.RescaleSlope, dataset.RescaleIntercept = 0.5, -1000 - k
        dataset.PixelData = ((HU[:, :, k].T + 1000 + k) * 2).astype("<i2").tobytes()
    assert_reads_back(write_dicom(tmp_path, slices))


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Modality": "MR"}, "modality is MR"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MIP"]}, "intensity projection"),
        ({"SeriesDescription": "Thorax_MIP 10mm"}, "intensity projection"),
        ({"RescaleIntercept": 0}, "not a CT in Hounsfield units"),
    ],
)
def test_what_is_no_plain_ct_is_refused(tmp_path, tags, cause):
    with pytest.raises(InputError, match=cause):
        open_scan(write_dicom(tmp_path, dicom_slices(HU, AFFINE, **tags)))


def test_different_slices_at_one_position_are_named(tmp_path):
    slices = dicom_slices(HU, AFFINE)
    slices[8].ImagePositionPatient = slices[0].ImagePositionPatient
    with pytest.raises(InputError, match=r"IM\d+ and .*IM\d+ are different slices at one position"):
        open_scan(write_dicom(tmp_path, slices))


def test_a_file_replaced_after_opening_is_never_read(tmp_path):
    scan = open_scan(write_dicom(tmp_path, dicom_slices(HU, AFFINE)))
    write_dicom(tmp_path, dicom_slices(HU + 1, AFFINE))
    with pytest.raises(InputError, match="has changed since"):
        voxels(scan)


@pytest.mark.parametrize("encoding", ["big-endian", "deflated", "jpeg-2000", "jpeg-lossless", "jpeg-ls", "rle"])
def test_every_encoding_gives_the_same_pixels(data, encoding):
    own, plain = (read_frames(data / "odd-dicom" / "encodings" / f"{name}.dcm")[0] for name in (encoding, "plain"))
    assert np.array_equal(read_pixels(own.stamp), read_pixels(plain.stamp))


@pytest.mark.parametrize("encoding", ["jpeg-2000", "jpeg-lossless", "jpeg-ls"])
def test_a_damaged_code_stream_is_refused_and_ends_no_process(data, tmp_path, encoding):
    content, rng = (data / "odd-dicom" / "encodings" / f"{encoding}.dcm").read_bytes(), np.random.default_rng(0)
    start, refused = content.rfind(b"\xe0\x7f\x10\x00"), 0
    for _ in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(start + 28, start + 110, 2)] = rng.integers(256, size=2)
        (tmp_path / "damaged.dcm").write_bytes(damaged.tobytes())
        try:
            assert read_pixels(Stamp(tmp_path / "damaged.dcm")).shape == (1, 512, 512)
        except InputError as error:
            refused += "damaged.dcm" in str(error)
    assert refused > 20


def test_a_real_tilted_gantry_keeps_its_shear(data):
    geometry = open_scan(data / "odd-dicom" / "gantry-tilt").geometry
    step = geometry.affine[:3, 2]
    assert step[:2] == pytest.approx([0, 0], abs=1e-3)
    assert np.degrees(np.arccos(step @ geometry.normal / np.linalg.norm(step))) > 5


@pytest.mark.parametrize("name", ["one-position", "enhanced-perfusion-map.dcm"])
def test_real_files_that_are_no_ct_volume_are_refused(data, name):
    with pytest.raises(InputError, match=r"one position|can't be scored"):
        open_scan(data / "odd-dicom" / name)
