import pytest

from monai_nodule import Facts, InputError
from monai_nodule.clinical.advice import advise
from monai_nodule.clinical.brock import INPUTS, brock_risk
from monai_nodule.clinical.finding import Finding
from monai_nodule.clinical.fleischner import Step
from monai_nodule.clinical.growth import Size, assess, doubling_time


def advice(size, core=0.0, *, growth=None, marked=1, core_long=0.0, seen=None, **facts):
    facts = Facts(**{"nodule_type": "solid"} | facts)
    sizes = {"size_mm": size, "long_axis_mm": size, "core_mm": core, "core_long_axis_mm": core_long}
    return advise(Finding(facts=facts, growth=growth, marked=marked, benign_sign_seen=seen, **sizes))


def grown(before, after, days):
    return assess([(Size(before, before**3), Size(after, after**3))], days, 1.0)


def when(history):
    return {"setting": "follow-up", "nodule_history": history} if history else {"setting": "baseline"}


@pytest.mark.parametrize(
    ("kind", "history", "size", "below", "above"),
    [
        ("solid", None, 6, "2", "3"),
        ("solid", None, 8, "3", "4A"),
        ("solid", None, 15, "4A", "4B"),
        ("solid", "new", 4, "2", "3"),
        ("solid", "new", 6, "3", "4A"),
        ("solid", "new", 8, "4A", "4B"),
        ("solid", "growing", 8, "4A", "4B"),
        ("part-solid", None, 6, "2", "3"),
        ("part-solid", "new", 6, "3", "4A"),
        ("non-solid", None, 30, "2", "3"),
        ("non-solid", "new", 30, "2", "3"),
        ("non-solid", "growing", 30, "2", "3"),
        ("non-solid", "stable", 30, "2", "2"),
    ],
)
def test_lung_rads_on_both_sides_of_each_size(kind, history, size, below, above):
    assert [advice(own, 2, nodule_type=kind, **when(history)).lung_rads for own in (size - 0.1, size)] == [below, above]


@pytest.mark.parametrize(
    ("history", "size", "core", "below", "above"),
    [
        (None, 20, 6, "3", "4A"),
        (None, 20, 8, "4A", "4B"),
        ("new", 20, 4, "4A", "4B"),
        ("new", 5.9, 4, "3", "4B"),
        ("growing", 20, 4, "4A", "4B"),
    ],
)
def test_lung_rads_on_both_sides_of_each_core(history, size, core, below, above):
    found = [advice(size, own, nodule_type="part-solid", **when(history)).lung_rads for own in (core - 0.1, core)]
    assert found == [below, above]


@pytest.mark.parametrize(
    ("size", "facts", "category"),
    [
        (20, {"benign_sign": "fat"}, "1"),
        (20, {"benign_sign": "calcification"}, "1"),
        (20, {"benign_sign": "calcification", **when("growing")}, "4B"),
        (9.9, {"benign_sign": "juxtapleural"}, "2"),
        (10, {"benign_sign": "juxtapleural"}, "4A"),
        (9, {"benign_sign": "juxtapleural", "nodule_type": "part-solid"}, "3"),
        (5.9, {"spiculated": True}, "2"),
        (6, {"spiculated": True}, "4X"),
        (9, {"suspicious_signs": True, "benign_sign": "fat"}, "4X"),
    ],
)
def test_signs_that_the_user_states(size, facts, category):
    assert advice(size, **{"setting": "baseline"} | facts).lung_rads == category


@pytest.mark.parametrize(
    ("before", "after", "days", "previous", "category"),
    [
        (7, 7, 164, "3", "3"),
        (7, 7, 165, "3", "2"),
        (9, 9, 79, "4A", "4A"),
        (9, 9, 80, "4A", "3"),
        (20, 20, 400, "4B", "4B"),
        (9, 9, 90, None, "3 or 4B"),
        (5.5, 7.0, 365, "2", "3"),
        (5.5, 7.1, 365, "2", "4A"),
        (7, 9, 1500, "2", "4B"),
        (9, 10, 365, "4A", "4A"),
        (9, 10, 800, "4A", "4A or 4B"),
        (5.9, 6.0, 365, "2", "2 or 3"),
        (7.7, 8.1, 180, "3", "3 or 4A"),
        (14.2, 15.0, 90, "4A", "4B"),
        (4.4, 5.8, 365, "2", "2"),
        (5, 7, 365, "4B", "4B"),
        (16, 12, 365, None, "4B"),
    ],
)
def test_lung_rads_with_growth(before, after, days, previous, category):
    found = advice(after, growth=grown(before, after, days), setting="follow-up", previous_lung_rads=previous)
    assert found.lung_rads == category


def test_nothing_unstated_is_given_a_default():
    assert (advice(7).lung_rads, advice(7).fleischner, advice(7).sentences) == (None, None, ())
    assert advice(7, setting="follow-up").sentences == (
        "Lung-RADS 4A at worst, if new or growing: CT in 3 months.",
        "To settle it, state whether it is new, growing or stable (nodule_history).",
        "Lung-RADS 3 if stable, and new on the scan before or growing on it: CT in 6 months.",
        "Lung-RADS 2 if stable and first seen at baseline: CT in 12 months.",
    )
    unknown_type = [advice(9, core, setting="baseline", nodule_type=None) for core in (0, 7)]
    assert [found.lung_rads for found in unknown_type] == ["2 or 3 or 4A", "4A"]
    assert unknown_type[0].sentences[1] == "To settle it, state the type (nodule_type)."
    assert (
        advice(5, setting="incidental").fleischner
        == "if low risk: no routine follow-up | if high risk: optional CT at 12 months"
    )
    assert "if the only nodule" in advice(7, setting="incidental").fleischner
    assert "only nodule" not in advice(7, setting="incidental", marked=2, nodule_count=1).fleischner


@pytest.mark.parametrize(
    ("kind", "count", "risk", "steps"),
    [
        ("solid", 1, "low", (Step.NONE, Step.SINGLE_LOW, Step.WORK_UP)),
        ("solid", 1, "high", (Step.OPTIONAL, Step.SINGLE_HIGH, Step.WORK_UP)),
        ("solid", 2, "low", (Step.NONE, Step.MULTIPLE_LOW, Step.WORK_UP)),
        ("solid", 2, "high", (Step.OPTIONAL, Step.MULTIPLE_HIGH, Step.WORK_UP)),
        ("non-solid", 1, None, (Step.NONE, Step.NON_SOLID, Step.NON_SOLID)),
        ("part-solid", 1, None, (Step.NONE, Step.PART_SOLID, Step.PART_SOLID)),
        ("non-solid", 3, None, (Step.SMALL_SUBSOLID, Step.SUBSOLID, Step.SUBSOLID)),
        ("part-solid", 3, None, (Step.SMALL_SUBSOLID, Step.SUBSOLID, Step.SUBSOLID)),
    ],
)
def test_fleischner_on_both_sides_of_each_size_rounded_half_up(kind, count, risk, steps):
    facts = {"setting": "incidental", "nodule_type": kind, "nodule_count": count, "patient_risk": risk}
    assert [advice(size, **facts).fleischner for size in (5.4, 5.5, 8.4, 8.5)] == [steps[n].value for n in (0, 1, 1, 2)]


def test_whom_the_guidelines_are_not_for():
    assert [bool(advice(9, setting="incidental", age=age).fleischner) for age in (34, 35)] == [False, True]
    assert [advice(9, setting="baseline", age=age).lung_rads for age in (17, 18)] == [None, "4A"]
    assert advice(5, setting="incidental", growth=grown(3, 5, 90)).fleischner == Step.GROWING.value


@pytest.mark.parametrize(
    ("values", "diameter", "percent"),
    [
        ((62, "male", 0, 0, 1, "solid", 0, 0), 4, 0.1440),
        ((70, "female", 1, 1, 2, "part-solid", 1, 1), 10, 43.4225),
        ((65, "male", 0, 1, 1, "solid", 1, 1), 15, 35.1672),
        ((60, "female", 0, 0, 3, "non-solid", 0, 0), 8, 2.1952),
    ],
)
def test_the_brock_risk_needs_every_input(values, diameter, percent):
    facts = dict(zip(INPUTS, values, strict=True))
    assert 100 * brock_risk(Facts(**facts), diameter) == pytest.approx(percent, abs=1e-4)
    assert {brock_risk(Facts(**facts | {name: None}), diameter) for name in INPUTS} == {None}


def test_the_doubling_time_is_never_infinite_or_negative():
    assert [grown(6, 8, 90).doubling_days, round(doubling_time(90, 1.25))] == [72, 280]
    found = [assess([(Size(10, 100), Size(10, volume))], 90, 1) for volume in (75, 76, 100, 124, 125)]
    assert [growth.trend for growth in found] == ["smaller", *["no_measurable_growth"] * 3, "growing"]
    assert [growth.doubling_days for growth in found] == [None] * 4 + [280]


def test_slow_growth_is_growth_and_readings_that_disagree_decide_nothing():
    assert grown(8, 9, 1000).summary.startswith("Growing slowly")
    assert assess([(Size(9, 100, 2), Size(9, 100, 3.6))], 90, 1).trend == "growing"
    undecided = assess([(Size(6, 100), Size(own, own * 17)) for own in (6, 7.6)], 90, 5)
    assert (undecided.trend, undecided.doubling_days) == ("undecided", None)
    assert advice(7.6, growth=undecided, setting="follow-up", previous_lung_rads="3").lung_rads == "3 or 4A"


@pytest.mark.parametrize(
    ("before", "after", "trend"),
    [(4, 4.4, "undecided"), (4, 4.7, "growing"), (4.4, 4, "no_measurable_growth"), (10, 10.8, "growing")],
)
def test_a_small_nodule_must_gain_more_to_be_growing(before, after, trend):
    assert grown(before, after, 365).trend == trend


def test_fast_growth_is_read_before_a_mild_category():
    found = advice(5.8, growth=grown(4.4, 5.8, 365), setting="follow-up", previous_lung_rads="2")
    assert found.lung_rads == "2" and "doubles in 305 days" in found.sentences[0] and "work-up" in found.sentences[0]
    stated = advice(9, nodule_type="non-solid", **when("growing"))
    assert stated.lung_rads == "2" and stated.sentences[0].startswith("It is growing")


@pytest.mark.parametrize(
    ("core", "mass", "trend", "category"),
    [
        (0, 100, "no_measurable_growth", "3"),
        (2, 100, "undecided", "3 or 4A"),
        (3, 100, "growing", "4A"),
        (0, 140, "growing", "3"),
    ],
)
def test_a_subsolid_nodule_grows_in_its_core_or_its_density(core, mass, trend, category):
    growth = assess([(Size(12, 900, 0, 100), Size(12, 900, core, mass))], 100, 1, "non-solid")
    found = advice(12, core, growth=growth, nodule_type="part-solid", setting="follow-up", previous_lung_rads="3")
    assert (growth.trend, found.lung_rads) == (trend, category)


def test_small_ground_glass_that_turns_solid_takes_the_cores_row():
    growth = assess([(Size(7, 180, 0, 60), Size(7, 180, 5, 150))], 365, 1, "non-solid")
    assert advice(7, 5, growth=growth, setting="follow-up", previous_lung_rads="2").lung_rads == "4B"
    assert advice(7, 5, growth=growth, setting="incidental").fleischner == Step.RESECTION.value


@pytest.mark.parametrize(
    ("size", "facts", "growth", "category"),
    [
        (5, {"airway": "subsegmental", **when(None)}, None, "2"),
        (9, {"airway": "subsegmental", **when("new")}, None, "2"),
        (5, {"airway": "segmental", **when(None)}, None, "4A"),
        (5, {"airway": "lobar", **when("stable")}, None, "4B"),
        (5, {"airway": "segmental", "setting": "follow-up"}, grown(5, 5, 30), "4A"),
        (0, {"cyst": "thick-walled", **when(None)}, None, "4A"),
        (0, {"cyst": "multilocular", **when("growing")}, None, "4B"),
        (0, {"cyst": "thick-walled", **when("growing")}, None, "3 or 4A or 4B"),
        (0, {"cyst": "thick-walled", "cyst_growth": "wall", "setting": "follow-up"}, None, "4B"),
        (0, {"cyst": "thick-walled", "cyst_growth": "cystic-part", "setting": "follow-up"}, None, "3"),
        (20, {"cyst": "thick-walled", **when(None)}, None, "4B"),
        (16, {"cyst_growth": "wall", "setting": "follow-up", "nodule_type": "non-solid"}, None, "4B"),
        (9, {"airway": "subsegmental", "previous_lung_rads": "4B", **when("stable")}, None, "4B"),
        (7, {"stable_years": 0.1, "previous_lung_rads": "3", "setting": "follow-up"}, None, "3"),
        (7, {"stable_years": 0.5, "previous_lung_rads": "3", "setting": "follow-up"}, None, "2"),
        (7, {"slow_growth": True, "setting": "follow-up"}, None, "4B"),
        (7, {"slow_growth": False, "setting": "follow-up", "previous_lung_rads": "2"}, grown(5, 7, 1200), "4A"),
        (33, {"slow_growth": True, "setting": "follow-up", "nodule_type": "non-solid"}, None, "2"),
        (12, {"setting": "follow-up", "nodule_type": "non-solid"}, grown(6, 12, 365), "4X"),
        (13, {"setting": "follow-up", "nodule_type": "non-solid"}, grown(10, 13, 365), "2 or 4X"),
        (8.1, {"previous_lung_rads": "3", **when("stable")}, grown(7.9, 8.1, 180), "2"),
    ],
)
def test_lung_rads_notes(size, facts, growth, category):
    facts = facts if size else {"nodule_type": None} | facts
    assert advice(size, growth=growth, **facts).lung_rads == category


@pytest.mark.parametrize(
    ("size", "more", "step"),
    [
        (20, {"benign_sign": "fat"}, Step.BENIGN),
        (7, {"benign_sign": "perifissural"}, Step.BENIGN),
        (7, {"benign_sign": "perifissural", "spiculated": True}, Step.SINGLE_HIGH),
        (12, {"benign_sign": "perifissural"}, Step.WORK_UP),
        (20, {"benign_sign": "calcification", "seen": False}, Step.WORK_UP),
        (12, {"stable_years": 2}, Step.STABLE),
        (12, {"stable_years": 1.9}, Step.WORK_UP),
        (12, {"growth": grown(12, 12, 730)}, Step.STABLE),
        (12, {"stable_years": 3, "growth": grown(9, 12, 730)}, Step.GROWING),
        (5.8, {"growth": grown(4.4, 5.8, 900)}, Step.ENLARGING),
        (12, {"stable_years": 4, "nodule_type": "non-solid"}, Step.NON_SOLID),
        (12, {"stable_years": 5, "nodule_type": "non-solid"}, Step.STABLE),
        (15, {"nodule_type": "part-solid", "core": 4, "core_long": 5.4}, Step.PART_SOLID),
        (15, {"nodule_type": "part-solid", "core": 4, "core_long": 8.4}, Step.LARGE_CORE),
        (15, {"nodule_type": "part-solid", "core": 6, "core_long": 8.5}, Step.RESECTION),
        (15, {"nodule_type": "part-solid", "core": 6, "nodule_history": "stable"}, Step.RESECTION),
        (15, {"nodule_type": "part-solid", "core": 3, "spiculated": True}, Step.RESECTION),
        (5, {"airway": "segmental"}, Step.NOT_COVERED),
    ],
)
def test_fleischners_notes(size, more, step):
    assert advice(size, setting="incidental", nodule_count=1, patient_risk="low", **more).step == step


@pytest.mark.parametrize(("history", "given"), [("stable", True), ("new", False), ("growing", False), (None, False)])
def test_the_brock_risk_is_for_no_new_or_growing_nodule(history, given):
    facts = dict(zip(INPUTS, (62, "male", 0, 0, 1, "solid", 0, 0), strict=True))
    assert (advice(7, setting="follow-up", nodule_history=history, **facts).brock_risk is not None) == given


def test_fast_growth_and_suspicious_signs_are_never_passed_over():
    assert "work-up" in advice(5.8, growth=grown(4.4, 5.8, 365)).alert
    assert "suspicious signs" in advice(16, setting="incidental", nodule_type="non-solid", spiculated=True).alert


@pytest.mark.parametrize(("typed", "years"), [("12 yrs", 12), ("6 months", 0.5), ("018M", 1.5), ("65 years old", 65)])
def test_an_age_may_have_its_unit(typed, years):
    assert Facts(age=typed).age == years


def test_facts_are_read_as_people_type_them():
    typed = Facts(
        setting="Follow up",
        age="065Y",
        sex="F",
        emphysema="TRUE",
        upper_lobe=0.0,
        nodule_type="Ground glass",
        previous_lung_rads="4a",
        spiculated="N/A",
    )
    assert typed.stated() == {
        "setting": "follow-up",
        "age": 65,
        "sex": "female",
        "emphysema": True,
        "nodule_type": "non-solid",
        "previous_lung_rads": "4A",
        "upper_lobe": False,
    }


@pytest.mark.parametrize(
    "facts",
    [
        {"sex": 1},
        {"age": -1},
        {"age": "1950"},
        {"nodule_count": 1.5},
        {"emphysema": -1},
        {"setting": "baseline", "nodule_history": "new"},
    ],
)
def test_an_unclear_fact_is_refused(facts):
    with pytest.raises(InputError):
        Facts(**facts)
