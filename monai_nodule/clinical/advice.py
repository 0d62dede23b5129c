"""The guidelines' advice for one nodule, in words. Where it depends on something unstated, the worst case leads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from monai_nodule.clinical import fleischner, lung_rads
from monai_nodule.clinical.branches import Conditions, branches, deciding_question
from monai_nodule.clinical.brock import brock_risk, missing_inputs
from monai_nodule.clinical.facts import Facts
from monai_nodule.clinical.finding import Finding
from monai_nodule.clinical.fleischner import Step
from monai_nodule.clinical.growth import FLECK_MM, WORK_UP_DOUBLING_DAYS

VERDICT_AGAINST_GUIDELINE = (
    "The verdict and the guideline differ: the score rates how a nodule looks, while the guideline goes by its size, "
    "type and history and by the stated signs. Have an expert look before you rely on the guideline's step."
)
_BROCK_ONLY = ("family_history", "emphysema", "upper_lobe")
_DENIED = {
    "calcification": "Calcification was stated, but the image shows too little calcium in this nodule",
    "fat": "Fat was stated, but the image shows none in this nodule",
    "juxtapleural": "A smooth juxtapleural nodule was stated, but this one looks spiculated",
}


@dataclass(frozen=True, kw_only=True)
class Advice:
    """One nodule's advice. `sentences` say all of it in words.

    Attributes:
        lung_rads: each category that it may have, from the lowest, as in "3 or 4A".
        fleischner: each step that it may need, with its conditions. `step` is the most urgent of them.
        question: what the user can state to settle, or else to narrow, those branches.
        alert: what must be read before the guideline's step, which alone would reassure too much.
    """

    lung_rads: str | None = None
    fleischner: str | None = None
    step: Step | None = None
    question: str | None = None
    alert: str | None = None
    brock_risk: float | None = None
    sentences: tuple[str, ...] = ()

    @property
    def reassures(self) -> bool:
        """Whether even the worst case asks for no CT within a year."""
        mild_step = self.step is not None and self.step.urgency <= Step.OPTIONAL.urgency
        return mild_step or (self.lung_rads or "").rpartition(" ")[2] in ("1", "2")


def advise(finding: Finding) -> Advice:
    """Applies the guideline of the stated setting, and Brock's model if all of its inputs are known."""
    facts = finding.facts
    if facts.of_a_child:
        return Advice(sentences=("No guideline or risk model is given for a child.",) if facts.setting else ())
    risk, brock = _brock(finding)
    if facts.cyst_growth and not facts.cyst:
        # Of the two kinds, this is the one for which any growth is 4B.
        finding = replace(finding, facts=replace(facts, cyst="multilocular"))
    guideline = _incidental if facts.setting == "incidental" else _screening
    advice = guideline(finding) if facts.setting else Advice()
    alert = " ".join(_alerts(finding, advice)) or None
    sentences = (*filter(None, [alert]), *advice.sentences, *brock)
    return replace(advice, alert=alert, brock_risk=risk, sentences=sentences)


def advise_on_a_mass(facts: Facts) -> Advice:
    """For solid tissue that is too wide to outline. It may be an organ, so it gets a step but no category."""
    screened = facts.setting in ("baseline", "follow-up") and not facts.of_a_child
    step = f"it is Lung-RADS 4B: {lung_rads.NEXT_STEP['4B']}" if screened else "it needs diagnostic work-up"
    alert = f"It may be a mass. If it is, {step}."
    return Advice(alert=alert, sentences=(alert,) if facts.setting else ())


def _screening(finding: Finding) -> Advice:
    answer, unknowns = partial(lung_rads.category, finding), lung_rads.unknowns(finding)
    found = branches(answer, unknowns)
    question = deciding_question(lambda **values: lung_rads.NEXT_STEP[answer(**values)], unknowns)
    possible = sorted({category for _, category in found}, key=lung_rads.CATEGORIES.index)
    sentences = _worst_first(found, possible, question, lambda c: (f"Lung-RADS {c}", lung_rads.NEXT_STEP[c]))
    notes = [*_screening_notes(finding, possible[-1])]
    if finding.facts.incomplete_exam and possible[0] not in ("4B", "4X"):
        notes.append("That is the nodule's own category. The exam is incomplete, so see the patient's.")
    return Advice(lung_rads=" or ".join(possible), question=question, sentences=(*sentences, *notes))


def _screening_notes(finding: Finding, highest: str) -> Iterator[str]:
    facts, kinds = finding.facts, finding.types.values
    solid_mm = finding.size_mm if "solid" in kinds else finding.core_mm
    enlarged = lung_rads.unknowns(finding)["enlarged"].values
    if len(enlarged) > 1 and not finding.may_grow and any(lung_rads.crosses_a_limit(finding, kind) for kind in kinds):
        yield "It is at the limit between two size categories, which it has crossed by no more than measuring error."
    if highest == "4A" and solid_mm >= lung_rads.PET_FROM_MM:
        yield f"PET/CT may be considered, as its solid part measures {lung_rads.PET_FROM_MM} mm or more."
    if facts.history == "new" and "solid" in kinds and finding.size_mm >= 8 and not facts.incomplete_exam:
        yield "If it came within a short time and looks infectious, the exam may be Lung-RADS 0 (incomplete_exam)."
    if finding.looks_spiculated and facts.spiculated is None and highest in ("3", "4A", "4B"):
        yield "It looks spiculated. If you agree, a category 3 or 4 becomes 4X: diagnostic work-up."
    if facts.cyst and "solid" in kinds and finding.size_mm:
        yield "A cavity that is mostly wall counts as a solid nodule. If this one isn't, state another type."
    yield from _sign_notes(finding)


def _incidental(finding: Finding) -> Advice:
    if finding.facts.age is not None and finding.facts.age < fleischner.FROM_AGE:
        return Advice(sentences=(f"Fleischner's advice is not for patients under {fleischner.FROM_AGE}.",))
    answer, unknowns = partial(fleischner.next_step, finding), fleischner.unknowns(finding)
    found, question = branches(answer, unknowns), deciding_question(answer, unknowns)
    possible = sorted({step for _, step in found}, key=lambda step: step.urgency)
    sentences = _worst_first(found, possible, question, lambda step: ("Fleischner 2017", step.value))
    scope = f"That is for patients from age {fleischner.FROM_AGE} without known cancer or immunosuppression."
    of_screening = finding.facts.incomplete_exam or finding.facts.significant_finding
    unused = ["Category 0 and the modifier S belong to screening, so they don't change this."] if of_screening else []
    return Advice(
        fleischner=" | ".join(f"{_if(conditions)}: {step.value}".lstrip(": ") for conditions, step in found),
        step=possible[-1],
        question=question,
        sentences=(*sentences, scope, *unused, *_sign_notes(finding)),
    )


def _worst_first(
    found: Sequence[tuple[Conditions, Any]],
    possible: Sequence[Any],
    question: str | None,
    words: Callable[[Any], tuple[str, str]],
) -> Iterator[str]:
    """A sentence for each of the `possible` answers, which come mildest first, and the question after the worst."""
    for rank, answer in enumerate(reversed(possible)):
        title, step = words(answer)
        cases = ", or".join(_if(conditions) for conditions, outcome in found if outcome == answer)
        leads = question and not rank
        yield f"{title}{' at worst,' if leads else ''}{cases}: {step}."
        if leads:
            yield f"To settle it, state {question}."


def _if(conditions: Conditions) -> str:
    joint = ", and " if any(" or " in condition for condition in conditions) else " and "
    return f" if {joint.join(conditions)}" if conditions else ""


def _alerts(finding: Finding, advice: Advice) -> Iterator[str]:
    """Growth, and what the image says against the user's word."""
    facts, growth = finding.facts, finding.growth
    if growth and growth.is_fast:
        yield (
            f"It is growing, and doubles in {growth.doubling_days} days. Under {WORK_UP_DOUBLING_DAYS} days, the "
            "British Thoracic Society asks for work-up, whatever a guideline's next step."
        )
    elif finding.grows and advice.lung_rads and advice.lung_rads[0] in "123":
        yield "It is growing, which its category may not reflect. Have an expert decide whether it can wait."
    elif finding.may_grow and advice.reassures:
        yield "It may be growing. Compare the two scans before you rely on the next step."
    if facts.benign_sign and finding.benign_sign_seen is False:
        yield f"{_DENIED[facts.benign_sign]}. Check that the sign was meant for it."
    if facts.nodule_type == "non-solid" and finding.core_mm >= FLECK_MM:
        yield f"It was stated to be non-solid, but the image shows a solid part of {finding.core_mm:g} mm. Check that."
    if facts.has_suspicious_signs and (
        advice.reassures or (advice.step and advice.step.urgency < Step.WORK_UP.urgency)
    ):
        yield "It has suspicious signs, which the guideline doesn't count for such a nodule. Have an expert look."


def _sign_notes(finding: Finding) -> Iterator[str]:
    facts = finding.facts
    if finding.looks_calcified and facts.benign_sign is None:
        yield "It looks calcified. If the pattern is a benign one, state that sign."
    if facts.benign_sign and (facts.has_suspicious_signs or finding.may_grow):
        yield "A benign sign doesn't count for a nodule that may be growing or has suspicious signs."
    elif facts.benign_sign and not any(finding.is_benign(facts.benign_sign, kind) for kind in finding.types.values):
        yield "A place at the pleura counts as benign only for a solid nodule under 10 mm."


def _brock(finding: Finding) -> tuple[float | None, tuple[str, ...]]:
    """The risk and its sentence. The model was fitted on first screening scans."""
    facts = finding.facts
    if all(getattr(facts, name) is None for name in _BROCK_ONLY) or not finding.size_mm:
        return None, ()
    unknown_past = facts.setting == "follow-up" and not finding.growth and facts.history != "stable"
    if finding.may_grow or facts.history == "new" or unknown_past:
        return None, ("The Brock risk is not given for a nodule that is, or may be, new or growing.",)
    if (risk := brock_risk(facts, finding.long_axis_mm)) is None:
        return None, (f"The Brock risk also needs: {', '.join(missing_inputs(facts))}.",)
    percent = "under 0.1%" if risk < 0.001 else f"{risk:.1%}"
    return round(risk, 6), (f"Brock risk of cancer: {percent}. It is a published formula, apart from the score.",)
