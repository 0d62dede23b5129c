"""Scores each fold with the models that didn't see it."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from monai_nodule.arrays import Ints
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.observations import STARTS, Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.scoring.bundles import Bundle
from monai_nodule.scoring.models import Models
from monai_nodule.training.run_folder import RunFolder


def out_of_fold(
    cases: Sequence[Case],
    folds: Ints,
    models: Sequence[str],
    run: RunFolder,
    jobs: int,
    device: str,
    starts: Sequence[str] = STARTS,
) -> Observations:
    """Each fold's observations are kept, so a run that resumes doesn't make them again."""
    rows = {int(fold): np.flatnonzero(folds == fold).tolist() for fold in np.unique(folds)}
    own = {fold: [cases[row] for row in rows[fold]] for fold in rows}
    name = f"observed_{zlib.crc32(repr([*models, *starts]).encode()):08x}.csv"
    paths = {fold: run.of_fold(fold) / "checkpoints" / name for fold in rows}
    if waiting := [fold for fold in rows if not paths[fold].exists()]:
        print("Scoring each fold with the models that didn't see it.", file=sys.stderr)
        Parallel(jobs)(
            delayed(_observe)(own[fold], fold, run.bundles(models, fold), starts, device, paths[fold])
            for fold in waiting
        )
    found = {
        (rows[fold][index], start): observation
        for fold in rows
        for (index, start), observation in Observations.read(paths[fold], own[fold]).found.items()
    }
    return Observations(cases, folds, found)


def _observe(
    cases: list[Case], fold: int, bundles: dict[str, Bundle], starts: Sequence[str], device: str, path: Path
) -> None:
    Observations(cases, np.full(len(cases), fold), observe(cases, Models(bundles, device), starts)).write(path)
