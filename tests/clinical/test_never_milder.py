"""Advice never gets milder when a nodule is larger, more solid or growing, is added, or a fact is withheld."""

from dataclasses import replace

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from monai_nodule import Facts
from monai_nodule.clinical import lung_rads
from monai_nodule.clinical.advice import advise
from monai_nodule.clinical.facts import CHOICES
from monai_nodule.clinical.finding import Finding
from monai_nodule.clinical.fleischner import Step
from monai_nodule.clinical.growth import Size, assess
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import Patient

many = settings(max_examples=600)
RANK = {"1": 1, "2": 1, "3": 2, "4A": 3, "4B": 4, "4X": 4}  # by the next step
LIMITS = (4, 5.5, 6, 8, 8.5, 10, 15, 30)
sizes = st.integers(30, 440).map(lambda tenths: tenths / 10) | st.builds(
    lambda limit, tenths: round(limit + tenths / 10, 1), st.sampled_from(LIMITS), st.integers(-6, 6)
)
gains = st.integers(1, 20).map(lambda tenths: tenths / 10) | st.integers(2, 25)

# Findings that the guidelines leave to the reader's word. Unstated, they are not looked for.
READERS_WORD = {"spiculated", "suspicious_signs", "slow_growth", "airway", "cyst", "cyst_growth"}


def sometimes(values):
    return st.none() | st.none() | st.none() | st.sampled_from(values)


def often(values):
    return st.sampled_from([None, *values])


@st.composite
def cases(draw, settings=CHOICES["setting"]):
    """Keywords of `finding`."""
    setting = draw(st.sampled_from(settings))
    facts = {name: draw(often(CHOICES[name])) for name in ("nodule_type", "patient_risk")}
    rare = ["spiculated", "suspicious_signs", "benign_sign", "airway", "cyst"]
    facts["nodule_count"] = draw(often([1, 3]))
    if setting != "baseline":
        facts |= {name: draw(often(CHOICES[name])) for name in ("nodule_history", "previous_lung_rads")}
        facts["stable_years"] = draw(sometimes([1, 2, 5]))
        rare += ["slow_growth"]
    facts |= {name: draw(sometimes(CHOICES[name])) for name in rare}
    if facts["cyst"] and setting != "baseline":
        facts["cyst_growth"] = draw(sometimes(CHOICES["cyst_growth"]))
    size = draw(sizes)
    core = 0.0 if facts["nodule_type"] == "non-solid" else min(size, draw(st.integers(0, 120)) / 10)
    prior = None
    if setting != "baseline" and draw(st.booleans()):
        before = max(round(size - draw(st.sampled_from([-2, 0, 0, 0.1, 0.4, 0.7, 1.2, 1.6, 3, 9])), 1), 3.0)
        core_before = min(before, max(core - draw(st.sampled_from([0, 0, 0.5, 2, 9])), 0))
        days = draw(st.sampled_from([30, 90, 180, 365, 800, 2000]))
        prior = before, core_before, days, draw(often(CHOICES["nodule_type"]))
    denied = draw(sometimes([False, True]))
    return {"facts": Facts(setting=setting, **facts), "size": size, "core": core, "prior": prior, "seen": denied}


def finding(facts, size, core, prior, seen, marked=1):
    growth = None
    if prior:
        before, core_before, days, kind = prior
        growth = assess([(Size(before, before**3, core_before), Size(size, size**3, core))], days, 1, kind)
    sizes = {"size_mm": size, "long_axis_mm": size, "core_mm": core, "core_long_axis_mm": core}
    return Finding(facts=facts, growth=growth, benign_sign_seen=seen, marked=marked, **sizes)


def urgency(case, **changes):
    """Of the worst branch, which leads the advice. The steps that ask for no scan rank alike."""
    advice = advise(finding(**case | changes))
    if advice.lung_rads:
        leading = next(sentence for sentence in advice.sentences if sentence.startswith("Lung-RADS"))
        assert leading.split()[1].rstrip(":") == advice.lung_rads.split()[-1]
        return RANK[advice.lung_rads.split()[-1]]
    return max(advice.step.urgency, Step.NONE.urgency)


def stated(case, **facts):
    return replace(case["facts"], **facts)


@many
@given(cases(), gains)
def test_a_larger_nodule(case, gain):
    assert urgency(case, size=round(case["size"] + gain, 1)) >= urgency(case)


@many
@given(cases(), gains)
def test_a_larger_core(case, gain):
    assume(case["facts"].nodule_type != "non-solid")
    larger = min(round(case["core"] + gain, 1), case["size"])
    # Exception: Lung-RADS has a 4X for ground glass that doubles, and a core shows that it isn't ground glass.
    assume(not doubling_ground_glass(case))
    assert urgency(case, core=larger) >= urgency(case)


def doubling_ground_glass(case):
    found = finding(**case)
    ground_glass = case["facts"].setting == "follow-up" and "non-solid" in found.types.values
    return ground_glass and (found.facts.suspicious_signs or (found.growth and found.growth.volume_change >= 1))


@many
@given(cases(), st.sampled_from(["part-solid", "solid"]))
def test_a_nodule_that_is_more_solid_than_ground_glass(case, kind):
    case |= {"facts": stated(case, nodule_type="non-solid"), "core": 0.0}
    facts, core = case["facts"], case["size"] if kind == "solid" else 2.0
    assume(not doubling_ground_glass(case))
    if kind == "solid":
        # Exception: in both guidelines only a solid nodule can be a juxtapleural lymph node.
        assume(facts.benign_sign != "juxtapleural")
        # Exceptions: Fleischner follows several subsolid nodules sooner, and any for five years instead of two.
        years = max(facts.stable_years or 0, case["prior"][2] / 365 if case["prior"] else 0)
        assume(facts.setting != "incidental" or (facts.nodule_count == 1 and not 2 <= years < 5))
    assert urgency(case, facts=stated(case, nodule_type=kind), core=core) >= urgency(case)


@many
@given(cases(["baseline", "follow-up"]))
def test_a_solid_nodule_against_a_part_solid_one(case):
    """Exception: both guidelines rank a part-solid nodule above a solid one, Lung-RADS only under 15 mm."""
    case |= {"facts": stated(case, nodule_type="part-solid"), "size": max(case["size"], 15.0), "prior": None}
    assert urgency(case, facts=stated(case, nodule_type="solid"), core=case["size"]) >= urgency(case)


@many
@given(cases(["follow-up", "incidental"]), st.sampled_from(["stable", "seen", None]))
def test_a_nodule_that_is_stated_to_grow(case, history):
    growing, other = (stated(case, nodule_history=word) for word in ("growing", history))
    # Exception: a thick-walled cyst whose cystic part alone grows is a 3, where a new one is a 4A.
    assume(not (other.cyst and other.cyst_growth == "cystic-part"))
    assert urgency(case, facts=growing) >= urgency(case, facts=other)


@many
@given(cases(["follow-up", "incidental"]), gains)
def test_a_nodule_that_is_measured_to_grow(case, gain):
    assume(case["prior"])
    _, _, days, kind = case["prior"]
    unchanged = case | {"prior": (case["size"], case["core"], days, kind)}
    grown = unchanged | {"size": round(case["size"] + gain, 1)}
    assert urgency(grown) >= urgency(unchanged)
    if (found := finding(**grown)).grows:
        advice = advise(found)
        assert not advice.reassures or advice.sentences[0].startswith("It is growing")


@many
@given(cases(), st.data())
def test_a_fact_that_is_withheld(case, data):
    facts = case["facts"]
    names = sorted(set(facts.stated()) - READERS_WORD - {"setting"})
    assume(names)
    name = data.draw(st.sampled_from(names))
    if name == "previous_lung_rads":
        # Exception: a category that the table gives no nodule of that size was the reader's own.
        size, core = case["prior"][:2] if case["prior"] else (case["size"], case["core"])
        rows = (lung_rads.when_growing(kind, size, core) for kind in finding(**case).types.values)
        assume(RANK[facts.previous_lung_rads] <= min(map(RANK.get, rows)) and facts.history != "new" and not facts.cyst)
    if name == "nodule_history":
        # Exceptions: a measurement leaves "new" or "growing" to the reader, and Fleischner is for a first sight.
        assume(facts.history not in ("new", "growing") if case["prior"] else facts.setting == "follow-up")
        assume(facts.history == "stable" or not facts.stable_years)
    if name == "stable_years":
        assume(facts.setting == "follow-up" or facts.nodule_history or case["prior"])
    if name == "nodule_type":
        assume(case["core"] < 2 or facts.nodule_type != "non-solid")
    assert urgency(case, facts=stated(case, **{name: None})) >= urgency(case)


@many
@given(cases(["incidental"]))
def test_a_second_nodule_softens_nothing(case):
    alone = case | {"facts": stated(case, nodule_count=1)}
    assert urgency(alone, marked=2) >= urgency(alone)


@settings(max_examples=200)
@given(
    st.sampled_from(CHOICES["setting"]).flatmap(lambda s: st.lists(cases([s]), min_size=2, max_size=4)), st.booleans()
)
def test_the_patient_when_a_nodule_is_added(marked, missed):
    def nodule(case):
        advice = advise(finding(**case))
        categories = {"lung_rads": advice.lung_rads, "fleischner": advice.fleischner}
        return Nodule(name="n", image="", status="scored", facts=case["facts"], guidance=advice, **categories)

    nodules = [*map(nodule, marked)]
    if missed:
        nodules.append(Nodule(name="n", image="", status="no_nodule", facts=marked[0]["facts"]))
    text = " ".join(Patient.of(nodules).advice)
    if categories := [nodule.lung_rads.split()[-1] for nodule in nodules if nodule.lung_rads]:
        assert f"Lung-RADS {lung_rads.worst(categories)}" in text
    else:
        assert max((n.guidance.step for n in nodules if n.guidance.step), key=lambda step: step.urgency).value in text
