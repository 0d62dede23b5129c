"""Trains a model by its bundle's config, once without each fold and once on all, then calibrates it."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from monai_nodule import ranks
from monai_nodule.arrays import Ints
from monai_nodule.cohorts.folds import assign_folds
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.rules import labels_of
from monai_nodule.scoring.bundles import PARTS, REQUIRES, Bundle, find_bundle
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.training.finishing import finish
from monai_nodule.training.gating import write_gates
from monai_nodule.training.jobs import Job, run_jobs
from monai_nodule.training.out_of_fold import out_of_fold
from monai_nodule.training.run_folder import Recipe, RunFolder

_FEWEST_OF_A_CLASS = 2
_MOST_UNOUTLINED = 0.5


def train(model: str, cases: Sequence[Case], recipe: Recipe, run: RunFolder, *, jobs: int) -> Observations | None:
    """Carries on wherever `run` stopped. `model` may be "all". Only the first rank gets the observations."""
    scored = "combined" if model == "all" else model
    sources = find_bundle(scored, recipe.bundles).with_dependencies()
    trained = [name for name in ("outline", *PARTS[scored]) if name != "outline" or model in ("outline", "all")]
    if recipe.start == "recalibrate":
        trained = []
    folds = np.array(assign_folds(cases, recipe.folds))
    _check(model, cases, folds, recipe)
    # An outline network that was trained into the folder before stays the run's.
    copied = [name for name in sources if name not in trained and not run.is_trained(name, 0)]
    if not ranks.rank():
        run.claim({name: _notes(sources[name], recipe, name in trained) for name in (*trained, *copied)}, cases, folds)
        for name in copied:
            if name != "combined" or not trained:
                ignored = shutil.ignore_patterns(REQUIRES, ".*")
                shutil.copytree(sources[name].root, run.bundle(name), ignore=ignored, dirs_exist_ok=True)
    waiting = [
        Job(name, sources[name].root, fold)
        for name in trained
        for fold in (*range(recipe.folds), None)
        if not run.is_trained(name, fold)
    ]
    if waiting:
        _cut_cubes(cases, sources["outline"].settings, run, jobs)
    run_jobs(waiting, recipe, run, jobs)
    if ranks.rank():
        return None

    if "outline" in trained:
        print("Fitting the outline's gate.", file=sys.stderr)
        write_gates(cases, folds, run, recipe.scoring_device)
    seen = out_of_fold(
        cases, folds, [name for name in sources if name in trained or not trained], run, jobs, recipe.scoring_device
    )
    seen.write(run.root / "out_of_fold.csv")
    finish(seen, sources, trained, recipe, run)
    return seen


def _notes(source: Bundle, recipe: Recipe, trained: bool) -> dict[str, Any]:
    if not trained:
        return {"from": source.metadata["version"]}
    start = {"from": source.metadata["version"]} if recipe.start == "fine-tune" else {}
    return {"start": recipe.start, "preset": recipe.preset, "epochs": recipe.epochs, **start}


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
        raise InputError("The outline network has no score to recalibrate. Choose --model combined, rgd or mcn.")
    for case in cases:
        if model in ("outline", "all") and case.mark.mask is None:
            raise InputError(f"{case.record.where} has no mask, which the outline network needs to train.")
        for path in filter(None, (case.mark.path, case.mark.mask)):
            if not path.exists():
                raise InputError(f"{case.record.where}: {path} does not exist.")


def _cut_cubes(cases: Sequence[Case], settings: dict[str, Any], run: RunFolder, jobs: int) -> None:
    """Each rank cuts its share of the scans. Points that mostly miss are in the wrong frame."""
    scans = sorted({case.mark.path for case in cases})
    own = set(scans[ranks.rank() :: ranks.world_size()])
    marks, cache = [case.mark for case in cases if case.mark.path in own], run.cubes(settings)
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
