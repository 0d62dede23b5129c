"""What the combined bundle's `train.json` names: the values that it joins, and their logistic regression."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.engines.trainer import Trainer
from monai.inferers.inferer import Inferer

from monai_nodule.bundle.combination import CombinationNet
from monai_nodule.bundle.data import Item
from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.cohorts.folds import split
from monai_nodule.cohorts.labels import Case, read_cases
from monai_nodule.errors import InputError
from monai_nodule.evaluation.cross_fitting import EVIDENCE, evidence_of, fit_combination
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.scoring.bundles import Bundle, overlap_note
from monai_nodule.scoring.models import Models

logger = logging.getLogger(__name__)


def stacked_values(bundle: Bundle) -> tuple[str, ...]:
    """Return the names of the values that a combination's preprocessing stacks into its network's input."""
    steps = (step for step in bundle.config["preprocessing"]["transforms"] if isinstance(step, dict))
    return next((tuple(step["keys"]) for step in steps if step["_target_"].endswith(".StackValuesd")), ())


class CombinationData:
    """A cohort, split by patient, as items with the `EVIDENCE` under "image" and the target under "label".

    Args:
        fold: the fold to hold out, of `folds`; with none, every row is trained on.
        out_of_fold: the `out_of_fold.csv` of a run on this cohort. With none, the bundles that the one at
            `bundle_root` requires score the cohort, which they should not have been trained on.
        dataset_dir: the folder that `cohort` and `out_of_fold` are relative to.
    """

    @exiting_on_bad_input()
    def __init__(
        self,
        cohort: str | None,
        fold: int | None,
        folds: int,
        bundle_root: str,
        out_of_fold: str | None = None,
        dataset_dir: str = ".",
    ) -> None:
        if not cohort:
            raise InputError("No cohort was given. Add --cohort COHORT.csv.")
        bundle, cases = Bundle.read(Path(str(bundle_root))), read_cases(Path(str(dataset_dir), str(cohort)))
        if stacked_values(bundle) != EVIDENCE:
            raise InputError(f"{bundle.root} is another combination than the one that training fits.")
        self.trained_on, self.held_out = split(cases, fold, folds)
        if out_of_fold:
            predictions = Observations.read(Path(str(dataset_dir), str(out_of_fold)), cases)
        else:
            parts = {name: part for name, part in bundle.with_dependencies().items() if part is not bundle}
            predictions = Observations(
                cases, np.zeros(len(cases), int), observe(cases, Models(parts, "cpu"), ["click"])
            )
            if note := overlap_note(predictions.patients, parts.values()):
                logger.warning(note)
        self._evidence = dict(zip(map(id, cases), evidence_of(predictions, "click"), strict=True))
        if len({item["label"] > 0.5 for item in self.training_items() if item["label"] != 0.5}) < 2:
            raise InputError("The combination needs a malignant and a benign nodule that all of its parts scored.")

    def training_items(self) -> list[Item]:
        """Return an item for each row that is trained on and was scored."""
        return self._items(self.trained_on)

    def validation_items(self) -> list[Item]:
        """Return an item for each row that is held out and was scored."""
        return self._items(self.held_out)

    def _items(self, cases: Sequence[Case]) -> list[Item]:
        rows = ((self._evidence[id(case)].astype(np.float32), case.target) for case in cases)
        return [{"image": row, "label": target} for row, target in rows if np.isfinite(row).all()]


class CombinationTrainer(Trainer):
    """Fits the network in one step, as `monai-nodule train` does. The loader must give all items as one batch."""

    def __init__(
        self,
        device: torch.device | str,
        max_epochs: int,
        train_data_loader: Any,
        network: CombinationNet,
        inferer: Inferer,
        train_handlers: Sequence[Any],
    ) -> None:
        if len(train_data_loader) != 1:
            raise SystemExit("Error: the combination is fitted on all items at once. Leave the batch size as it is.")
        self.network, self.inferer = network, inferer
        super().__init__(device, max_epochs, train_data_loader, handlers=train_handlers, decollate=False)

    def _iteration(self, engine: Any, batchdata: dict[str, torch.Tensor]) -> dict[str, Any]:
        evidence, targets = batchdata["image"], batchdata["label"]
        combination = fit_combination(evidence.double().numpy(), targets.numpy())
        self.network.take(combination)
        return {"pred": self.inferer(evidence.to(engine.state.device), self.network), "label": targets}
