"""Features that tell whether an outline is of a nodule, or of a vessel or a speck that re-centring has found.

The network's own word isn't enough: its training cubes hold few thick vessels. A logistic regression on these
features, the false-positive classifier in `gate.json`, has the last word.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats, sigmoid
from monai_nodule.linear import LinearModel
from monai_nodule.outline.measurements import box_of

SIGNS = ("presence", "tininess", "agreement", "roundness", "continues", "one_sided")
NETWORK_ALONE = LinearModel(0.0, {"presence": 1.0}, {"presence": -np.inf}, {"presence": np.inf})

_SMALL_MM3 = 40  # few real nodules' outlines are smaller
_AROUND_MM = 5


def signs(
    hu: Floats, fractions: Floats, presence: float, both_logits: tuple[Floats, Floats], spacing: float
) -> dict[str, float]:
    """Return the false-positive classifier's features of an outline, by the names in `SIGNS`.

    `both_logits` are the masks of the cube and of its mirror image, which differ where the network is guessing.
    """
    box = box_of(fractions >= 0.5, round(_AROUND_MM / spacing) + 1)
    hu, fractions = np.minimum(hu[box], 150), fractions[box]
    inside = fractions >= 0.5
    distance = ndimage.distance_transform_edt(~inside, spacing)
    one, other = (sigmoid(logits[box][distance <= 3]) for logits in both_logits)

    lung = np.percentile(hu[~inside & (distance <= _AROUND_MM)], 25)
    contrast = max(np.percentile(hu[inside], 75) - lung, 50)
    alike = np.clip((hu - lung) / contrast, 0, 1)
    pieces, _ = ndimage.label((alike > 0.6) | inside)
    attached = np.isin(pieces, pieces[inside]) & ~inside & (distance <= _AROUND_MM)

    ways = np.argwhere(attached) - np.argwhere(inside).mean(axis=0)
    ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-6)
    # A ball has edges in all directions, and a tube none along itself.
    slopes = np.stack(np.gradient(alike))[:, distance <= 2]
    edges = np.linalg.eigvalsh(slopes @ slopes.T)
    values = (
        presence,
        max(np.log(_SMALL_MM3 / (fractions.sum() * spacing**3)), 0),
        2 * one @ other / (one @ one + other @ other),
        np.log(max(edges[0], 0) / (edges.sum() + 1e-6) + 1e-3),
        attached[(distance > _AROUND_MM - 2) & (distance <= _AROUND_MM)].mean(),
        # The pleura lies to one side of a nodule; a vessel goes on at both ends.
        np.linalg.norm(ways.mean(axis=0)) if len(ways) else 1,
    )
    return dict(zip(SIGNS, map(float, values), strict=True))
