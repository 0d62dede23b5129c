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
            metadata = read_json(root / "configs" / "metadata.json")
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

    def probability(self, logit: float) -> float:
        return (self.calibration or Calibration()).probability(logit)


def find_bundle(model: str, folder: str | PathLike[str] | None = None, *, required: bool = False) -> Bundle:
    """The model's bundle in `folder`, or `folder` itself if that is it; failing that the shipped one.

    A `required` bundle must be in `folder`: the user who names one doesn't expect the shipped weights.
    """
    if folder is not None:
        own = Path(folder)
        if (own / "configs" / "metadata.json").exists():
            if (bundle := Bundle.read(own)).model == model:
                return bundle
            own = own.absolute().parent
        if (own / f"{PREFIX}{model}").is_dir():
            return Bundle.read(own / f"{PREFIX}{model}")
        if required:
            held = ", ".join(sorted(path.name for path in own.glob(f"{PREFIX}*"))) or "no bundle"
            raise InputError(f"{folder} holds no {PREFIX}{model}; it holds {held}. Check --bundles and --model.")
    return Bundle.read(SHIPPED / f"{PREFIX}{model}")
