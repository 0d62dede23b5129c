import shutil

import numpy as np
import pydicom
import pytest
from support.lidc import circle, write_lidc, write_xml
from support.results import rows_of

from monai_nodule import InputError, open_scan, read_cohort
from monai_nodule.cli.main import main
from monai_nodule.cohorts.lidc.preparing import prepare_lidc
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.masks import open_mask


def test_the_archives_files_give_pylidcs_nodules(data, tmp_path):
    assert main(["prepare-lidc", str(data / "scans"), "--out", str(tmp_path)]) == 0
    own, theirs = rows_of(tmp_path / "cohort.csv"), rows_of(data / "scans" / "nodules.csv")
    assert len(own) == 16
    for row, other, mark in zip(own, theirs, read_cohort(tmp_path / "cohort.csv"), strict=True):
        assert [row[key] for key in ("name", "patient_id", "ratings")] == [
            other[key] for key in ("name", "patient_id", "ratings")
        ]
        for key in ("l", "p", "s", "diameter_mm", "volume_mm3"):
            assert float(row[key]) == pytest.approx(float(other[key]), abs=0.051)
        assert mark.path.samefile(data / "scans" / other["image"])
        if other["cube"]:
            grid = Grid(
                tuple(open_scan(data / "scans" / other["cube"]).geometry.lps_from_voxel([24.5] * 3) - 24.5), 50, 1.0
            )
            masks = (
                open_mask(path)[0] for path in (mark.mask, data / "scans" / "cubes" / "masks" / f"{row['name']}.nii.gz")
            )
            one, two = (mask.sample(grid, floor=0) >= 0.5 for mask in masks)
            assert 2 * (one & two).sum() / (one.sum() + two.sum()) > 0.87


def test_a_hole_is_no_part_of_the_mask(tmp_path):
    (series,) = write_lidc(tmp_path / "lidc", 1)
    rings = [(z, circle(radius), radius > 5) for z in (24, 25, 26) for radius in (4, 9)]
    write_xml(next(tmp_path.rglob("*.xml")), series, [(4, rings)])
    prepare_lidc(tmp_path / "lidc", tmp_path / "out")
    (row,) = rows_of(tmp_path / "out" / "cohort.csv")
    positions = open_mask(tmp_path / "out" / row["mask"])[1]
    assert np.linalg.norm(positions[:, :2] - 25, axis=1).min() > 3.3
    assert (float(row["volume_mm3"]), len(positions) / 4) == pytest.approx([3 * np.pi * (81 - 16)] * 2, rel=0.05)


def test_of_two_slices_at_one_position_the_lower_instance_number_counts(tmp_path):
    write_lidc(tmp_path / "lidc", 1)
    file = next(tmp_path.rglob("IM7"))
    before, extra = open_scan(file.parent).read((slice(None),) * 3), pydicom.dcmread(file)
    extra.InstanceNumber, extra.PixelData = 999, bytes(len(extra.PixelData))
    extra.save_as(file.with_name("A"))
    prepare_lidc(tmp_path / "lidc", tmp_path / "out")
    assert np.array_equal(
        open_scan(read_cohort(tmp_path / "out" / "cohort.csv")[0].path).read((slice(None),) * 3), before
    )


def test_a_bad_series_stops_no_other_and_a_second_run_does_only_what_is_missing(tmp_path):
    write_lidc(tmp_path / "lidc", 10)
    xml = sorted(tmp_path.rglob("*.xml"))[0]
    shutil.move(xml, tmp_path)
    first = prepare_lidc(tmp_path / "lidc", tmp_path / "out", jobs=2)
    assert (first.nodules, len(first.problems)) == (9, 1) and "no XML file" in first.problems[0]
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nii.gz")}
    shutil.move(tmp_path / xml.name, xml)
    assert prepare_lidc(tmp_path / "lidc", tmp_path / "out").nodules == 10
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert prepare_lidc(tmp_path / "lidc", tmp_path / "out", fewest_readers=3).nodules == 5


def test_another_cohort_is_not_written_over(tmp_path):
    (tmp_path / "cohort.csv").write_text("mine")
    with pytest.raises(InputError, match="another cohort"):
        prepare_lidc(tmp_path, tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["cohort.csv", "prepared/annotations.json"])
def test_a_folder_called_prepared_makes_no_file_ours(tmp_path, name):
    write_lidc(tmp_path / "lidc", 1)
    (tmp_path / "out" / "prepared").mkdir(parents=True)
    (tmp_path / "out" / name).write_text('{"mine": 1}')
    before = contents(tmp_path / "out")
    with pytest.raises(InputError, match=f"another {name}"):
        prepare_lidc(tmp_path / "lidc", tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_a_mask_of_the_users_is_kept_and_its_series_named(tmp_path):
    mask = tmp_path / "out" / "masks" / write_lidc(tmp_path / "lidc", 2)[0] / "1.nii.gz"
    mask.parent.mkdir(parents=True)
    mask.write_text("mine")
    done = prepare_lidc(tmp_path / "lidc", tmp_path / "out")
    assert (done.nodules, mask.read_text()) == (1, "mine") and "1.nii.gz, which prepare-lidc" in done.problems[0]


@pytest.fixture(params=["with a ledger", "as 0.1.0 wrote it"])
def prepared(request, tmp_path):
    """The UIDs of two series that were prepared, of which the first has two slices at one position."""
    uids = write_lidc(tmp_path / "lidc", 2)
    extra = pydicom.dcmread(file := next((tmp_path / "lidc" / "secret0").rglob("IM7")))
    extra.InstanceNumber = 999
    extra.save_as(file.with_name("A"))
    prepare_lidc(tmp_path / "lidc", tmp_path / "out")
    if request.param != "with a ledger":
        shutil.rmtree(tmp_path / "out" / "prepared" / "written")
    return uids


def test_a_changed_download_replaces_what_a_run_wrote_and_nothing_else(prepared, tmp_path):
    copy, mask = tmp_path / "out" / "scans" / prepared[0], tmp_path / "out" / "masks" / prepared[0] / "1.nii.gz"
    (copy / "notes.txt").write_text("mine")
    before, file = mask.read_bytes(), next((tmp_path / "lidc" / "secret0").rglob("IM9"))
    file.rename(file.with_name("renamed"))
    write_xml(tmp_path / "lidc" / "xml" / "0.xml", prepared[0], [(3, [(z, circle(9), True) for z in (24, 25)])])
    assert prepare_lidc(tmp_path / "lidc", tmp_path / "out").problems == []
    assert [row["ratings"] for row in rows_of(tmp_path / "out" / "cohort.csv")] == ["3", "5 4 4"]
    assert mask.read_bytes() != before and (copy / "notes.txt").read_text() == "mine"
    assert (copy / "renamed").exists() and not (copy / "IM9").exists()


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [f"{lines[0]},malignant", *(f"{line},1" for line in lines[1:])],
        lambda lines: [line.replace("5 4 4", "5 5 5") for line in lines],
        lambda lines: lines[:2],
    ],
)
def test_a_table_that_the_user_has_edited_is_kept(prepared, tmp_path, edit):
    table = tmp_path / "out" / "cohort.csv"
    table.write_text(edited := "\n".join(edit(table.read_text().splitlines())))
    with pytest.raises(InputError, match="another cohort"):
        prepare_lidc(tmp_path / "lidc", tmp_path / "out")
    assert table.read_text() == edited
