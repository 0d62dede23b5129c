"""A patient's result: that of the worst of the marked nodules, and never more reassuring than what is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from monai_nodule.clinical.advice import VERDICT_AGAINST_GUIDELINE
from monai_nodule.clinical.facts import Facts
from monai_nodule.clinical.fleischner import Step
from monai_nodule.clinical.lung_rads import CATEGORIES, CATEGORY_0_STEP, NEXT_STEP, worst
from monai_nodule.scoring.calibration import Verdict
from monai_nodule.scoring.mask import nodule_numbers
from monai_nodule.scoring.nodule import Nodule

INCOMPLETE = "incomplete"
_RANK = {"low_suspicion": 0, "uncertain": 1, INCOMPLETE: 2, "suspicious": 3}
_SUSPICIOUS_FROM, _WORK_UP_FROM = CATEGORIES.index("4A"), CATEGORIES.index("4B")
_SCREENING = ("baseline", "follow-up")
_MODIFIER_S = "Modifier S: a significant finding other than lung cancer needs its own management."
_MOST_ALERTS = 5
_NEW_NODULES_OF_AN_INFECTION = 7


@dataclass(frozen=True, kw_only=True)
class Patient:
    """Without a `patient_id`, each image is a patient of its own."""

    patient_id: str | None
    images: list[str]
    marked: int
    unscored: int
    score: float | None
    verdict: Verdict | Literal["incomplete"]
    basis: str
    lung_rads: str | None
    lung_rads_modifier: str | None
    fleischner: str | None
    advice: list[str]

    @classmethod
    def of(cls, nodules: Sequence[Nodule], prior_only: Sequence[str] = ()) -> Patient:
        """`prior_only` names the nodules of an earlier scan that nobody has looked for in this one."""
        scores = [nodule.score for nodule in nodules if nodule.score is not None]
        distinct, unscored = count_distinct(nodules), len(nodules) - len(scores)
        basis = [f"the worst of {distinct} marked nodule(s), not of the whole scan"]
        basis += [f"{unscored} point(s) not scored"] if unscored else []
        basis += [f"{len(prior_only)} marked in the prior scan alone"] if prior_only else []
        verdicts = [nodule.verdict or INCOMPLETE for nodule in nodules] + [INCOMPLETE] * len(prior_only)
        verdict = max(verdicts, key=_RANK.__getitem__)
        exam = _exam_facts(nodules)
        category, screening = _lung_rads(nodules, exam, bool(prior_only))
        step, incidental = _fleischner(nodules, bool(prior_only))
        alerts, steps = list(_alerts(nodules, prior_only)), [*screening, *incidental]
        # A call for work-up is read first. A milder step comes after what may overrule it.
        urgent = (category or "").endswith(("4B", "4X")) and all(nodule.status != "too_large" for nodule in nodules)
        advice = [*steps, *alerts] if urgent else [*alerts, *steps]
        guidance = [nodule.guidance for nodule in nodules if nodule.lung_rads or nodule.fleischner]
        if verdict == "suspicious" and guidance and all(given.reassures for given in guidance):
            advice.append(VERDICT_AGAINST_GUIDELINE)
        return cls(
            patient_id=nodules[0].patient_id,
            images=list(dict.fromkeys(nodule.image for nodule in nodules)),
            marked=distinct + sum(nodule.mask is None for nodule in nodules),
            unscored=unscored,
            score=max(scores, default=None),
            verdict=verdict,  # type: ignore[arg-type]
            basis="; ".join(basis),
            lung_rads=category,
            lung_rads_modifier="S" if category and exam.significant_finding else None,
            fleischner=step,
            advice=advice,
        )


def rows_by_patient(nodules: Iterable[Nodule]) -> list[list[int]]:
    """The indices of each patient's nodules."""
    groups = defaultdict(list)
    for row, nodule in enumerate(nodules):
        groups[nodule.patient_id, None if nodule.patient_id else nodule.image].append(row)
    return list(groups.values())


def count_distinct(nodules: Iterable[Nodule]) -> int:
    """How many nodules were outlined. Two points in one nodule of one series count once."""
    by_scan = defaultdict(list)
    for nodule in nodules:
        if nodule.mask:
            by_scan[nodule.image, nodule.series].append(nodule.mask)
    return sum(max(nodule_numbers(masks)) for masks in by_scan.values())


def _exam_facts(nodules: Sequence[Nodule]) -> Facts:
    return Facts(
        incomplete_exam=next(filter(None, (nodule.facts.incomplete_exam for nodule in nodules)), None),
        significant_finding=any(nodule.facts.significant_finding for nodule in nodules),
    )


def _alerts(nodules: Sequence[Nodule], prior_only: Sequence[str]) -> Iterator[str]:
    """What must be read before the category. A possible mass comes first."""
    alerted = sorted((n for n in nodules if n.guidance.alert), key=lambda nodule: nodule.status != "too_large")
    yield from (f"{nodule.name}: {nodule.guidance.alert}" for nodule in alerted[:_MOST_ALERTS])
    if len(alerted) > _MOST_ALERTS:
        yield f"{len(alerted) - _MOST_ALERTS} more nodule(s) have such a note."
    if prior_only:
        yield (
            f"Look for {', '.join(map(repr, prior_only))} of the prior scan in this one. Mark each that is there under "
            "the same name, and state the others as resolved."
        )


def _lung_rads(nodules: Sequence[Nodule], exam: Facts, prior_only: bool) -> tuple[str | None, list[str]]:
    """Each category that the exam may have, and the sentences for that.

    A nodule without a category leaves all but a 4 incomplete, and a possible mass adds a 4B.
    """
    options = [nodule.lung_rads.split(" or ") for nodule in nodules if nodule.lung_rads]
    if not options and not any(nodule.mask is None and nodule.facts.setting in _SCREENING for nodule in nodules):
        return None, []
    least = max((CATEGORIES.index(categories[0]) for categories in options), default=0)
    possible = [category for category in CATEGORIES[least:] if any(category in listed for listed in options)]
    missing = len(options) < len(nodules) or prior_only
    sentences = [*_category_sentences(nodules, possible, missing), *_infection_offer(nodules, exam)]
    modifier = [_MODIFIER_S] if exam.significant_finding else []
    if any(nodule.status == "too_large" for nodule in nodules) and least <= _WORK_UP_FROM:
        possible = sorted({*possible, "4B"}, key=CATEGORIES.index)
    if not exam.incomplete_exam:
        return INCOMPLETE if missing and least < _SUSPICIOUS_FROM else " or ".join(possible), [*sentences, *modifier]
    if least >= _WORK_UP_FROM:
        return " or ".join(possible), [*sentences, "The exam is incomplete, but a 0 never hides this.", *modifier]
    category_0 = f"Lung-RADS 0: {CATEGORY_0_STEP[exam.incomplete_exam]}."
    if work_up := [category for category in possible if CATEGORIES.index(category) >= _WORK_UP_FROM]:
        return " or ".join(["0", *work_up]), [*sentences, f"Short of a 4B, the exam is {category_0}", *modifier]
    also = [f"A nodule may already be 4A, which means {NEXT_STEP['4A']} at the latest."] if "4A" in possible else []
    return "0", [category_0, *also, *modifier]


def _category_sentences(nodules: Sequence[Nodule], possible: list[str], missing: bool) -> Iterator[str]:
    highest, bound = worst(["1", *possible]), " at worst" if len(possible) > 1 else ""
    if not missing or CATEGORIES.index(highest) >= _WORK_UP_FROM:
        yield f"Lung-RADS {highest}{bound}: {NEXT_STEP[highest]}."
    else:
        yield "The exam's Lung-RADS is not settled, because a nodule has no category."
        if possible:
            yield f"Those that have one are Lung-RADS {highest}{bound}, which alone would mean {NEXT_STEP[highest]}."
    if bound:
        yield from _question(next(nodule for nodule in nodules if (nodule.lung_rads or "").endswith(highest)))


def _infection_offer(nodules: Sequence[Nodule], exam: Facts) -> Iterator[str]:
    new = count_distinct(nodule for nodule in nodules if nodule.facts.history == "new")
    if new >= _NEW_NODULES_OF_AN_INFECTION and not exam.incomplete_exam:
        yield f"{new} nodules are new. If they look infectious, the exam may be Lung-RADS 0 (incomplete_exam)."


def _fleischner(nodules: Sequence[Nodule], prior_only: bool) -> tuple[str | None, list[str]]:
    """The branches of the nodule with the most urgent step, and the sentences for that."""
    steps = [(nodule.guidance.step, nodule) for nodule in nodules if nodule.guidance.step]
    if not steps and not any(nodule.mask is None and nodule.facts.setting == "incidental" for nodule in nodules):
        return None, []
    missing = len(steps) < len(nodules) or prior_only
    unsettled = "Fleischner's advice is not settled, because a nodule has none."
    if not steps:
        return INCOMPLETE, [unsettled]
    # Of two nodules that may need the same step, the one that surely does leads.
    step, nodule = max(steps, key=lambda pair: (pair[0].urgency, not pair[1].guidance.question))
    words = f"{' at worst' if nodule.guidance.question else ''}: {step.value}."
    if missing and step.urgency < Step.WORK_UP.urgency:
        return INCOMPLETE, [unsettled, f"For those that have one{words}", *_question(nodule)]
    return nodule.fleischner, [f"Fleischner 2017{words}", *_question(nodule)]


def _question(nodule: Nodule) -> Iterator[str]:
    if question := nodule.guidance.question:
        yield f"To settle it for {nodule.name}, state {question}."
