"""All that a network's training depends on, so that no run carries on from weights that something else gave.

Dependencies are digests by name: one for each key of the config, and one for each kind of file that it draws on.
"""

from __future__ import annotations

import hashlib
import inspect
import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import torch
from monai.bundle.config_parser import ConfigParser

from monai_nodule.bundle.ownership import file_digest
from monai_nodule.errors import reading
from monai_nodule.sampling.slabs import WINDOW_HU
from monai_nodule.scoring.bundles import SHIPPED, WEIGHTS, Bundle

Config = dict[str, Any]
Dependencies = dict[str, str]

STARTING_WEIGHTS = "the starting weights"
# Where a run reads, writes and computes, and what it reports. The data that these keys choose has digests of its own.
_CIRCUMSTANCES = frozenset(
    {"bundle_root", "output_dir", "cubes", "checkpoint", "cohort", "background", "dataset_dir", "fold", "folds"}
    | {"device", "workers", "export", "val_interval", "_meta_"}
)
# What the configs of version 0.1.0 left unsaid. A config that states just this trains the same network.
# MONAI's parser spells the `#` of a reference as `::`.
_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "window": (list(WINDOW_HU), "@settings::window"),
    "inferer": ({"_target_": "SimpleInferer"}, "@train::inferer"),
    "dataset_dir": ("@dataset_dir",),
}
# Upgrading these doesn't end a run.
_LIBRARIES = {"monai_nodule", "monai", "torch", "ignite", "numpy", *sys.stdlib_module_names}
_MODULE = re.compile(r'"(?:_target_": "|\$import |\$from )(\w+)')


def load_config(files: Sequence[str | Path], overrides: Config) -> Config:
    """Return the config that `monai.bundle run` makes of these files and command-line overrides."""
    with reading(files[0]):
        parser = ConfigParser()
        parser.read_config([str(file) for file in files])
        parser.update(overrides)
        parser.resolve_macro_and_relative_ids()
    return dict(parser.get())


def running_parser() -> ConfigParser | None:
    """Return the parser that is building the caller from a config, if one is.

    MONAI gives a component no reference to its parser, and only the parser knows the command line's overrides.
    """
    frame = inspect.currentframe()
    while frame:
        if frame.f_code is ConfigParser.get_parsed_content.__code__:
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


def dependencies_of(config: Config) -> Dependencies:
    """Return a digest of each key that bears on the weights, of the files and code it names, and of their start."""
    root = Path(str(config.get("bundle_root", ".")))
    kept = without_defaults({key: value for key, value in config.items() if key not in _CIRCUMSTANCES})
    # Of the validation, training shares the transform alone.
    validate = kept.get("validate", {})
    transform = validate.get("dataset", {}).get("transform")
    kept["validate"] = validate["preprocessing"] if transform == "@validate::preprocessing" else transform
    text = json.dumps(kept, default=str)
    found = {key: _digest(value) for key, value in json.loads(text, parse_int=float).items()}
    found["the files that the config names"] = _digest([file_digest(Path(name)) for name in _file_names(kept)])
    found["the code that the config names"] = _digest([file_digest(path) for path in _source_files(text, root)])
    if config.get("fine_tune") or WEIGHTS.name in text:
        with reading(root / WEIGHTS):
            found[STARTING_WEIGHTS] = file_digest(root / WEIGHTS)
    return found


def without_defaults(config: Any) -> Any:
    """Return a config, or a part of one, less the entries that only spell out what version 0.1.0 did unasked."""
    if isinstance(config, dict):
        return {key: without_defaults(value) for key, value in config.items() if value not in _DEFAULTS.get(key, ())}
    return list(map(without_defaults, config)) if isinstance(config, list) else config


def changed(before: Dependencies, now: Dependencies, *, but: Collection[str] = ()) -> list[str]:
    """Return the names of the dependencies that differ."""
    return [name for name in before | now if before.get(name) != now.get(name) and name not in but]


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return a checkpoint's `recipe`, `epoch`, `parts` and, unless version 0.1.0 wrote it, `dependencies`."""
    with reading(path):
        saved = dict(torch.load(path, map_location="cpu", weights_only=True))
        return saved | {"recipe": json.loads(saved["recipe"])}


def changed_since_unrecorded(config: Config, trained: Path | None, written: Path, but: Collection[str]) -> list[str]:
    """Return what has changed since version 0.1.0, which recorded no dependencies, wrote the file `written`.

    Args:
        trained: a bundle that it trained then, which holds a copy of its configs and code. With none, it is taken to
            have used the shipped ones.
        but: the keys that are known not to have changed.
    """
    root = Path(str(config["bundle_root"]))
    shipped = SHIPPED / Bundle.read(root).metadata["name"]
    configs = (trained or shipped) / "configs"
    # A study keeps its overlays in the run folder, two levels above a fold's.
    overlays = [*configs.glob("paper.json"), *Path(str(config["output_dir"])).glob("../../overlays/*.json")]
    stated = {"bundle_root": str(configs.parent), "fine_tune": False}
    now = dependencies_of(config)
    changes = min(
        (
            changed(
                dependencies_of(load_config([configs / "train.json", *overlay], stated)),
                now,
                but={*but, "fine_tune", STARTING_WEIGHTS},
            )
            for overlay in ([], *([path] for path in overlays))
        ),
        key=len,
    )
    if now.get(STARTING_WEIGHTS) not in (None, file_digest(shipped / WEIGHTS)):
        changes += [STARTING_WEIGHTS] if (root / WEIGHTS).stat().st_mtime > written.stat().st_mtime else []
    return changes


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _file_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in [value[key] for key in sorted(value)] if isinstance(value, dict) else value:
            yield from _file_names(part)
    elif isinstance(value, str) and Path(value).suffix and os.path.isfile(value):  # noqa: PTH113 (never raises)
        yield value


def _source_files(config_text: str, root: Path) -> Iterator[Path]:
    """Yield the Python files of the user's packages that a config imports or builds from, without importing them."""
    for name in sorted(set(_MODULE.findall(config_text)) - _LIBRARIES):
        if spec := PathFinder.find_spec(name, [str(root), *sys.path]):
            folders = spec.submodule_search_locations
            yield from sorted(Path(next(iter(folders))).rglob("*.py")) if folders else [Path(str(spec.origin))]
