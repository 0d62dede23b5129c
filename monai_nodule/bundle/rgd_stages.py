"""What RGD measures between and after its two stages of training."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from ignite.engine import Engine, Events
from torch import Tensor

from monai_nodule.bundle.outputs import AllOutputs
from monai_nodule.rgd.network import Rgd


class ConnectAndWeigh:
    """On the fine-tuning's trainer: sets the graph before the first epoch, and the ensemble's weights after the last.

    `loader` gives nodules of the training folds, never of the fold that is held out.
    """

    def __init__(self, network: Rgd, loader: Iterable[dict[str, Tensor]]) -> None:
        self.network, self.loader = network, loader

    def attach(self, engine: Engine) -> None:
        """Run before the first epoch and after the last."""
        engine.add_event_handler(Events.EPOCH_STARTED(once=1), self._connect)
        engine.add_event_handler(Events.EPOCH_COMPLETED(once=engine.state.max_epochs), self._weigh)

    def _connect(self) -> None:
        self.network.fusion.connect(self._decide(self.network.cnns, ["image"])[0])

    def _weigh(self) -> None:
        self.network.fusion.weigh(*self._decide(AllOutputs(self.network), ["image", "radiomics"]))

    @torch.no_grad()
    def _decide(self, network: torch.nn.Module, keys: list[str]) -> tuple[Tensor, Tensor]:
        device, decisions, labels = self.network.fusion.a.device, [], []
        network.eval()
        for batch in self.loader:
            decisions.append(network(*(batch[key].to(device) for key in keys))[1] > 0)
            labels.append(batch["label"].to(device))
        return torch.cat(decisions), torch.cat(labels)
