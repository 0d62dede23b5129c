"""Trains a model by its bundle's config, once without each fold and once on all, then calibrates it."""

from __future__ import annotations

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np

from monai_nodule.arrays import Ints
from monai_nodule.cohorts.folds import assign_folds
from monai_nodule.cohorts.labels import Case, read_cases
from monai_nodule.errors import InputError
from monai_nodule.files import read_json, write_bytes, write_json
from monai_nodule.scoring.bundles import COMBINATION, PREFIX, SHIPPED
from monai_nodule.scoring.models import PARTS, Models
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.study.cross_fitting import fit
from monai_nodule.study.gating import write_gates
from monai_nodule.study.jobs import run_bundle
from monai_nodule.study.observations import Observation, Observations
from monai_nodule.study.observing import observe
from monai_nodule.study.rules import labels_of
from monai_nodule.study.run_folder import Recipe, RunFolder
from monai_nodule.study.summary import Summary

NETWORKS = {**PARTS, "outline": ("outline",), "all": ("outline", *PARTS["combined"])}

_SCALE_SAMPLE = 200
_SCALE_RANGE = (0.9, 1.1)


def train(model: str, recipe: Recipe, run: RunFolder, *, jobs: int) -> str:
    """Carries on wherever `run` stopped, and returns the out-of-fold figures."""
    cases = read_cases(recipe.cohort)
    folds = np.array(assign_folds(cases, recipe.folds))
    _check(cases, folds, recipe.folds)
    networks = NETWORKS[model]
    run.claim([*networks, *(["combined"] if len(networks) > 1 else [])], recipe)
    waiting = [
        (name, fold) for name in networks for fold in (None, *range(recipe.folds)) if not run.is_trained(name, fold)
    ]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda job: run_bundle(job[0], job[1], recipe, run, jobs), waiting))

    if "outline" in networks:
        print("Fitting the outline's gate.", file=sys.stderr)
        write_gates(cases, folds, run)
    parts = [name for name in networks if name != "outline"]
    found = {
        key: row for fold in range(recipe.folds) for key, row in out_of_fold(cases, folds, fold, parts, run).items()
    }
    seen = Observations(cases, folds, found)
    seen.write(run.root / "out_of_fold.csv")
    for name in parts + (["combined"] if len(parts) > 1 else []):
        _write_fit(seen, name, run)
    figures = "\n".join([_outline_note(run), Summary(seen).markdown(), *_scale_notes(seen, parts, run)])
    write_bytes(run.root / "figures.md", figures.encode())
    return figures


def _check(cases: list[Case], folds: Ints, count: int) -> None:
    labels, patients = labels_of(cases), len({case.mark.patient_id for case in cases})
    for fold in range(count):
        others = labels[folds != fold]
        if not (folds == fold).any() or min((others == 0).sum(), (others == 1).sum()) < 2:
            raise InputError(
                f"The cohort can't fill {count} folds: it has {patients} patients, "
                f"{(labels == 1).sum()} malignant and {(labels == 0).sum()} benign nodules."
            )
    for case in cases:
        if case.mark.mask is None:
            raise InputError(f"{case.record.where} has no mask, which training needs.")


def out_of_fold(
    cases: list[Case], folds: Ints, fold: int, parts: list[str], run: RunFolder
) -> dict[tuple[int, str], Observation]:
    """The fold's observations by the models that didn't see it, keyed as in the whole cohort."""
    rows = np.flatnonzero(folds == fold).tolist()
    own = [cases[row] for row in rows]
    trained = "_".join(name for name in ("outline", *parts) if run.is_trained(name, fold))
    path = run.of_fold(fold) / "checkpoints" / f"observed_{trained}.csv"
    if not path.exists():
        print(f"Scoring fold {fold} with the models that didn't see it.", file=sys.stderr)
        models = Models(parts, run.of_fold(fold), resolve_device("auto"))
        Observations(own, folds[rows], {(i, start): row for i, start, row in observe(own, models)}).write(path)
    return {(rows[i], start): row for (i, start), row in Observations.read(path, own).found.items()}


def _write_fit(seen: Observations, model: str, run: RunFolder) -> None:
    fitted, root = fit(seen, model), run.root / f"{PREFIX}{model}"
    if fitted.combination:
        shutil.copytree(
            SHIPPED / root.name, root, ignore=shutil.ignore_patterns("models", "README.md"), dirs_exist_ok=True
        )
        part = read_json(run.root / f"{PREFIX}mcn" / "configs" / "metadata.json")
        path = root / "configs" / "metadata.json"
        write_json(path, read_json(path) | {key: part[key] for key in ("score_meaning", "data_source")})
        write_json(root / COMBINATION, asdict(fitted.combination))
    write_json(root / "models" / "calibration.json", asdict(fitted.calibration))


def _outline_note(run: RunFolder) -> str:
    if run.is_trained("outline", 0):
        return "No network, combination or threshold saw the fold that it is scored on.\n"
    return "The outlines are the shipped network's. It saw LIDC-IDRI, so for those patients the figures flatter.\n"


def _scale_notes(seen: Observations, parts: list[str], run: RunFolder) -> list[str]:
    """The calibration is the fold models', so it holds only if the final model's logits have their scale."""
    rows = np.random.default_rng(0).permutation(len(seen.cases))[:_SCALE_SAMPLE].tolist()
    sample = [seen.cases[row] for row in rows] if parts else []
    models = Models(parts, run.root, resolve_device("auto"))
    final = Observations(
        seen.cases, seen.folds, {(rows[i], start): row for i, start, row in observe(sample, models, ["click"])}
    )
    notes = []
    for name in parts:
        x, y = seen.column(name), final.column(name)
        both = np.isfinite(x + y)
        slope = np.polyfit(x[both], y[both], 1)[0]
        doubt = (
            ""
            if _SCALE_RANGE[0] <= slope <= _SCALE_RANGE[1]
            else " That is outside 0.9 to 1.1: its calibration is doubtful."
        )
        notes.append(f"The final {name} model's logits rise {slope:.2f} times as fast as the fold models'.{doubt}\n")
    return notes
