"""The last step of the outline network's training."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events

from monai_nodule.arrays import logit, sigmoid, vector
from monai_nodule.outline.network import OutlineNet
from monai_nodule.outline.outline import NotOutlinedError
from monai_nodule.outline.outliner import Outliner
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.runtime import on_arrays

_NODULES = 300
_SHIFTS = np.linspace(-1, 1, 41)


class MatchVolumes:
    """Shifts the mask's logits until the median outline of the training nodules has their masks' volume.

    Training views are blurred and magnified, which leaves the outlines of plain ones about 5% too small.
    """

    def __init__(self, network: OutlineNet, items: list[dict[str, Any]]) -> None:
        self.network = network
        self.examples = [item["example"] for item in items if item["example"].mask.any()]

    def attach(self, engine: Engine) -> None:
        """Run when training ends."""
        engine.add_event_handler(Events.COMPLETED, self)

    def __call__(self, engine: Any) -> None:
        """Outline a sample of the nodules from their centres, and add the shift to the network's bias."""
        size, spacing = len(self.examples[0].hu), self.examples[0].spacing
        outliner, ratios = Outliner(on_arrays(self.network, engine.state.device), size, spacing), []
        for index in np.random.default_rng(0).permutation(len(self.examples))[:_NODULES]:
            example = self.examples[index]
            scan = Scan.from_array(example.hu, affine_lps=np.diag([spacing] * 3 + [1.0]))
            with suppress(NotOutlinedError):
                shares = outliner.at_click(scan, vector(np.argwhere(example.mask).mean(axis=0) * spacing)).shares
                ratios.append(sigmoid(logit(shares[shares > 0]) + _SHIFTS[:, None]).sum(axis=1) / example.mask.sum())
        if ratios:
            with torch.no_grad():
                self.network.coarse.bias.add_(float(np.interp(1, np.median(ratios, axis=0), _SHIFTS)))  # type: ignore[union-attr]
