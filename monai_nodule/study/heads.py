"""The ablations, as heads that are trained on a fold's training nodules alone, with the networks frozen."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from monai_nodule.arrays import Array, Bools, Floats
from monai_nodule.evaluation.fitting import fit_linear
from monai_nodule.mcn.loss import weighted_cross_entropy
from monai_nodule.mcn.network import MultiScaleCapsNet, fusion_layers
from monai_nodule.rgd.fusion import Fusion
from monai_nodule.rgd.loss import focal_loss

_STEPS, _BATCH, _LEARNING_RATE = 200, 128, 2e-3
_FEATURES_C, _RADIOMICS_C = 1e-2, 1e-3


class Samples:
    """Each view of each nodule. Only those where `taught` is true reach a head's training."""

    def __init__(self, arrays: dict[str, Array], targets: Floats, taught: Bools) -> None:
        self.views = next(iter(arrays.values())).shape[1]
        self.all = {key: torch.from_numpy(array).float().flatten(0, 1) for key, array in arrays.items()}
        chosen = torch.from_numpy(np.repeat(taught, self.views))
        self.taught = {key: tensor[chosen] for key, tensor in self.all.items()}
        self.targets = torch.from_numpy(np.repeat(targets[taught], self.views)).float()

    def fit(self, parameters: Iterable[Tensor], loss: Callable[[dict[str, Tensor], Tensor], Tensor]) -> None:
        """Train `parameters` with AdamW on random batches of the training samples."""
        optimiser = torch.optim.AdamW(parameters, _LEARNING_RATE, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, _STEPS)
        for batch in torch.randint(len(self.targets), (_STEPS, _BATCH)):
            optimiser.zero_grad()
            loss({key: tensor[batch] for key, tensor in self.taught.items()}, self.targets[batch]).backward()
            optimiser.step()
            schedule.step()

    def by_nodule(self, values: Tensor) -> Floats:
        """Average values over each nodule's views."""
        return values.detach().unflatten(0, (-1, self.views)).mean(dim=1).numpy()


def rgd_head(
    samples: Samples, *, count: int = 5, graph: bool = True, radiomics: bool = True, kind: str = "dissimilarity"
) -> dict[str, Floats]:
    """Of the first `count` CNNs: the ensemble's logit, each CNN's, and the features before and after the graph."""
    torch.manual_seed(0)
    fusion = Fusion(count, samples.all["features"].shape[-1], samples.all["radiomics"].shape[-1], kind)

    def logits(own: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        features = own["features"][:, :count] if graph else None
        return fusion(own["logits"][:, :count], features, own["radiomics"] if radiomics else None)

    fusion.connect(samples.taught["logits"][:, :count] > 0)
    samples.fit(fusion.parameters(), lambda own, targets: focal_loss(logits(own)[1], targets[:, None]))
    fusion.eval()
    fusion.weigh(logits(samples.taught)[1] > 0, samples.targets)
    (ensemble, each), features = logits(samples.all), samples.all["features"][:, :count]
    outputs = {
        "ensemble": ensemble[:, 0],
        "each": each,
        "before": features.flatten(1),
        "after": fusion.gcn(features, fusion.a),
    }
    return {key: samples.by_nodule(values) for key, values in outputs.items()}


def concatenated_head(samples: Samples, *, count: int = 5, radiomics: bool) -> Floats:
    """A ridge logistic regression on the CNNs' features in a row."""

    def row(own: dict[str, Tensor]) -> Floats:
        parts = [own["features"][:, :count].flatten(1), own["radiomics"].clamp(min=0).sqrt()]
        return torch.cat(parts[: 1 + radiomics], dim=1).double().numpy()

    values = row(samples.taught)
    c = np.where(np.arange(values.shape[1]) < count * samples.all["features"].shape[-1], _FEATURES_C, _RADIOMICS_C)
    model = fit_linear([str(column) for column in range(len(c))], values, samples.targets.double().numpy(), c=c)
    return samples.by_nodule(torch.from_numpy(model(row(samples.all))[0][:, 0]))


def capsule_head(samples: Samples, build: Callable[[], MultiScaleCapsNet], *, alpha: float, beta: float) -> Floats:
    """3D-MCN's fusion, trained again with other loss weights."""
    torch.manual_seed(0)
    network, loss = build(), partial(weighted_cross_entropy, alpha=alpha, beta=beta)
    samples.fit(network.fusion.parameters(), lambda own, targets: loss(network.fuse(own["features"])[:, 0], targets))
    return samples.by_nodule(network.fuse(samples.all["features"])[:, 0])


def hand_crafted_head(samples: Samples, widths: list[int]) -> Floats:
    """The fusion's layers on a few numbers, which are standardised on the training nodules."""
    torch.manual_seed(0)
    known = samples.taught["features"]
    layers, mean, spread = fusion_layers(known.shape[1], widths), known.mean(dim=0), known.std(dim=0) + 1e-6

    def logits(own: dict[str, Tensor]) -> Tensor:
        return layers((own["features"] - mean) / spread).diff(dim=1)[:, 0]

    samples.fit(layers.parameters(), lambda own, targets: weighted_cross_entropy(logits(own), targets))
    return samples.by_nodule(logits(samples.all))
