"""The folder that a training run writes: finished bundles on top, the fold models below `folds/`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_nodule import __version__
from monai_nodule.bundle.ownership import OwnedFiles, file_digest
from monai_nodule.cohorts.cubes import CubeCache
from monai_nodule.cohorts.labels import Case
from monai_nodule.scans.fingerprint import fingerprint
from monai_nodule.scoring.bundles import EXPORT, GATE, INFERENCE, PREFIX, WEIGHTS, Bundle

COHORT, OUT_OF_FOLD, FIGURES = "cohort_with_folds.csv", "out_of_fold.csv", "figures.md"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How models are trained. None leaves a setting to the bundle.

    Attributes:
        start: "scratch", "fine-tune" or "recalibrate".
        bundles: the folder of the bundles to start from, in place of the shipped ones.
        label_meaning: what a nodule with the label 1 is, as in "biopsy-proven cancer".
        benign_are_larger: whether to believe labels by which size ranks backwards.
        device: "auto", "cpu" or "cuda". It may change when a run resumes.
    """

    start: str = "scratch"
    bundles: Path | None = None
    background: Path | None = None
    preset: str = "compact"
    epochs: int | None = None
    folds: int = 5
    label_meaning: str | None = None
    benign_are_larger: bool = False
    device: str = "auto"

    @property
    def scoring_device(self) -> str:
        """Where the trained networks score: on a GPU only if one was asked for by name."""
        return "cuda" if self.device == "cuda" else "cpu"


@dataclass(frozen=True)
class RunFolder:
    """The paths within a run's folder."""

    root: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", self.root.absolute())

    @property
    def cohort(self) -> Path:
        """The cohort as it was trained on, with absolute paths and each row's fold."""
        return self.root / COHORT

    def cubes(self, settings: dict[str, Any]) -> CubeCache:
        """Return the cache of cubes of the size and spacing in `settings`."""
        return CubeCache(self.root / "cubes", settings["cube_size"], settings["spacing"])

    def of_fold(self, fold: int | None) -> Path:
        """Where the bundles are that didn't see `fold`; for None, those that saw every fold."""
        return self.root if fold is None else self.root / "folds" / str(fold)

    def bundle(self, model: str, fold: int | None = None) -> Path:
        """Return the folder of the model's bundle that didn't see `fold`; for None, of the finished one."""
        return self.of_fold(fold) / f"{PREFIX}{model}"

    def is_trained(self, model: str, fold: int | None) -> bool:
        """The export is the last file that training writes."""
        return (self.bundle(model, fold) / EXPORT).exists()

    def bundles(self, models: Iterable[str], fold: int | None) -> dict[str, Bundle]:
        """With the outline's. A model that this run didn't train is the same for every fold."""
        return {
            model: Bundle.read(self.bundle(model, fold if self.is_trained(model, fold) else None))
            for model in ("outline", *models)
        }

    @property
    def files(self) -> OwnedFiles:
        """The tables and figures beside the bundles."""
        return OwnedFiles(self.root, "run")

    def bundle_files(self, model: str, fold: int | None = None) -> OwnedFiles:
        """Return the files that runs wrote for one bundle."""
        return OwnedFiles(self.of_fold(fold), self.bundle(model).name)


def inputs_digest(cases: Sequence[Case], files: Iterable[Path], *more: object) -> str:
    """Return a name for cached work that changes with the cases, their scans and masks, `files` and `more`."""
    paths = {path for case in cases for path in (case.mark.path, case.mark.mask) if path}
    inputs = [case.record.cells for case in cases], sorted(map(fingerprint, paths)), list(map(file_digest, files))
    return hashlib.sha256(repr((__version__, inputs, more)).encode(errors="backslashreplace")).hexdigest()[:16]


def scoring_files(bundles: Iterable[Bundle]) -> list[Path]:
    """Return the files that decide these bundles' outlines and logits."""
    parts = (INFERENCE, WEIGHTS, EXPORT, GATE)
    return [path for bundle in bundles for part in parts if (path := bundle.root / part).exists()]
