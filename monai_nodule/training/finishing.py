"""Completes a run's bundles from the out-of-fold scores: combination, calibration, version and model card."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from monai_nodule.bundle.cards import copy_definition, describe_bundle
from monai_nodule.evaluation.cross_fitting import SIZE_ALONE, fit
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.evaluation.summary import Summary
from monai_nodule.files import write_bytes, write_json
from monai_nodule.scoring.bundles import SIZE_ALONE_FIT, Bundle, overlap_note
from monai_nodule.scoring.models import Models
from monai_nodule.training.run_folder import Recipe, RunFolder

_SCALE_SAMPLE = 200
_SCALE_RANGE = (0.9, 1.1)


def finish(seen: Observations, sources: dict[str, Bundle], trained: list[str], recipe: Recipe, run: RunFolder) -> None:
    """`trained` are the networks that this run trained; with none, it recalibrates `sources`."""
    scoring = [name for name in sources if name != "outline"]
    for name in scoring:
        fitted, root = fit(seen, name), run.bundle(name)
        if fitted.combination:
            from monai_nodule.bundle.combination import write_combination

            copy_definition(sources[name].root, root, inherits=recipe.start != "scratch")
            write_combination(fitted.combination, root)
        write_json(root / "models" / "calibration.json", asdict(fitted.calibration))
        write_json(root / SIZE_ALONE_FIT, asdict(fit(seen, SIZE_ALONE).calibration))

    parts = [name for name in trained if name != "outline"]
    overlap = overlap_note(seen.patients, run.bundles(parts or scoring, 0).values())
    notes = [overlap or "Nothing that this run fitted saw the fold that it is scored on."]
    if not all(case.mark.mask for case in seen.cases):
        notes.append("Nodules without a mask were scored from their own point, and their outlines are model-labelled.")
    figures = (
        "\n\n".join([*notes, Summary(seen).markdown().strip(), *_scale_notes(seen, parts, run, recipe.scoring_device)])
        + "\n"
    )
    for name in {*scoring, *trained}:
        describe_bundle(
            run.bundle(name), seen.cases, start=recipe.start, label_meaning=recipe.label_meaning, figures=figures
        )
    write_bytes(run.root / "figures.md", figures.encode())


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
