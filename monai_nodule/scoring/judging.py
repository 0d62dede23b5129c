"""From the models' logits to a score and a verdict that the safeguards allow."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from monai_nodule.outline.outline import Outline
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import Bundle
from monai_nodule.scoring.explaining import explanation
from monai_nodule.scoring.models import Prediction
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.safeguards import is_calcified, thick_slices, too_large_to_reassure

_NOT_CALIBRATED = "The bundle's postprocessing doesn't end in its calibrated score, so its verdict is always uncertain."


def judged(
    nodule: Nodule,
    scan: Scan,
    outline: Outline,
    predictions: Mapping[str, Prediction],
    parts: Mapping[str, Bundle],
    bundle: Bundle,
) -> Nodule:
    """Return the measured nodule with the score of `bundle`, its verdict and the reasons for both."""
    scores = {name: prediction.score for name, prediction in predictions.items()}
    score = scores[bundle.model]
    doubt = bundle.doubt or (None if predictions[bundle.model].is_calibrated else _NOT_CALIBRATED)
    verdict = bundle.calibration.verdict(score) if bundle.calibration and not doubt else "uncertain"
    warnings = [*nodule.warnings, *filter(None, [doubt])]
    if verdict == "low_suspicion":
        if reason := too_large_to_reassure(outline, nodule.facts.nodule_type):
            warnings.append(reason)
        if reason or thick_slices(scan, outline):
            verdict = "uncertain"
    size = math.log(outline.measurements.long_axis_mm)
    nodule = replace(
        nodule,
        status="scored",
        score=round(score, 4),
        verdict=verdict,
        scores={name: round(scores[name], 4) for name in parts if name in scores},
        size_score=round(bundle.size_alone.probability(size), 4) if bundle.size_alone else None,
        warnings=warnings,
    )
    titles = {name: part.title for name, part in parts.items()}
    return replace(nodule, explanation=explanation(nodule, titles, calcified=is_calcified(outline)))
