"""Completes a run's bundles from the out-of-fold scores: combination, calibration, version and model card."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from monai_nodule.bundle.cards import copy_bundle, copy_definition, describe_bundle, writing_bundle
from monai_nodule.bundle.combination import write_combination
from monai_nodule.evaluation.cross_fitting import SIZE_ALONE, fit
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.evaluation.ranking import doubt_about, ranks_backwards
from monai_nodule.evaluation.summary import Summary
from monai_nodule.files import write_bytes, write_json
from monai_nodule.scoring.bundles import (
    CALIBRATION,
    GATE,
    METADATA,
    SIZE_ALONE_FIT,
    WEIGHTS,
    Bundle,
    overlap_note,
)
from monai_nodule.scoring.calibration import Calibration
from monai_nodule.scoring.models import Models
from monai_nodule.training.run_folder import FIGURES, Recipe, RunFolder

_SCALE_SAMPLE = 200
_SCALE_RANGE = (0.9, 1.1)
_SWAPPED = (
    "The benign nodules of the cohort that trained this model were clearly the larger ones, so its labels may be the "
    "wrong way round, and its verdict is always uncertain."
)


def finish(seen: Observations, sources: dict[str, Bundle], trained: list[str], recipe: Recipe, run: RunFolder) -> None:
    """Write the run's finished bundles and `figures.md`. With no network `trained`, it recalibrates `sources`."""
    scoring, parts = ([name for name in names if name != "outline"] for names in (sources, trained))
    swapped = scoring and not recipe.benign_are_larger and ranks_backwards(seen, SIZE_ALONE)
    doubts = {name: _SWAPPED if swapped else doubt_about(seen, name) for name in scoring}
    used = run.bundles(parts, 0) | ({} if trained else {name: sources[name] for name in scoring})
    overlap = overlap_note(seen.patients, used.values())
    notes = [overlap or "Nothing that this run fitted saw the fold that it is scored on."]
    if not all(case.mark.mask for case in seen.cases):
        notes.append("Nodules without a mask were scored from their own point, and their outlines are model-labelled.")
    notes += [f"**{sources[name].title}: {doubt}**" for name, doubt in doubts.items() if doubt]
    scales = _scale_notes(seen, parts, run, recipe.scoring_device)
    figures = "\n\n".join([*notes, Summary(seen, sources.values()).markdown().strip(), *scales]) + "\n"

    # The combination comes last: without its parts beside it, it would run the shipped ones.
    for name in sorted({*scoring, *trained}, key=lambda name: sources[name].is_combination):
        with _completing(name, run) if name in trained else writing_bundle(run.bundle(name)) as root:
            if not trained:
                copy_bundle(sources[name].root, root, output_dir=run.root)
            elif name not in trained:
                copy_definition(sources[name].root, root, output_dir=run.root, inherits=recipe.start != "scratch")
            if name in scoring:
                _write_fit(seen, name, root, uncertain=bool(doubts[name]))
            meaning, doubt = recipe.label_meaning, doubts.get(name)
            describe_bundle(root, seen.cases, start=recipe.start, label_meaning=meaning, figures=figures, doubt=doubt)
    with run.files.updating() as stage:
        write_bytes(stage / FIGURES, figures.encode())


@contextmanager
def _completing(model: str, run: RunFolder) -> Iterator[Path]:
    """Yield a copy of a trained bundle's metadata and models. What the block changes goes into the bundle."""
    with run.bundle_files(model).updating() as stage:
        root = stage / run.bundle(model).name
        for part in (METADATA, WEIGHTS, GATE):
            if (run.bundle(model) / part).exists():
                write_bytes(root / part, (run.bundle(model) / part).read_bytes())
        yield root


def _write_fit(seen: Observations, model: str, root: Path, *, uncertain: bool) -> None:
    fitted = fit(seen, model)
    if fitted.combination:
        write_combination(fitted.combination, root)
    # The default thresholds lie outside 0 to 1, so no score reaches them.
    scaling = Calibration(fitted.calibration.slope, fitted.calibration.intercept)
    write_json(root / CALIBRATION, asdict(scaling if uncertain else fitted.calibration))
    write_json(root / SIZE_ALONE_FIT, asdict(fit(seen, SIZE_ALONE).calibration))


def _scale_notes(seen: Observations, parts: Sequence[str], run: RunFolder, device: str) -> Iterator[str]:
    """The calibration is the fold models', so it holds only if the final model's logits have their scale."""
    if not parts:
        return
    rows = np.sort(np.random.default_rng(0).permutation(len(seen.cases))[:_SCALE_SAMPLE])
    sample, models = [seen.cases[row] for row in rows], Models(run.bundles(parts, None), device)
    final = Observations(sample, seen.folds[rows], observe(sample, models, ["click"]))
    for name in parts:
        x, y = seen.column(name)[rows], final.column(name)
        both = np.isfinite(x + y)
        slope = np.polyfit(x[both], y[both], 1)[0]
        doubt = (
            "" if _SCALE_RANGE[0] <= slope <= _SCALE_RANGE[1] else " Outside 0.9 to 1.1, its calibration is doubtful."
        )
        yield f"The final {name} model's logits rise {slope:.2f} times as fast as the fold models'.{doubt}"
