"""Reads a bundle's folder without MONAI."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from monai_nodule.errors import InputError, reading
from monai_nodule.files import read_json
from monai_nodule.scoring.calibration import Calibration

FORMAT_VERSION = 1
PREFIX = "lung_nodule_"
SCORING_MODELS = ("combined", "rgd", "mcn")
GATE = Path("models", "gate.json")
COMBINATION = Path("models", "combination.json")

_METADATA = Path("configs", "metadata.json")
_PACKAGE = Path(__file__).parents[1]
# The build copies the bundles into the package; a checkout keeps them beside it.
SHIPPED = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"


@dataclass(frozen=True)
class Bundle:
    """`settings` are those of `configs/inference.json`, from which that config builds its network too."""

    root: Path
    metadata: dict[str, Any]
    settings: dict[str, Any]
    calibration: Calibration | None

    @classmethod
    def read(cls, root: Path) -> Bundle:
        with reading(root):
            metadata = read_json(root / _METADATA)
            if metadata["format_version"] > FORMAT_VERSION:
                raise InputError(f"The bundle {root} was written by a later monai-nodule. Upgrade to use it.")
            calibration = root / "models" / "calibration.json"
            return cls(
                root,
                metadata,
                read_json(root / "configs" / "inference.json")["settings"],
                Calibration(**read_json(calibration)) if calibration.exists() else None,
            )

    @property
    def model(self) -> str:
        return str(self.metadata["name"]).removeprefix(PREFIX)

    @property
    def score_meaning(self) -> str:
        if "score_meaning" not in self.metadata:
            return "not given by this model"
        return str(self.metadata["score_meaning"]) if self.calibration else "the model's raw, uncalibrated output"

    def probability(self, logit: float) -> float:
        return (self.calibration or Calibration()).probability(logit)


def find_bundle(model: str, folder: str | PathLike[str] | None = None, *, required: bool = False) -> Bundle:
    """The model's bundle in `folder`; failing that the shipped one.

    A `required` bundle must be in `folder`: the user who names one doesn't expect the shipped weights.
    """
    root = None if folder is None else _locate(model, Path(folder))
    if folder is not None and root is None and required:
        held = ", ".join(sorted(path.name for path in Path(folder).glob(f"{PREFIX}*"))) or "no bundle of that name"
        raise InputError(f"{folder} holds no {PREFIX}{model}; it holds {held}. Check --bundles and --model.")
    return Bundle.read(root or SHIPPED / f"{PREFIX}{model}")


def default_model(folder: str | PathLike[str] | None) -> str:
    """That of the bundle that `folder` is, or else the first of `SCORING_MODELS` that it holds."""
    if folder is None:
        return SCORING_MODELS[0]
    if (Path(folder) / _METADATA).exists():
        return Bundle.read(Path(folder)).model
    return next((model for model in SCORING_MODELS if has_bundle(model, folder)), SCORING_MODELS[0])


def has_bundle(model: str, folder: str | PathLike[str]) -> bool:
    return _locate(model, Path(folder)) is not None


def _locate(model: str, folder: Path) -> Path | None:
    """`folder` may itself be a bundle, under any name; the others are then looked for beside it."""
    if (folder / _METADATA).exists():
        if Bundle.read(folder).model == model:
            return folder
        folder = folder.resolve().parent
    return folder / f"{PREFIX}{model}" if (folder / f"{PREFIX}{model}").is_dir() else None
