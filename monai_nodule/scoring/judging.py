"""From the models' logits to a score and a verdict that the safeguards allow."""

from __future__ import annotations

import math
from dataclasses import replace

from monai_nodule.outline.outline import Outline
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import Bundle
from monai_nodule.scoring.explaining import explanation
from monai_nodule.scoring.models import Models
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.safeguards import is_calcified, thick_slices, too_large_to_reassure


def judged(nodule: Nodule, scan: Scan, outline: Outline, models: Models, bundle: Bundle) -> Nodule:
    scores = {name: models.bundles[name].probability(logit) for name, logit in models.logits(outline).items()}
    score, warnings = scores[bundle.model], list(nodule.warnings)
    verdict = bundle.calibration.verdict(score) if bundle.calibration and not bundle.doubt else "uncertain"
    if bundle.doubt:
        warnings.append(bundle.doubt)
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
        scores={name: round(scores[name], 4) for name in models.parts},
        size_score=round(bundle.size_alone.probability(size), 4) if bundle.size_alone else None,
        warnings=warnings,
    )
    return replace(nodule, explanation=explanation(nodule, calcified=is_calcified(outline)))
