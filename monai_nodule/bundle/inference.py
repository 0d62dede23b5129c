"""The `Scorer` on MONAI's evaluator, so that a bundle gives the command line's numbers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.data.dataset import Dataset
from monai.engines.evaluator import SupervisedEvaluator
from monai.inferers.inferer import Inferer

from monai_nodule import ranks
from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.clinical.facts import Facts
from monai_nodule.cohorts.table import read_cohort
from monai_nodule.errors import InputError
from monai_nodule.points.reading import read_points
from monai_nodule.reports.folder import reserve, save_result
from monai_nodule.reports.terminal import as_table
from monai_nodule.scoring.bundles import Bundle
from monai_nodule.scoring.chain import EVALUATOR_PARTS, Chain, chain_of_parts, load_chain, parse_with_monai
from monai_nodule.scoring.mark import Mark, marks_from_points
from monai_nodule.scoring.result import Result
from monai_nodule.scoring.scorer import Scorer


class MarkDataset(Dataset):
    """One item: the marks of `image` and `points`, or of a `cohort` table. Paths are relative to `dataset_dir`."""

    @exiting_on_bad_input()
    def __init__(
        self, dataset_dir: str, image: str | None, points: str | None, series: str | None, cohort: str | None
    ) -> None:
        folder = Path(str(dataset_dir))
        if cohort:
            marks = read_cohort(folder / str(cohort))
        elif image is not None and points:
            own = read_points(folder / str(points))
            marks = marks_from_points(str(folder / str(image)), own, series=None if series is None else str(series))
        else:
            raise InputError("Nothing to score. Add --image SCAN --points POINTS, or --cohort COHORT.csv.")
        super().__init__([{"marks": marks}])


def prepare_marks(batch: list[dict[str, list[Mark]]], *_: Any) -> tuple[list[Mark], None]:
    """Return the batch's marks as the evaluator's input, with no label."""
    return [mark for item in batch for mark in item["marks"]], None


class NoduleEvaluator(SupervisedEvaluator):
    """Runs the bundle's chain on each mark of its one batch, and adds the sizes and the advice.

    Unlike a stock evaluator, it goes on after a point without a nodule, which gets a status. The bundles that
    this one requires run as their own configs say.
    """

    @exiting_on_bad_input()
    def __init__(
        self,
        device: torch.device | str,
        val_data_loader: Any,
        val_handlers: Sequence[Any],
        bundle_root: str,
        output_dir: str,
        setting: str | None,
        **parts: Any,
    ) -> None:
        """`parts` are the config's `preprocessing`, `input_keys`, `network`, `inferer` and `postprocessing`."""
        super().__init__(
            torch.device(device),
            val_data_loader,
            parts["network"],
            prepare_batch=prepare_marks,
            inferer=ScorerInferer(bundle_root, device, output_dir, setting, parts),
            val_handlers=val_handlers,
            decollate=False,
        )


class ScorerInferer(Inferer):
    """Scores a batch of marks. Configs of format 1 name it themselves, and have no `parts` but the network."""

    @exiting_on_bad_input()
    def __init__(
        self,
        bundle_root: str,
        device: torch.device | str,
        output_dir: str,
        setting: str | None,
        parts: dict[str, Any] | None = None,
    ) -> None:
        self.root, self.device, self.parts = Path(bundle_root), torch.device(device), parts
        self.output_dir, self.facts = str(output_dir), Facts(setting=setting)

    @exiting_on_bad_input()
    def __call__(self, inputs: Any, network: Any, *args: Any, **kwargs: Any) -> Result:
        """Return the result for the marks `inputs`."""
        model = Bundle.read(self.root).model

        def load(bundle: Bundle, device: str) -> Chain:
            if bundle.model != model:
                return load_chain(bundle, device)
            parts = self.parts or parse_with_monai(bundle, str(self.device), EVALUATOR_PARTS) | {"network": network}
            return chain_of_parts(bundle, parts, self.device)

        scorer = Scorer(
            model, bundles=self.root, device="cuda" if self.device.type == "cuda" else "torch-cpu", load=load
        )
        return scorer.score_cohort(inputs, facts=self.facts, resume_in=self.output_dir, shared=True)


class ResultSaver:
    """Prints the result and writes it to `output_dir`. The run fails if nothing could be read."""

    @exiting_on_bad_input()
    def __init__(self, output_dir: str, overwrite: bool) -> None:
        self.folder, self.overwrite = Path(str(output_dir)), overwrite
        # Only a check: the scorer holds the folder while it works, and so does the save.
        if not ranks.rank():
            with reserve(self.folder, overwrite=overwrite):
                pass

    def attach(self, engine: Engine) -> None:
        """Keep the result of the one iteration, and save it when the run ends."""
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._keep)
        engine.add_event_handler(Events.COMPLETED, self._save)

    def _keep(self, engine: Any) -> None:
        self._result: Result = engine.state.output["pred"]

    @exiting_on_bad_input()
    def _save(self, engine: Engine) -> None:
        if ranks.rank():
            return
        if all(nodule.status == "unreadable" for nodule in self._result.nodules):
            raise InputError(self._result.nodules[0].message)
        print(as_table(save_result(self._result, self.folder, overwrite=self.overwrite)))
