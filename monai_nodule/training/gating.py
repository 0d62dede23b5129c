"""Fits the outline's gate to clicks that each fold's network has not seen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np
from tqdm import tqdm

from monai_nodule.arrays import Array, Floats, Ints, vector
from monai_nodule.cohorts.examples import read_examples
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.fitting import fit_linear
from monai_nodule.files import replacing, write_json
from monai_nodule.linear import LinearModel
from monai_nodule.outline.decoys import decoys
from monai_nodule.outline.gate import SIGNS
from monai_nodule.outline.outliner import Outliner
from monai_nodule.sampling.example import Example
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import EXPORT, GATE
from monai_nodule.scoring.models import Models
from monai_nodule.training.run_folder import RunFolder, inputs_digest

REFUSED_OF_NODULES = 0.018
_GATE_C = 0.5
_FEWEST_DECOYS = 20


def write_gates(cases: Sequence[Case], folds: Ints, run: RunFolder, device: str) -> None:
    """A fold's gate is fitted on the other folds, and the final network's on all. With too few decoys there is none."""
    tables = [clicks_on_fold(cases, folds, int(fold), run, device) for fold in np.unique(folds)]
    for fold in (*range(len(tables)), None):
        table = np.concatenate([table for other, table in enumerate(tables) if other != fold])
        if gate := fit_gate(table[:, 1:], table[:, 0]):
            with run.bundle_files("outline", fold).updating() as stage:
                write_json(stage / run.bundle("outline").name / GATE, asdict(gate))


def clicks_on_fold(cases: Sequence[Case], folds: Ints, fold: int, run: RunFolder, device: str) -> Floats:
    """A row for each click: 1 on a nodule and 0 on a decoy, then its `SIGNS`, or NaN if nothing was outlined."""
    bundles, held_out = run.bundles([], fold), [case for case, its in zip(cases, folds, strict=True) if its == fold]
    name = f"gate_clicks_{inputs_digest(held_out, [bundles['outline'].root / EXPORT])}.npy"
    if not (path := run.of_fold(fold) / "checkpoints" / name).exists():
        outliner = Models(bundles, device).finder.outliner
        examples, rng = read_examples(held_out, run.cubes(bundles["outline"].settings)), np.random.default_rng(fold)
        rows = [
            row
            for example in tqdm(examples, "Gate", leave=False, disable=None)
            for row in _clicks(example, outliner, rng)
        ]
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, np.array(rows))
    return np.load(path)


def _clicks(example: Example, outliner: Outliner, rng: np.random.Generator) -> Iterator[list[float]]:
    margin = len(example.hu) // 2
    scan = Scan.from_array(np.pad(example.hu, margin, "reflect"), affine_lps=np.diag([example.spacing] * 3 + [1.0]))
    for on_nodule, voxel in [
        (1.0, rng.choice(np.argwhere(example.mask))),
        *((0.0, voxel) for voxel in decoys(example, rng)),
    ]:
        found = outliner.candidate(scan, vector((voxel + margin + rng.uniform(-0.5, 0.5, 3)) * example.spacing))
        yield [on_nodule, *(found.signs[name] if found else np.nan for name in SIGNS)]


def fit_gate(signs: Floats, on_nodule: Array) -> LinearModel | None:
    """Its zero lies where it refuses `REFUSED_OF_NODULES`, counting those that were never outlined."""
    outlined = ~np.isnan(signs).any(axis=1)
    if min((outlined & (on_nodule == value)).sum() for value in (0, 1)) < _FEWEST_DECOYS:
        return None
    gate = fit_linear(SIGNS, signs, on_nodule, c=_GATE_C)
    logits = np.sort(gate(signs[outlined & (on_nodule == 1)])[0][:, 0])
    spare = int(REFUSED_OF_NODULES * on_nodule.sum()) - int((~outlined & (on_nodule == 1)).sum())
    return replace(gate, intercept=gate.intercept - float(logits[max(spare, 0)]))
