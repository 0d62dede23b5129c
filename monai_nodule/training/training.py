"""Trains a model by its bundle's config, once without each fold and once on all, then calibrates it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import product

import numpy as np

from monai_nodule import ranks
from monai_nodule.arrays import Ints
from monai_nodule.bundle.cards import copy_bundle, writing_bundle
from monai_nodule.bundle.data import CubeContents
from monai_nodule.bundle.export_record import write_export
from monai_nodule.cohorts.cubes import CubeCache
from monai_nodule.cohorts.folds import assign_folds
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.evaluation.cross_fitting import COMBINED, EVIDENCE, SIZE_ALONE
from monai_nodule.evaluation.observations import RESERVED_NAMES, Observations
from monai_nodule.evaluation.ranking import ranks_backwards
from monai_nodule.evaluation.rules import labels_of
from monai_nodule.evaluation.summary import model_titles
from monai_nodule.scoring.bundles import DEFAULT_MODEL, TRAINING, Bundle, find_bundle
from monai_nodule.scoring.chain import EXPORT_RECORD
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.training.claim import Claim
from monai_nodule.training.combining import stacked_values
from monai_nodule.training.finishing import finish
from monai_nodule.training.gating import write_gates
from monai_nodule.training.jobs import Job, run_jobs
from monai_nodule.training.out_of_fold import out_of_fold
from monai_nodule.training.run_folder import OUT_OF_FOLD, Recipe, RunFolder

_FEWEST_OF_A_CLASS = 2
_MOST_UNOUTLINED = 0.5


def train(
    model: str, cases: Sequence[Case], recipe: Recipe, run: RunFolder, *, jobs: int, refuse_backwards: bool = True
) -> Observations | None:
    """Train, score out of fold and calibrate, carrying on wherever `run` stopped.

    Args:
        model: a bundle's model, or "all".
        refuse_backwards: if false, a fit that ranks backwards is finished too, as one that is always uncertain.

    Returns:
        The out-of-fold scores; None on every rank but the first.
    """
    scored = DEFAULT_MODEL if model == "all" else model
    sources = find_bundle(scored, recipe.bundles).with_dependencies()
    scoring = {name: source for name, source in sources.items() if name != "outline"}
    trained = [name for name in ("outline", *sources[scored].parts) if name != "outline" or model in ("outline", "all")]
    if recipe.start == "recalibrate":
        trained = []
    _check_bundles(sources, trained, recipe)
    folds = np.array(assign_folds(cases, recipe.folds))
    _check(model, cases, folds, recipe)
    # An outline network that was trained into the folder before stays the run's.
    inherits_outline = "outline" not in trained and run.is_trained("outline", 0)
    claim = Claim(run, cases, folds, recipe, scoring if inherits_outline else sources, trained)
    with nullcontext() if ranks.rank() else claim.held():
        _prepare(cases, sources["outline"], claim, jobs)
        every = [Job(name, sources[name].root, fold) for name in trained for fold in (*range(recipe.folds), None)]
        run_jobs([job for job in every if not run.is_trained(job.name, job.fold)], recipe, run, jobs)
        if ranks.rank():
            return None

        _record_exports(("outline", *trained), recipe.folds, run)
        device, untrained = recipe.scoring_device, {} if trained else scoring
        if "outline" in trained:
            print("Fitting the outline's gate.", file=sys.stderr)
            write_gates(cases, folds, run, device)
        seen = out_of_fold(cases, folds, lambda fold: run.bundles(trained, fold) | untrained, run, jobs, device)
        with run.files.updating() as stage:
            seen.write(stage / OUT_OF_FOLD)
        if refuse_backwards and scoring:
            _refuse_backwards(seen, list(scoring), claim)
        finish(seen, sources, trained, recipe, run)
    return seen


def _prepare(cases: Sequence[Case], outline: Bundle, claim: Claim, jobs: int) -> None:
    """Cut the cubes and complete the claim. No rank returns before the first has done so."""
    run = claim.run
    contents = CubeContents(run.cubes(outline.settings), cases)
    if claim.trained:
        ranks.gathered("claimed", None)
        _cut_cubes(cases, run.cubes(outline.settings), jobs)
    if not ranks.rank():
        if claim.trained or "outline" not in claim.sources:
            claim.check_cubes(contents)
        claim.write()
        if "outline" in claim.sources and "outline" not in claim.trained:
            with writing_bundle(run.bundle("outline")) as root:
                copy_bundle(outline.root, root, output_dir=run.root)
    ranks.gathered("prepared", None)


def _record_exports(models: Sequence[str], folds: int, run: RunFolder) -> None:
    """Export the networks that version 0.1.0 trained again. Without a record, they would score through MONAI."""
    for model, fold in product(models, (*range(folds), None)):
        if run.is_trained(model, fold) and not ((root := run.bundle(model, fold)) / EXPORT_RECORD).exists():
            with run.bundle_files(model, fold).updating() as stage:
                copy_bundle(root, stage / root.name, output_dir=run.root)
                write_export(stage / root.name)


def _refuse_backwards(seen: Observations, models: list[str], claim: Claim) -> None:
    """Size counts too: a network that is trained on labels the wrong way round learns them, and ranks well."""
    fits = [*models, *([] if claim.recipe.benign_are_larger else [SIZE_ALONE])]
    backwards = {name: figure for name in fits if (figure := ranks_backwards(seen, name))}
    if not backwards:
        return
    claim.withdraw(models if SIZE_ALONE in backwards else list(backwards))
    name, figure = next(iter(backwards.items()))
    cure = "If they are right, the model has not learned this cohort: train it for longer, in another folder."
    if name == SIZE_ALONE:
        cure = "If the benign nodules really are the larger ones, add --benign-are-larger."
    title = model_titles(claim.sources.values())[name]
    raise InputError(
        f"{title} ranks backwards, with an out-of-fold AUC of {figure}, so no bundle was made. "
        f"Check that the labels aren't the wrong way round: 1, or a high rating, is malignant. {cure}"
    )


def _check_bundles(sources: dict[str, Bundle], trained: Sequence[str], recipe: Recipe) -> None:
    for name, bundle in sources.items():
        if name in RESERVED_NAMES:
            raise InputError(f"A model can't be called {name!r}, as a column of {OUT_OF_FOLD} is. Rename its bundle.")
        if name in trained and not (bundle.root / TRAINING).exists():
            raise InputError(f"{bundle.root} has no {TRAINING.as_posix()}, so it takes only --start recalibrate.")
        if trained and bundle.is_combination and (name != COMBINED or stacked_values(bundle) != EVIDENCE):
            raise InputError(
                f"{bundle.root} is another combination than the one that training fits, "
                "so it takes only --start recalibrate."
            )
        preset = bundle.root / "configs" / f"{recipe.preset}.json"
        if name in trained and bundle.gives_score and recipe.preset != "compact" and not preset.exists():
            raise InputError(f"{bundle.root} has no preset {recipe.preset!r}: there is no configs/{preset.name}.")


def _check(model: str, cases: Sequence[Case], folds: Ints, recipe: Recipe) -> None:
    resolve_device(recipe.device)
    labels, patients = labels_of(cases), len({case.mark.patient_id for case in cases})
    for fold in range(recipe.folds):
        others = labels[folds != fold]
        if not (folds == fold).any() or min((others == 0).sum(), (others == 1).sum()) < _FEWEST_OF_A_CLASS:
            raise InputError(
                f"The cohort can't fill {recipe.folds} folds: it has {patients} patients, "
                f"{(labels == 1).sum()} malignant and {(labels == 0).sum()} benign nodules."
            )
    if recipe.start != "scratch" and recipe.preset != "compact":
        raise InputError("A preset sets a network's widths, so it needs --start scratch.")
    if recipe.start == "recalibrate" and model in ("outline", "all"):
        raise InputError("The outline network has no score to recalibrate. Choose a scoring model, such as combined.")
    for case in cases:
        if model in ("outline", "all") and case.mark.mask is None:
            raise InputError(f"{case.record.where} has no mask, which the outline network needs to train.")
        for path in filter(None, (case.mark.path, case.mark.mask)):
            if not path.exists():
                raise InputError(f"{case.record.where}: {path} does not exist.")


def _cut_cubes(cases: Sequence[Case], cache: CubeCache, jobs: int) -> None:
    """Each rank cuts its share of the scans. Points that mostly miss are in the wrong frame."""
    scans = sorted({case.mark.path for case in cases})
    share = set(scans[ranks.rank() :: ranks.world_size()])
    marks = [case.mark for case in cases if case.mark.path in share]
    cache.fill(marks, jobs if ranks.world_size() == 1 else 1)
    missed = [mark.name for mark in marks if not mark.mask and not cache.read([mark])[0].mask.any()]
    if len(missed) > _MOST_UNOUTLINED * len(marks):
        raise InputError(f"No nodule could be outlined at {len(missed)} of {len(marks)} points. Check their frame.")
    if missed:
        print(
            f"{len(missed)} points can't be outlined, so they are not trained on and count as unscored.",
            file=sys.stderr,
        )
    ranks.gathered("cubes", None)
