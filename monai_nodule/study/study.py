"""Trains what the experiments need, runs them, and writes the report."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.bundle.data import CubeContents
from monai_nodule.cohorts.folds import assign_folds
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.evaluation.cross_fitting import SIZE_ALONE
from monai_nodule.evaluation.observations import Observations
from monai_nodule.files import claim
from monai_nodule.scoring.bundles import Bundle, overlap_note
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.study import outside, report
from monai_nodule.study.catalogue import EXPERIMENTS, NETWORKS
from monai_nodule.study.context import Context, Section
from monai_nodule.study.networks import Networks
from monai_nodule.study.own_experiments import MODELS
from monai_nodule.training.claim import Claim, read_notes
from monai_nodule.training.run_folder import FIGURES, OUT_OF_FOLD, Recipe, RunFolder
from monai_nodule.training.training import train

_QUICK_NODULES, _QUICK_EPOCHS, _QUICK_FOLDS = 48, 2, 2
_METHOD = (
    "Every figure is out of fold, from a click, unless it says otherwise. A nodule that goes unscored counts as 0.5. "
    "Intervals are 95%, from a bootstrap over patients, and paired for differences. A gain holds if its interval lies "
    "above zero, and is noise if it spans zero; no allowance is made for the number of comparisons. The papers' "
    "figures are of their own cohorts."
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`run` is a finished training run to take the models from. `scores` is a table of other models' scores."""

    recipe: Recipe
    only: Sequence[str] = ()
    quick: bool = False
    run: Path | None = None
    test: Sequence[Case] = ()
    scores: Path | None = None
    jobs: int = 1


def study(cases: Sequence[Case], plan: Plan, out: Path) -> None:
    """Run the plan's experiments and write their report into `out`, carrying on wherever an earlier call stopped."""
    resolve_device(plan.recipe.device)
    outside.check_apart(cases, plan.test)
    recipe = plan.recipe
    if plan.quick:
        cases, recipe = _sample(cases), replace(recipe, folds=_QUICK_FOLDS, epochs=recipe.epochs or _QUICK_EPOCHS)
    theirs = outside.read_scores(plan.scores, [*cases, *plan.test]) if plan.scores else {}
    source = (
        _from_run(cases, RunFolder(plan.run), recipe, plan.jobs) if plan.run else _trained(cases, plan, recipe, out)
    )
    with claim(out), ExitStack() as held:
        files = report.report_files(out)
        context = held.enter_context(source)
        chosen = [name for name in EXPERIMENTS if name in (plan.only or EXPERIMENTS)]
        variants = [variant for name in chosen for variant in NETWORKS.get(name, ())]
        context.networks.train([variant for variant in variants if context.rated or variant != "each_reader"])
        sections = []
        for name in chosen:
            print(f"Experiment {name}", file=sys.stderr, flush=True)
            module, function = EXPERIMENTS[name]
            sections.append(getattr(import_module(f"{__package__}.{module}"), function)(context))
        sections += _outside_sections(context, plan.test, theirs)
        with files.replacing() as stage:
            report.write_report(sections, list(_notes(context, plan.quick)), stage)


def _sample(cases: Sequence[Case]) -> list[Case]:
    """Whole patients, drawn at random. They are dealt into new folds."""
    patients, chosen = list(dict.fromkeys(case.mark.patient_id for case in cases)), list[Case]()
    for index in np.random.default_rng(0).permutation(len(patients)):
        if len(chosen) < _QUICK_NODULES:
            chosen += [replace(case, fold=None) for case in cases if case.mark.patient_id == patients[index]]
    return chosen


@contextmanager
def _trained(cases: Sequence[Case], plan: Plan, recipe: Recipe, out: Path) -> Iterator[Context]:
    """A study reports whatever comes of its labels, even of shuffled ones."""
    # An outline network of a few epochs outlines too little to go on with, so then the shipped one serves.
    whole = not plan.quick and recipe.epochs is None and all(case.mark.mask for case in cases)
    run = RunFolder(out / "run")
    seen = train("all" if whole else "combined", cases, recipe, run, jobs=plan.jobs, refuse_backwards=False)
    assert seen, "a study runs in one process"
    with claim(run.root):
        yield Context(seen, Networks(run, recipe, plan.jobs))


@contextmanager
def _from_run(cases: Sequence[Case], run: RunFolder, recipe: Recipe, jobs: int) -> Iterator[Context]:
    models = read_notes(run)["models"] if (run.root / FIGURES).exists() else {}
    if any(models.get(name, {}).get("start") != "scratch" for name in ("rgd", "mcn")):
        raise InputError(f"{run.root} is no finished run of train --model combined or all, from scratch.")
    recipe = replace(recipe, preset=models["rgd"]["preset"], epochs=models["rgd"]["epochs"])
    takeover = Claim(run, cases, np.array(assign_folds(cases, recipe.folds)), recipe, {})
    with takeover.held():
        takeover.check_cubes(CubeContents(run.cubes(Bundle.read(run.bundle("outline")).settings), cases))
        takeover.write()
        yield Context(Observations.read(run.root / OUT_OF_FOLD, cases), Networks(run, recipe, jobs))


def _outside_sections(context: Context, test: Sequence[Case], theirs: dict[str, Floats]) -> Iterator[Section]:
    scored, count = np.isfinite(context.seen.column(SIZE_ALONE)), len(context.cases)
    ours = {name: np.where(scored, own, np.nan) for name, own in context.scores(SIZE_ALONE, *MODELS).items()}
    cohorts = [("the cohort", context.cases, ours, slice(None, count))]
    if test:
        scores, note = outside.score_test_cohort(test, context.networks.run, context.networks.recipe.scoring_device)
        cohorts.append(("the test cohort", test, scores, slice(count, None)))
        yield outside.test_section(test, scores, note)
    for title, cases, scores, rows in cohorts:
        if given := {name: own[rows] for name, own in theirs.items() if np.isfinite(own[rows]).any()}:
            yield outside.rivals_section(title, cases, scores, given)


def _notes(context: Context, quick: bool) -> Iterator[str]:
    recipe, patients = context.networks.recipe, context.seen.patients
    labels = "radiologists' ratings, not pathology" if context.rated else "the cohort's column malignant"
    yield (
        f"{len(patients)} nodules of {len(set(patients))} patients, in {recipe.folds} folds by patient, with the "
        f"{recipe.preset} preset. The labels are {labels}."
    )
    if quick:
        yield "This is a quick run, on a small sample with barely trained networks. Its figures mean nothing."
    elif doubt := Bundle.read(context.networks.run.bundle("combined")).doubt:
        yield f"Combined: {doubt} The verdicts below are those that its thresholds alone would give."
    yield _METHOD
    yield from filter(None, [overlap_note(patients, context.networks.run.bundles(["rgd", "mcn"], 0).values())])
