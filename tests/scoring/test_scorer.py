from dataclasses import replace

import numpy as np
import pytest
from support.results import assert_same, assert_same_numbers, rows_of
from support.scans import CALCIFIED, LARGE, SMALL, ball, cropped, dicom_slices, positions_of, reoriented, write_dicom

from monai_nodule import Point, Scan, Scorer, open_scan, read_cohort, read_points
from monai_nodule.outline.clicks import Mass
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.phantom import DrawnNodule, phantom_scan
from monai_nodule.scoring.runtime import resolve_device

NODULE = Point("0003-3", lps=(23.72, -47.65, -172.51))


@pytest.fixture(scope="module")
def chest(phantom):
    return Scan.from_array(phantom[0], affine_lps=phantom[1])


def one(scorer, scan, point):
    return scorer.score(scan, [point]).nodules[0]


def test_the_phantom_is_measured_and_ranked(scorer, chest):
    small, calcified, large = scorer.score(chest, [SMALL, CALCIFIED, LARGE]).nodules
    assert [nodule.verdict for nodule in (small, calcified, large)] == ["low_suspicion", "low_suspicion", "suspicious"]
    assert large.centre_lps == pytest.approx(LARGE.position, abs=1)
    assert 19 <= large.short_axis_mm <= large.long_axis_mm <= 25
    assert calcified.attributes["calcification"] > 0.5 > small.attributes["calcification"]
    assert large.attributes["spiculation"] > small.attributes["spiculation"] + 0.5


def test_the_two_whole_scans(scorer, data):
    path = data / "scans" / "nodules.csv"
    nodules = {nodule.name: nodule for nodule in scorer.score_cohort(read_cohort(path)).nodules}
    assert nodules["0003-2"].verdict == "suspicious"
    for row in rows_of(path):
        nodule, rating = nodules[row["name"]], np.mean([int(rating) for rating in row["ratings"].split()])
        if row["cube"]:
            assert nodule.centre_lps == pytest.approx(nodule.point_lps, abs=2.5), row["name"]
        if row["name"].startswith("0012") and float(row["diameter_mm"]) < 8 and rating < 3:
            assert nodule.verdict != "suspicious", row["name"]


@pytest.mark.parametrize(
    ("ending", "order", "flips"),
    [
        (".nii", (0, 1, 2), (1, 1, 0)),
        (".nii.gz", (2, 0, 1), (0, 0, 1)),
        (".nrrd", (1, 2, 0), (1, 0, 0)),
        (".mha", (1, 0, 2), (0, 1, 1)),
        (".mhd", (0, 1, 2), (0, 0, 0)),
    ],
)
def test_one_scan_scores_the_same_from_every_format(scorer, lidc, tmp_path, ending, order, flips):
    crop = cropped(lidc.read((slice(None),) * 3).astype(np.int16), lidc.geometry.affine, NODULE.position)
    write_with_itk(tmp_path / f"scan{ending}", *reoriented(*crop, order, flips))
    assert_same(
        one(scorer, open_scan(tmp_path / f"scan{ending}"), NODULE), one(scorer, lidc, NODULE), score=0.001, volume=0.001
    )


def test_the_torch_networks_and_their_exports_agree(scorer, chest):
    points = [SMALL, Point(lps=(0, 0, 0)), LARGE, Point(lps=(900, 0, 0)), CALCIFIED]
    device = "cuda" if resolve_device("auto") == "cuda" else "torch-cpu"
    assert_same_numbers(Scorer(device=device).score(chest, points).to_dict(), scorer.score(chest, points).to_dict())


@pytest.mark.parametrize("model", ["rgd", "mcn"])
def test_each_models_own_score_stays_in_the_combined_result(scorer, chest, model):
    assert one(Scorer(model, device="cpu"), chest, LARGE).score == one(scorer, chest, LARGE).scores[model]


def test_any_click_on_or_just_beside_a_nodule_means_that_nodule(scorer, lidc, data):
    centre = read_points(data / "points" / "slicer-lps.mrk.json")[2]
    clicks = [Point(lps=np.add(centre.position, step)) for step in ((0, 0, 0), (5, 0, 0), (0, -7.5, 0), (-3, 3, 4))]
    result = scorer.score(lidc, clicks)
    for nodule in result.nodules:
        assert_same(nodule, result.nodules[0], score=0.05, volume=0.1)
    assert result.patients[0].marked == 1


def test_a_click_never_means_a_neighbour_that_is_farther_away(scorer):
    scan = phantom_scan([DrawnNodule("", (-70, 0, 0), 6), DrawnNodule("", (-70, 16, 0), 14)])
    assert one(scorer, scan, Point(lps=(-70, 3.5, 0))).centre_lps == pytest.approx((-70, 0, 0), abs=1)


def test_clicks_that_miss_are_not_scored(scorer, chest):
    result = scorer.score(chest, [SMALL, Point(lps=(-70, -30, 35)), Point(lps=(0, 0, 0)), Point(lps=(0, 0, 200))])
    assert [nodule.status for nodule in result.nodules] == ["scored", "no_nodule", "too_large", "outside_scan"]
    assert all(nodule.score is None and "L -130 to 130" in nodule.message for nodule in result.nodules[1:])
    assert "excludes nothing" in result.nodules[1].message
    assert result.patients[0].verdict == "incomplete"


def test_the_wrong_frame_gets_a_hint_and_no_score(scorer, lidc):
    voxel = np.array(lidc.geometry.voxel_from_lps(*NODULE.position))
    mirrored, indices, right = scorer.score(
        lidc, [Point(ras=NODULE.position), Point(lps=voxel), Point(voxel=voxel)]
    ).nodules
    assert mirrored.score is None and "Read as the other frame" in mirrored.message
    assert indices.status == "outside_scan" and "Read as voxel indices" in indices.message
    assert_same(right, one(scorer, lidc, NODULE))


@pytest.mark.parametrize("diameter", [50, 70, 100])
def test_a_mass_is_never_taken_for_a_miss(scorer, lidc, diameter):
    hu, affine = cropped(lidc.read((slice(None),) * 3), lidc.geometry.affine, (-75, 30, -200), reach=85)
    axes = [affine[i, 3] + affine[i, i] * np.arange(hu.shape[i]) - middle for i, middle in enumerate((-75, 30, -200))]
    mass = Mass(diameter, np.random.default_rng(diameter))
    scan = Scan.from_array(mass.drawn_into(hu, *np.ix_(*axes)), affine_lps=affine)
    clicks = [Point(lps=mass.point_at_depth(depth) + np.array((-75, 30, -200))) for depth in (0, 1, 3, 100)]
    assert {nodule.verdict or nodule.status for nodule in scorer.score(scan, clicks).nodules} <= {
        "too_large",
        "suspicious",
    }


def test_a_click_in_the_cavity_of_a_mass_is_too_large(scorer):
    positions = positions_of(np.eye(4), (120, 120, 120))
    hu = ball(positions, 60, 90) - ball(positions, 60, 66) - 850
    assert one(scorer, Scan.from_array(hu, affine_lps=np.eye(4)), Point(lps=(60, 60, 60))).status == "too_large"


def test_a_nodule_at_the_edge_is_scored_only_if_it_is_whole(scorer, phantom):
    hu, affine = phantom
    whole, cut = (one(scorer, Scan.from_array(hu[:, :, :top], affine_lps=affine), LARGE) for top in (72, 61))
    assert whole.verdict == "suspicious"
    assert cut.status == "outside_scan" and "edge of the scan" in cut.message


def test_missing_slices_matter_only_through_the_nodule(scorer, chest, phantom, tmp_path):
    slices = dicom_slices(*phantom)
    scan = open_scan(write_dicom(tmp_path, slices[:33] + slices[35:]))
    large, calcified = scorer.score(scan, [LARGE, CALCIFIED]).nodules
    assert_same(large, one(scorer, chest, LARGE))
    assert calcified.status == "unreadable" and "from S -21.9 to -18.1" in calcified.message


def test_thick_slices_never_reassure(scorer, chest):
    assert one(scorer, replace(chest, thickness=2.5), SMALL).verdict == "low_suspicion"
    thick = one(scorer, replace(chest, thickness=3), SMALL)
    assert thick.verdict == "uncertain" and "3 mm thick" in thick.warnings[0]
    assert one(scorer, replace(chest, thickness=5), LARGE).verdict == "suspicious"
    assert one(scorer, replace(chest, thickness=6), LARGE).status == "unreadable"


def test_a_childs_scan_is_scored_with_a_warning(scorer, phantom, tmp_path):
    slices = dicom_slices(*cropped(*phantom, LARGE.position), PatientAge="011Y")
    assert "child" in one(scorer, open_scan(write_dicom(tmp_path, slices)), LARGE).warnings[0]
