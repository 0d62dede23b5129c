"""Reads a bundle's folder without MONAI."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from monai_nodule.errors import InputError, reading
from monai_nodule.files import read_json
from monai_nodule.scoring.calibration import FLAT_SLOPE, Calibration
from monai_nodule.scoring.migration import migrate_config, migrate_metadata

FORMAT_VERSION = 2
PREFIX = "lung_nodule_"
DEFAULT_MODEL = "combined"
WEIGHTS = Path("models", "model.pt")
EXPORT = Path("models", "model.onnx")
CALIBRATION = Path("models", "calibration.json")
GATE = Path("models", "gate.json")
METADATA = Path("configs", "metadata.json")
INFERENCE = Path("configs", "inference.json")
TRAINING = Path("configs", "train.json")
NAME = re.compile(rf"{PREFIX}[a-z0-9_]{{1,40}}")
TRAINED_ON = Path("docs", "trained_on.txt")
SIZE_ALONE_FIT = Path("models", "size_alone.json")
REQUIRES = "requires"
DOUBT = "always_uncertain"

_PACKAGE = Path(__file__).parents[1]
# The build copies the bundles into the package; a checkout keeps them beside it.
SHIPPED = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"


@dataclass(frozen=True)
class Bundle:
    """A bundle's folder. `config` is its `configs/inference.json`, in today's format."""

    root: Path
    metadata: dict[str, Any]
    config: dict[str, Any]
    calibration: Calibration | None

    @classmethod
    def read(cls, root: Path) -> Bundle:
        """Read the metadata, the inference config and the calibration, but no weights."""
        with reading(root):
            metadata = read_json(root / METADATA)
            if not NAME.fullmatch(metadata["name"]):
                raise InputError(f"{root} is not one of monai-nodule's bundles, whose names are like {PREFIX}my_model.")
            if metadata["format_version"] > FORMAT_VERSION:
                raise InputError(f"The bundle {root} was written by a later monai-nodule. Upgrade to use it.")
            config, calibration = read_json(root / INFERENCE), root / CALIBRATION
            if metadata["format_version"] == 1:
                metadata = migrate_metadata(metadata)
                config = migrate_config(metadata["name"].removeprefix(PREFIX), config)
            if not all(map(NAME.fullmatch, metadata[REQUIRES])):
                raise InputError(f"{root / METADATA} must list the names of bundles under {REQUIRES!r}.")
            return cls(root, metadata, config, Calibration(**read_json(calibration)) if calibration.exists() else None)

    @property
    def model(self) -> str:
        """The name that `--model` takes, such as "mcn"."""
        return str(self.metadata["name"]).removeprefix(PREFIX)

    @property
    def title(self) -> str:
        """The model's name in a sentence, such as "3D-MCN"."""
        return str(self.metadata.get("title", self.model))

    @property
    def settings(self) -> dict[str, Any]:
        """The constants that the network and its input are built from."""
        return dict(self.config.get("settings", {}))

    @property
    def requires(self) -> tuple[str, ...]:
        """The models whose bundles this one runs."""
        return tuple(name.removeprefix(PREFIX) for name in self.metadata[REQUIRES])

    @property
    def gives_score(self) -> bool:
        """Whether it is a scoring model. The outline's bundle is not."""
        return "score_meaning" in self.metadata

    @property
    def parts(self) -> tuple[str, ...]:
        """The models that look at the nodule for this one's score: those that it combines, or else itself."""
        combined = tuple(model for model in self.requires if model != "outline")
        return combined or ((self.model,) if self.gives_score else ())

    @property
    def is_combination(self) -> bool:
        """Whether it joins other models' logits, and has no network that looks at the nodule."""
        return self.gives_score and self.model not in self.parts

    @property
    def score_meaning(self) -> str:
        """The words that complete "The score is ..."."""
        if not self.gives_score:
            return "not given by this model"
        return str(self.metadata["score_meaning"]) if self.calibration else "the model's raw, uncalibrated output"

    @property
    def doubt(self) -> str | None:
        """Why this bundle's verdict is always uncertain, as a sentence; None if it isn't."""
        if not self.calibration:
            return "This bundle has no calibration, so its verdict is always uncertain."
        if DOUBT in self.metadata:
            return str(self.metadata[DOUBT])
        if self.calibration.slope == FLAT_SLOPE:
            return "This model ranked backwards on the cohort that calibrated it, so its verdict is always uncertain."
        return None

    @cached_property
    def trained_on(self) -> frozenset[str]:
        """The LIDC-IDRI patients that the weights have seen. A user's own patients are never listed."""
        path = self.root / TRAINED_ON
        return frozenset(path.read_text(encoding="utf-8").split() if path.exists() else ())

    @cached_property
    def size_alone(self) -> Calibration | None:
        """From the logarithm of the long axis to a probability, fitted to the same cohort."""
        with reading(path := self.root / SIZE_ALONE_FIT):
            return Calibration(**read_json(path)) if path.exists() else None

    def with_dependencies(self) -> dict[str, Bundle]:
        """By model: this bundle and those that it runs, from within it, or else from beside it, or else shipped."""
        bundles, waiting = {self.model: self}, [self]
        while waiting:
            bundle = waiting.pop(0)
            for model in (model for model in bundle.requires if model not in bundles):
                places = (self.root / REQUIRES, self.root.resolve().parent, SHIPPED)
                root = next(filter(Path.is_dir, (place / f"{PREFIX}{model}" for place in places)), None)
                if not root:
                    raise InputError(f"{bundle.root} requires {PREFIX}{model}. Put that bundle beside it.")
                waiting.append(Bundle.read(root))
                bundles[model] = waiting[-1]
        return dict(sorted(bundles.items()))

    def probability(self, logit: float) -> float:
        """Return the calibrated probability of a logit; without a calibration, its sigmoid."""
        return (self.calibration or Calibration()).probability(logit)


def overlap_note(patient_ids: Iterable[str | None], bundles: Iterable[Bundle]) -> str | None:
    """Words for an evaluation on patients that the weights were trained on."""
    patients = set(patient_ids)
    seen = {bundle.model: patients & bundle.trained_on for bundle in bundles if patients & bundle.trained_on}
    if not seen:
        return None
    return (
        f"{len(set().union(*seen.values()))} of these {len(patients)} patients were among the LIDC-IDRI patients "
        f"that the weights used here ({', '.join(seen)}) were trained on, so an evaluation on them flatters."
    )


def find_bundle(model: str, folder: str | PathLike[str] | None = None) -> Bundle:
    """The model's bundle in `folder`, or the shipped one if no folder is named: never one in place of the other."""
    root = _locate(model, SHIPPED if folder is None else Path(folder))
    if root is None:
        held = (
            ", ".join(sorted(path.name for path in Path(folder or SHIPPED).glob(f"{PREFIX}*")))
            or "no bundle of that name"
        )
        if folder is None:
            raise InputError(f"Unknown model {model!r}. The shipped bundles are {held}; for another, add --bundles.")
        raise InputError(f"{folder} holds no {PREFIX}{model}; it holds {held}. Check --bundles and --model.")
    if (bundle := Bundle.read(root)).model != model:
        raise InputError(f"{root / METADATA} names the bundle {PREFIX}{bundle.model}. Give it its folder's name.")
    return bundle


def models_in(folder: str | PathLike[str] | None = None) -> list[str]:
    """Return the models whose bundles `folder` holds, by default the shipped ones.

    The default model comes first, then those that it combines, then the others by name. A folder that is itself a
    bundle also stands for those beside it. A copy under another name, such as a backup, doesn't count.
    """
    folder, found = Path(folder or SHIPPED), set()
    if (folder / METADATA).exists():
        found, folder = {Bundle.read(folder).model}, folder.resolve().parent
    default = _locate(DEFAULT_MODEL, SHIPPED)
    first = (DEFAULT_MODEL, *(Bundle.read(default).parts if default else ()))
    for root in filter(Path.is_dir, folder.glob(f"{PREFIX}*")):
        # A damaged bundle of a shipped model counts, so that it is reported and no other model takes its place.
        if (model := root.name.removeprefix(PREFIX)) in first or _is_named_as_its_folder(root):
            found.add(model)
    return [model for model in first if model in found] + sorted(found.difference(first))


def default_model(folder: str | PathLike[str] | None) -> str:
    """Return the model of the bundle that `folder` is, or else the first scoring model that it holds."""
    if folder is None:
        return DEFAULT_MODEL
    if (Path(folder) / METADATA).exists():
        return Bundle.read(Path(folder)).model
    return next(scoring_models(folder), DEFAULT_MODEL)


def scoring_models(folder: str | PathLike[str] | None) -> Iterator[str]:
    """Yield those of `models_in` that give a score."""
    return (model for model in models_in(folder) if find_bundle(model, folder).gives_score)


def bundles_in(folder: Path | None) -> list[Bundle]:
    """Return the bundle that `folder` is, or else those that it holds; by default, the shipped ones."""
    if folder and (folder / METADATA).exists():
        return [Bundle.read(folder)]
    if found := [find_bundle(model, folder) for model in models_in(folder)]:
        return found
    raise InputError(f"{folder} holds no bundle.")


def _is_named_as_its_folder(root: Path) -> bool:
    with reading(root):
        return (root / METADATA).exists() and read_json(root / METADATA)["name"] == root.name


def _locate(model: str, folder: Path) -> Path | None:
    """`folder` may itself be a bundle, under any name; the others are then looked for beside it."""
    if (folder / METADATA).exists():
        if Bundle.read(folder).model == model:
            return folder
        folder = folder.resolve().parent
    return folder / f"{PREFIX}{model}" if (folder / f"{PREFIX}{model}").is_dir() else None
