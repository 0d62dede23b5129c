"""The folder that a training run writes: finished bundles on top, the fold models below `folds/`."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from monai_nodule.errors import InputError
from monai_nodule.files import read_json, write_json
from monai_nodule.scoring.bundles import PREFIX

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """What a model is trained from. None leaves a setting to the bundle."""

    cohort: Path
    background: Path | None = None
    preset: str = "compact"
    epochs: int | None = None
    folds: int = 5


@dataclass(frozen=True)
class RunFolder:
    root: Path

    def of_fold(self, fold: int | None) -> Path:
        """Where the bundles are that didn't see `fold`; for None, those that saw every fold."""
        return self.root if fold is None else self.root / "folds" / str(fold)

    def is_trained(self, model: str, fold: int | None) -> bool:
        """The export is the last file that training writes."""
        return (self.of_fold(fold) / f"{PREFIX}{model}" / "models" / "model.onnx").exists()

    def claim(self, models: list[str], recipe: Recipe) -> None:
        """Notes each model's recipe, and refuses to carry on from another one, or to write over foreign bundles."""
        path = self.root / "run.json"
        cohort = {"cohort_sha256": hashlib.sha256(recipe.cohort.read_bytes()).hexdigest(), "folds": recipe.folds}
        run: dict[str, Any] = (
            read_json(path) if path.exists() else {"format_version": FORMAT_VERSION, **cohort, "models": {}}
        )
        settings = {name: value for name, value in asdict(recipe).items() if name in ("preset", "epochs")}
        for model in models:
            foreign = model not in run["models"] and (self.root / f"{PREFIX}{model}").exists()
            if foreign or run | cohort != run or run["models"].setdefault(model, settings) != settings:
                raise InputError(
                    f"{self.root} holds a run with another cohort or other settings. Choose another folder."
                )
        write_json(path, run)
