from dataclasses import replace

import numpy as np
import pytest
from support.scans import CALCIFIED, LARGE, SMALL

from monai_nodule import Facts, Point, open_scan, read_cohort
from monai_nodule.scans.phantom import DrawnNodule, phantom_scan
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import Patient

MISS = Point(lps=(0, 0, 900))


@pytest.fixture(scope="module")
def chest(phantom_file):
    return open_scan(phantom_file)


def test_the_axes_have_their_ends_and_the_score_its_reasons(scorer, chest):
    (nodule,) = scorer.score(chest, [LARGE]).nodules
    long, short = (np.subtract(*ends) for ends in (nodule.long_axis_lps, nodule.short_axis_lps))
    assert np.linalg.norm([long, short], axis=1) == pytest.approx([nodule.long_axis_mm, nodule.short_axis_mm], abs=0.1)
    assert (long @ short, long[2], short[2]) == pytest.approx((0, 0, 0), abs=0.5)
    assert np.mean(nodule.long_axis_lps, axis=0) == pytest.approx(LARGE.position, abs=3.5)
    assert f"solid, {nodule.mean_diameter_mm:g} mm. size alone would score" in nodule.explanation.lower()
    assert nodule.explanation.endswith(" agree.") and nodule.lung_rads is nodule.fleischner is nodule.brock_risk is None


def test_thick_slices_leave_the_type_to_the_user(scorer, chest):
    points = [LARGE, LARGE.with_facts(Facts(nodule_type="solid"))]
    unknown, stated = scorer.score(replace(chest, thickness=3), points, facts=Facts(setting="baseline")).nodules
    assert [(nodule.type, nodule.lung_rads) for nodule in (unknown, stated)] == [(None, "4B"), ("solid", "4B")]


def test_what_the_user_states_can_forbid_the_low_verdict(scorer, chest):
    points = [
        CALCIFIED.with_facts(facts)
        for facts in (
            Facts(),
            Facts(nodule_type="part-solid"),
            Facts(nodule_history="growing"),
            Facts(nodule_history="new"),
        )
    ]
    assert [nodule.verdict for nodule in scorer.score(chest, points).nodules] == ["low_suspicion", *["uncertain"] * 3]


@pytest.mark.parametrize(
    ("points", "category", "step"),
    [
        ([SMALL, LARGE], "4B", "tissue sampling"),
        ([SMALL, MISS], "incomplete", "incomplete"),
        ([LARGE, MISS], "4B", "tissue sampling"),
        ([MISS], "incomplete", "incomplete"),
    ],
)
def test_the_patient_has_the_worst_nodules_advice_or_none(scorer, chest, points, category, step):
    screened, incidental = (
        scorer.score(chest, points, facts=Facts(setting=setting)).patients[0] for setting in ("baseline", "incidental")
    )
    assert screened.lung_rads == category and step in incidental.fleischner


def test_the_patients_branches_are_those_that_can_be_the_worst():
    nodules = [Nodule(name="", image="", status="scored", lung_rads=own) for own in ("2 or 4B", "3 or 4A", "1")]
    assert Patient.of(nodules).lung_rads == "3 or 4A or 4B"


@pytest.mark.parametrize(
    ("other", "category"),
    [
        (Facts(nodule_history="new"), "4A or 4B"),
        (Facts(benign_sign="calcification", nodule_history="stable"), "incomplete"),
    ],
)
def test_a_mass_leads_the_patients_advice(scorer, other, category):
    mass = DrawnNodule("mass", LARGE.position, 60)
    chest = phantom_scan([mass, DrawnNodule("n", CALCIFIED.position, 6, hu=1000)])
    points = [CALCIFIED.with_facts(other), Point("mass", lps=mass.lps)]
    (patient,) = scorer.score(chest, points, facts=Facts(setting="follow-up")).patients
    assert patient.lung_rads == category and patient.advice[0].startswith("mass: It may be a mass")
    assert "4B: diagnostic work-up" in patient.advice[0]
    for facts in (Facts(), Facts(setting="incidental")):
        assert "work-up" in scorer.score(chest, points, facts=facts).patients[0].advice[0]


@pytest.mark.parametrize("sign", ["calcification", "fat"])
def test_a_benign_sign_that_the_image_denies_does_not_lead(scorer, chest, sign):
    result = scorer.score(chest, [LARGE], facts=Facts(setting="baseline", benign_sign=sign))
    (nodule,), (patient,) = result.nodules, result.patients
    assert (nodule.benign_sign_seen, nodule.lung_rads) == (False, "1 or 4B")
    assert "but the image shows" in patient.advice[-1] and patient.advice[0].startswith("Lung-RADS 4B at worst")


@pytest.mark.parametrize(("sign", "hu"), [("calcification", 700), ("fat", -90)])
def test_a_benign_sign_that_the_image_shows_counts(scorer, sign, hu):
    chest = phantom_scan([DrawnNodule("", LARGE.position, 16), DrawnNodule("", LARGE.position, 7, hu=hu)])
    (nodule,) = scorer.score(chest, [LARGE], facts=Facts(setting="baseline", benign_sign=sign)).nodules
    assert (nodule.benign_sign_seen, nodule.lung_rads) == (True, "1")


def test_a_suspicious_verdict_beside_a_mild_category_is_explained(scorer, chest):
    facts = Facts(setting="follow-up", nodule_history="stable", previous_lung_rads="2")
    result = scorer.score(chest, [LARGE], facts=facts)
    for entry in (*result.nodules, *result.patients):
        assert (entry.verdict, entry.lung_rads) == ("suspicious", "2")
        assert entry.advice[-1].startswith("The verdict and the guideline differ")


@pytest.mark.parametrize(("point", "category"), [(SMALL, "0"), (LARGE, "4B")])
def test_category_0_hides_no_4b_and_s_is_added(scorer, chest, point, category):
    facts = Facts(setting="baseline", incomplete_exam="infection", significant_finding=True)
    (patient,) = scorer.score(chest, [point], facts=facts).patients
    assert (patient.lung_rads, patient.lung_rads_modifier) == (category, "S")
    assert patient.advice[0].startswith(f"Lung-RADS {category}:") and "12 months" not in " ".join(patient.advice)


def test_over_six_new_nodules_may_be_an_infection(scorer):
    drawn = [DrawnNodule(str(n), (68, -40 + 13 * n, -45 + 15 * n), 6) for n in range(7)]
    points, chest = [Point(lps=nodule.lps) for nodule in drawn], phantom_scan(drawn)
    facts = Facts(setting="follow-up", nodule_history="new")
    advice = [scorer.score(chest, points[:count], facts=facts).patients[0].advice for count in (6, 7)]
    assert ["Lung-RADS 0" in " ".join(sentences) for sentences in advice] == [False, True]


def test_an_airway_nodule_needs_no_outline_for_its_category(scorer):
    point = Point(lps=SMALL.position, facts=Facts(airway="segmental"))
    result = scorer.score(
        phantom_scan([DrawnNodule("", SMALL.position, 20, hu=-850)]), [point], facts=Facts(setting="baseline")
    )
    assert (result.nodules[0].status, result.patients[0].lung_rads) == ("no_nodule", "4A")


def test_a_real_large_core_found_incidentally(scorer, lidc):
    facts = Facts(setting="incidental", age=60, nodule_type="part-solid")
    (nodule,) = scorer.score(lidc, [Point(lps=(72.01, 77.32, -191.14))], facts=facts).nodules
    assert nodule.solid_core_long_axis_mm > 15 and nodule.fleischner == "PET/CT, biopsy or resection"


def test_a_cohorts_columns(scorer, phantom_file, tmp_path, caplog):
    rows = ["a,68,10,10,baseline,1,", "b,-70,-15,25,,1,", "c,68,10,10,,,sollid"]
    lines = ["name,l,p,s,Setting,sex,Nodule type,image", *(f"{row},{phantom_file}" for row in rows)]
    (tmp_path / "cohort.csv").write_text("\n".join(lines))
    first, second, third = scorer.score_cohort(read_cohort(tmp_path / "cohort.csv")).nodules
    assert (first.lung_rads, second.facts.setting, first.facts.sex) == ("4B", "baseline", None)
    assert "sex must be one of" in caplog.text and "line 4: nodule_type must be one of" in third.message
