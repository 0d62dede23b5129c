from dataclasses import replace

import numpy as np
import pytest
from support.scans import CALCIFIED, LARGE, SMALL, reoriented

from monai_nodule import Facts, InputError, Point, Prior, Scan, read_points
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.phantom import DrawnNodule, phantom_scan
from monai_nodule.scans.thickening import thickened


@pytest.fixture(scope="module")
def chest(phantom):
    return Scan.from_array(phantom[0], affine_lps=phantom[1])


@pytest.mark.parametrize("thickness", [2.5, 5])
@pytest.mark.parametrize("thick_is_prior", [True, False])
def test_thicker_slices_fake_no_change(scorer, chest, thickness, thick_is_prior):
    points, scans = [CALCIFIED, LARGE], [thickened(chest, thickness, phase=0.4), chest]
    before, now = scans if thick_is_prior else scans[::-1]
    for nodule in scorer.score(now, points, prior=Prior(before, points, 200)).nodules:
        assert nodule.growth.slices_mm == thickness and nodule.growth.trend != "growing"
    assert abs(nodule.growth.volume_change) < 0.1


def test_the_order_of_a_files_axes_changes_no_growth(scorer, chest):
    def in_order(scan, order):
        hu, affine = reoriented(scan.read((slice(None),) * 3), scan.geometry.affine, order, (0, 0, 0))
        return Scan.from_array(hu, affine_lps=affine)

    thick = thickened(chest, 5, phase=0.4)
    first, *others = (
        scorer.score(in_order(chest, now), [CALCIFIED], prior=Prior(in_order(thick, before), [CALCIFIED], 9))
        .nodules[0]
        .growth
        for now, before in [((0, 1, 2), (0, 1, 2)), ((2, 0, 1), (0, 1, 2)), ((1, 2, 0), (2, 1, 0))]
    )
    assert [growth.volume_change for growth in others] == pytest.approx([first.volume_change] * 2, abs=0.003)


def test_a_real_series_has_not_grown_since_its_own_thick_copy(scorer, lidc, data):
    points = read_points(data / "points" / "slicer-lps.mrk.json")
    result = scorer.score(lidc, points, prior=Prior(thickened(lidc, 5, phase=0.5), points, 365))
    assert [nodule.growth.trend for nodule in result.nodules] == ["no_measurable_growth"] * 3


def test_only_the_user_declares_a_nodule_new(scorer, chest):
    missed, gone = Point(f"{CALCIFIED.name}\xa0", lps=(-75, 25, -38)), Point("gone", lps=(0, 0, 0))
    result = scorer.score(
        chest,
        [LARGE, CALCIFIED, SMALL],
        facts=Facts(setting="follow-up"),
        prior=Prior(chest, [missed, gone, LARGE], 90),
    )
    large, calcified, small = result.nodules
    assert large.growth.volume_change == 0 and "Growth is unknown" in calcified.warnings[0]
    for nodule in (calcified, small):
        assert nodule.growth is None and " or " in nodule.lung_rads and "if new" in " ".join(nodule.advice)
    assert result.warnings[0] == "gone is marked in the prior scan alone." and calcified.verdict == "uncertain"


@pytest.mark.parametrize(
    ("facts", "verdict", "category"),
    [(Facts(), "incomplete", "incomplete"), (Facts(resolved=True), "low_suspicion", "2")],
)
def test_a_nodule_of_the_prior_alone_must_be_looked_for(scorer, chest, facts, verdict, category):
    prior = Prior(chest, [CALCIFIED, LARGE.with_facts(facts)], np.int64(365))
    (patient,) = scorer.score(
        chest, [CALCIFIED], facts=Facts(setting="follow-up", previous_lung_rads="2"), prior=prior
    ).patients
    assert (patient.verdict, patient.lung_rads) == (verdict, category)


def test_names_that_were_swapped_give_no_growth(scorer, chest):
    swapped = [Point(LARGE.name, lps=SMALL.position), Point(SMALL.name, lps=LARGE.position)]
    for nodule in scorer.score(chest, [LARGE, SMALL], prior=Prior(chest, swapped, 90)).nodules:
        assert nodule.growth is None and "opposite lungs" in nodule.warnings[0]


@pytest.mark.parametrize("shift", [(0, 0, 0), (250, -120, 900)])
@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ((-47.17, -29.91, -169.25), "opposite lungs"),
        ((72.01, 77.32, -191.14), "mm apart"),
        ((23.72, -47.65, -172.51), None),
    ],
)
def test_one_name_is_one_nodule_only_in_one_place_of_the_lungs(scorer, lidc, shift, before, cause):
    """The prior lies elsewhere in the scanner, so the positions themselves tell nothing."""
    moved = replace(lidc, geometry=replace(lidc.geometry, origins=lidc.geometry.origins + shift))
    prior = Prior(moved, [Point("F-1", lps=np.add(before, shift))], 365)
    result = scorer.score(lidc, [Point("F-1", lps=(23.72, -47.65, -172.51))], prior=prior)
    (nodule,) = result.nodules
    if cause:
        assert nodule.growth is None and cause in nodule.warnings[0] and result.prior_only == ["F-1"]
    else:
        assert nodule.growth.trend == "no_measurable_growth"


@pytest.mark.parametrize(("same", "trend"), [(True, "no_measurable_growth"), (False, "undecided")])
def test_in_a_crop_that_has_lost_its_origin_the_surroundings_decide(scorer, lidc, same, trend):
    today, larger = np.array((23.72, -47.65, -172.51)), np.array((72.01, 77.32, -191.14))
    grid = Grid.around(today if same else larger, size=70)
    prior = Prior(Scan.from_array(lidc.sample(grid), affine_lps=np.eye(4)), [Point("n", lps=(35, 35, 35))], 365)
    (nodule,) = scorer.score(lidc, [Point("n", lps=today)], prior=prior).nodules
    assert nodule.growth.trend == trend and bool(nodule.warnings) != same


@pytest.mark.parametrize("thickness", [None, 3.0])
@pytest.mark.parametrize("before", [[(12, -600)], [(12, -600), (3, 40)]], ids=["ground glass", "part-solid"])
def test_a_subsolid_nodule_that_turns_solid_is_growing(scorer, before, thickness):
    earlier = phantom_scan([DrawnNodule("", LARGE.position, *part) for part in before])
    prior = Prior(thickened(earlier, thickness) if thickness else earlier, [LARGE], 365)
    today = phantom_scan([DrawnNodule("", LARGE.position, 11)])
    facts = Facts(setting="follow-up", previous_lung_rads="2")
    (nodule,) = scorer.score(today, [LARGE], facts=facts, prior=prior).nodules
    assert (nodule.growth.trend, nodule.lung_rads) == ("growing", "4B") and nodule.growth.mass_change > 0.5


def test_four_tenths_of_a_millimetre_are_no_growth(scorer):
    before, now = (phantom_scan([DrawnNodule("", LARGE.position, size)]) for size in (4.0, 4.4))
    (nodule,) = scorer.score(now, [LARGE], prior=Prior(before, [LARGE], 365.0)).nodules
    assert nodule.growth.volume_change > 0.15 and nodule.growth.trend in ("undecided", "no_measurable_growth")


@pytest.mark.parametrize(
    ("earlier", "days", "cause"),
    [
        ([LARGE, LARGE], 9, "2 points are named"),
        ([SMALL], 9, "share none"),
        ([LARGE], None, "no date"),
        ([LARGE], 0, "from 1"),
        ([LARGE], np.nan, "from 1"),
        ([LARGE], 9.5, "from 1"),
        ([LARGE], True, "from 1"),
    ],
)
def test_what_cannot_be_paired_or_dated_is_refused(scorer, chest, earlier, days, cause):
    with pytest.raises(InputError, match=cause):
        scorer.score(chest, [LARGE], prior=Prior(chest, earlier, days))
