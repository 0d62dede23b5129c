"""How far the radiomics and the graph move the shipped RGD's score: each is left out in turn, with no retraining."""

from __future__ import annotations

from argparse import ArgumentParser
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from monai.bundle import ConfigParser

from monai_nodule.cohorts.labels import read_cases
from monai_nodule.evaluation.metrics import auc
from monai_nodule.evaluation.observing import starting_points
from monai_nodule.evaluation.rules import labels_of
from monai_nodule.outline.outline import NotOutlinedError
from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.scoring.bundles import find_bundle
from monai_nodule.scoring.models import Models
from monai_nodule.scoring.runtime import read_weights


@torch.inference_mode()
def main() -> None:
    """Print a Markdown table with a row for each part that is left out."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path, metavar="COHORT.csv")
    parser.add_argument("--every", type=int, default=3, metavar="N", help="take every Nth nodule; default: 3")
    arguments = parser.parse_args()
    cases, bundle = read_cases(arguments.cohort)[:: arguments.every], find_bundle("rgd")
    finder = Models({"outline": find_bundle("outline")}, "cpu").finder
    network, inputs = (
        ConfigParser(bundle.config).get_parsed_content("network_def").eval(),
        RgdInputs.of(bundle.settings),
    )
    network.load_state_dict(read_weights(bundle.root))
    fusion, edgeless = network.fusion, deepcopy(network.fusion)
    edgeless.a.zero_()

    scored, rows = [], []
    for index, _, scan, mark, _ in starting_points(cases, ["click"]):
        try:
            outline = finder.find(scan, mark)
        except NotOutlinedError:
            continue
        images, radiomics = map(torch.from_numpy, inputs(outline.hu, outline.shares))
        features, logits, _ = network.cnns(images)
        outputs = {
            "Nothing": fusion(logits, features, radiomics),
            "The radiomics": fusion(logits, features, None),
            "The graph's edges": edgeless(logits, features, radiomics),
            "The graph features": fusion(logits, None, radiomics),
            "The radiomics and the graph features": fusion(logits, None, None),
        }
        scored.append(cases[index])
        rows.append({part: bundle.probability(views.mean().item()) for part, (views, _) in outputs.items()})

    labels, verdict = labels_of(scored), bundle.calibration.verdict
    print(f"{len(scored)} of {len(cases)} nodules were outlined; {np.isfinite(labels).sum()} of those have a label.")
    edges = fusion.a[~torch.eye(len(fusion.a), dtype=torch.bool)]
    print(f"Edges: {edges.min():.3f} to {edges.max():.3f}.")
    print(f"Ensemble weights: {fusion.weights.min():.3f} to {fusion.weights.max():.3f}.\n")
    print("| Left out | Mean change of the score | Largest change | Verdicts that change | AUC |")
    print("| --- | --- | --- | --- | --- |")
    for part in rows[0]:
        change = np.array([abs(row[part] - row["Nothing"]) for row in rows])
        changed = sum(verdict(row[part]) != verdict(row["Nothing"]) for row in rows)
        area = auc(labels, np.array([row[part] for row in rows]))
        print(f"| {part} | {change.mean():.4f} | {change.max():.4f} | {changed} | {area:.4f} |")


if __name__ == "__main__":
    main()
