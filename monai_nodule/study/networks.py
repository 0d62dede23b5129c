"""The networks of a study: the run's own, and variants that overlays make of the bundles' training configs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from monai.bundle.config_parser import ConfigParser

from monai_nodule.bundle.data import BACKGROUND, SCANS
from monai_nodule.bundle.dependencies import changed, dependencies_of, load_config, read_checkpoint
from monai_nodule.files import write_json
from monai_nodule.training.jobs import Job, arguments_of, configs_of, run_jobs
from monai_nodule.training.run_folder import Recipe, RunFolder

FURTHER_BACKBONES = ("shufflenet", "mobilenet")
_BASELINES = "monai_nodule.study.baselines"
# By name, the bundle that each is a variant of, and its overlay.
_VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "further_cnns": ("rgd", {"settings#backbones": FURTHER_BACKBONES, "run": ["$@train#trainer.run()"]}),
    "cnn": ("mcn", {"network_def#_target_": f"{_BASELINES}.MultiScaleCnn", "loss#_target_": f"{_BASELINES}.CnnLoss"}),
    "central_slice": ("mcn", {"network_def#_target_": f"{_BASELINES}.CentralSlice"}),
    "each_reader": ("mcn", {"train#preprocessing#transforms#0": {"_target_": f"{_BASELINES}.RandReaderd"}}),
}


class Networks:
    """Each is trained once for each fold. "rgd" is its CNNs before their fine-tuning."""

    def __init__(self, run: RunFolder, recipe: Recipe, jobs: int) -> None:
        self.run, self.recipe, self.jobs = run, recipe, jobs

    def train(self, names: list[str]) -> None:
        """Train those variants among `names` that aren't trained yet."""
        jobs = [
            (self._job(name, fold), fold) for name in names if name in _VARIANTS for fold in range(self.recipe.folds)
        ]
        waiting = [job for job, fold in jobs if not self._is_trained(job, fold)]
        run_jobs(waiting, self.recipe, self.run, self.jobs)

    def config(self, name: str) -> ConfigParser:
        """Return the training config of a network or a variant, with its preset and overlay."""
        parser = ConfigParser()
        parser.read_config(configs_of(self._job(name, 0), self.recipe))
        return parser

    def load(self, name: str, fold: int) -> torch.nn.Module:
        """Return the network that didn't see `fold`, from its checkpoint and in evaluation mode."""
        network = self.config(name).get_parsed_content("network_def")
        network = getattr(network, "cnns", network)
        network.load_state_dict(read_checkpoint(self.checkpoint(name, fold))["parts"]["network"])
        return network.eval()

    def checkpoint(self, name: str, fold: int) -> Path:
        """Return the file with a network's weights."""
        return self.run.of_fold(fold) / "checkpoints" / f"lung_nodule_{name}.pt"

    def _job(self, name: str, fold: int) -> Job:
        """A variant starts from the config that the run's own network was trained with."""
        if name not in _VARIANTS:
            return Job(name, self.run.bundle(name), fold)
        model, overlay = _VARIANTS[name]
        overlay = overlay | {"export": False, "checkpoint": f"$str(@output_dir) + '/checkpoints/lung_nodule_{name}'"}
        with self.run.files.updating() as stage:
            write_json(stage / (path := Path("overlays", f"{name}.json")), overlay)
        return Job(name, self.run.bundle(model), fold, self.run.root / path)

    def _is_trained(self, job: Job, fold: int) -> bool:
        """A checkpoint of another config counts as untrained, so that its job refuses it."""
        if not (path := self.checkpoint(job.name, fold)).exists():
            return False
        saved = read_checkpoint(path)
        now = dependencies_of(load_config(configs_of(job, self.recipe), arguments_of(job, self.recipe, self.run)))
        changes = changed(saved.get("dependencies", now), now, but=[SCANS, BACKGROUND])
        return saved["epoch"] == saved["recipe"]["epochs"] and not changes
