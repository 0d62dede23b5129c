"""Scores each fold with the models that didn't see it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from monai_nodule.arrays import Ints
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.observations import STARTS, Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.scoring.bundles import Bundle
from monai_nodule.scoring.models import Models
from monai_nodule.training.run_folder import RunFolder, inputs_digest, scoring_files


def out_of_fold(
    cases: Sequence[Case],
    folds: Ints,
    bundles_of: Callable[[int], dict[str, Bundle]],
    run: RunFolder,
    jobs: int,
    device: str,
    starts: Sequence[str] = STARTS,
) -> Observations:
    """Score each fold with `bundles_of` that fold. The scores are kept until a model, a row or a scan changes."""
    rows = {int(fold): np.flatnonzero(folds == fold).tolist() for fold in np.unique(folds)}
    held_out, paths = {fold: [cases[row] for row in rows[fold]] for fold in rows}, {}
    for fold in rows:
        digest = inputs_digest(held_out[fold], scoring_files(bundles_of(fold).values()), list(starts))
        paths[fold] = run.of_fold(fold) / "checkpoints" / f"observed_{digest}.csv"
    if waiting := [fold for fold in rows if not paths[fold].exists()]:
        print("Scoring each fold with the models that didn't see it.", file=sys.stderr)
        Parallel(jobs)(
            delayed(_observe)(held_out[fold], fold, bundles_of(fold), starts, device, paths[fold]) for fold in waiting
        )
    found = {
        (rows[fold][index], start): observation
        for fold in rows
        for (index, start), observation in Observations.read(paths[fold], held_out[fold]).found.items()
    }
    return Observations(cases, folds, found)


def _observe(
    cases: list[Case], fold: int, bundles: dict[str, Bundle], starts: Sequence[str], device: str, path: Path
) -> None:
    Observations(cases, np.full(len(cases), fold), observe(cases, Models(bundles, device), starts)).write(path)
