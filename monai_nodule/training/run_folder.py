"""The folder that a training run writes: finished bundles on top, the fold models below `folds/`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_nodule.arrays import Ints
from monai_nodule.cohorts.cubes import CubeCache
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.files import read_json, write_json
from monai_nodule.scoring.bundles import PREFIX, Bundle
from monai_nodule.tables import write_table

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How models are trained. None leaves a setting to the bundle.

    Attributes:
        start: "scratch", "fine-tune" or "recalibrate".
        bundles: the folder of the bundles to start from, in place of the shipped ones.
        label_meaning: what a nodule with the label 1 is, as in "biopsy-proven cancer".
        device: "auto", "cpu" or "cuda". It alone may change when a run resumes.
    """

    start: str = "scratch"
    bundles: Path | None = None
    background: Path | None = None
    preset: str = "compact"
    epochs: int | None = None
    folds: int = 5
    label_meaning: str | None = None
    device: str = "auto"

    @property
    def scoring_device(self) -> str:
        """Where the trained networks score: on a GPU only if one was asked for by name."""
        return "cuda" if self.device == "cuda" else "cpu"


@dataclass(frozen=True)
class RunFolder:
    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", self.root.absolute())

    @property
    def cohort(self) -> Path:
        """The cohort as it was trained on, with absolute paths and each row's fold."""
        return self.root / "cohort_with_folds.csv"

    def cubes(self, settings: dict[str, Any]) -> CubeCache:
        return CubeCache(self.root / "cubes", settings["cube_size"], settings["spacing"])

    def of_fold(self, fold: int | None) -> Path:
        """Where the bundles are that didn't see `fold`; for None, those that saw every fold."""
        return self.root if fold is None else self.root / "folds" / str(fold)

    def bundle(self, model: str, fold: int | None = None) -> Path:
        return self.of_fold(fold) / f"{PREFIX}{model}"

    def is_trained(self, model: str, fold: int | None) -> bool:
        """The export is the last file that training writes."""
        return (self.bundle(model, fold) / "models" / "model.onnx").exists()

    def bundles(self, models: Iterable[str], fold: int | None) -> dict[str, Bundle]:
        """With the outline's. A model that this run didn't train is the same for every fold."""
        return {
            model: Bundle.read(self.bundle(model, fold if self.is_trained(model, fold) else None))
            for model in ("outline", *models)
        }

    def claim(self, recipes: dict[str, dict[str, Any]], cases: Sequence[Case], folds: Ints) -> None:
        """Notes each model's recipe, and refuses to carry on from another one, or to write over foreign files."""
        path, rows = self.root / "run.json", [_row(case, fold) for case, fold in zip(cases, folds, strict=True)]
        cohort = {"cohort_sha256": hashlib.sha256(repr(rows).encode()).hexdigest()}
        fresh = {"format_version": FORMAT_VERSION, **cohort, "models": {}}
        run: dict[str, Any] = read_json(path) if path.exists() else fresh
        for model, recipe in recipes.items():
            foreign = model not in run["models"] and self.bundle(model).exists()
            if foreign or run | cohort != run or run["models"].setdefault(model, recipe) != recipe:
                raise InputError(
                    f"{self.root} holds a run with another cohort or other settings. Choose another folder."
                )
        write_json(path, run)
        write_table(self.cohort, rows)


def _row(case: Case, fold: int) -> dict[str, Any]:
    mark = case.mark
    own = {"image": str(mark.path.resolve()), "mask": str(mark.mask.resolve()) if mark.mask else "", "fold": int(fold)}
    label = {} if case.malignant is None else {"malignant": int(case.malignant)}
    return {name: cell for name, cell in case.record.cells.items() if name} | own | label
