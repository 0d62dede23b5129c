"""Handlers that make training seeded, resumable and visible."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import torch
from ignite.distributed.utils import all_reduce
from ignite.engine import Engine, Events
from monai.transforms.compose import Compose
from tqdm import tqdm

from monai_nodule import ranks
from monai_nodule.bundle.cards import bundle_paths
from monai_nodule.bundle.data import SCANS, CohortData
from monai_nodule.bundle.dependencies import (
    Config,
    changed,
    changed_since_unrecorded,
    dependencies_of,
    read_checkpoint,
    running_parser,
    without_defaults,
)
from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.bundle.ownership import OwnedFiles
from monai_nodule.errors import InputError
from monai_nodule.files import claim, replacing
from monai_nodule.scoring.bundles import EXPORT, Bundle
from monai_nodule.scoring.runtime import read_weights


class SeedEachEpoch:
    """Makes an epoch's draws depend on the seed and the epoch alone, so a resumed run equals an unbroken one."""

    def __init__(self, seed: int, transform: Compose) -> None:
        self.seed = seed
        self.transform = transform

    def attach(self, engine: Engine) -> None:
        """Run at the start of each epoch."""
        engine.add_event_handler(Events.EPOCH_STARTED, self)

    def __call__(self, engine: Engine) -> None:
        """Seed torch alike on all ranks, and the transforms differently on each."""
        seed = self.seed * 100_003 + engine.state.epoch
        torch.manual_seed(seed)
        self.transform.set_random_state(seed + ranks.rank() * 7_000_003)


class Resume:
    """Saves the state of `parts` after each epoch, and carries on from it if nothing that it depends on has changed.

    That is `recipe`, the rest of the config that builds this handler, the starting weights, and the voxels of the
    config's `data`.
    """

    def __init__(self, path: str, parts: dict[str, Any], recipe: dict[str, Any]) -> None:
        self.path, self.parts = Path(path), parts
        self.recipe = without_defaults(json.loads(json.dumps(recipe)))
        parser = running_parser()
        self.config: Config = dict(parser.get()) if parser else {}
        self.data = parser.get_parsed_content("data") if parser and "data" in self.config else None

    @exiting_on_bad_input()
    def attach(self, engine: Engine) -> None:
        """Load the checkpoint if there is one, and keep other runs from it until the trainer has finished."""
        voxels = self.data.dependencies() if isinstance(self.data, CohortData) else {}
        self._dependencies = dependencies_of(self.config) | voxels
        with ExitStack() as held:
            if not ranks.rank():
                held.enter_context(claim(self.path.with_suffix("")))
                engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)
            if self.path.exists() and self._can_resume(saved := read_checkpoint(self.path)):
                for name, part in self.parts.items():
                    part.load_state_dict(saved["parts"][name])
                engine.add_event_handler(Events.STARTED, self._skip, saved["epoch"])
            engine.add_event_handler(Events.COMPLETED, held.pop_all().close)

    def _can_resume(self, saved: dict[str, Any]) -> bool:
        changes = changed(saved["recipe"], self.recipe)
        if "dependencies" in saved:
            changes += changed(saved["dependencies"], self._dependencies)
        elif not changes and isinstance(self.data, CohortData):
            return self._can_resume_unrecorded(self.data)
        self._refuse(changes)
        return True

    def _can_resume_unrecorded(self, data: CohortData) -> bool:
        """Decide on a checkpoint of version 0.1.0. One that gave no bundle yet, and may not match, is trained anew."""
        folder = Path(str(self.config["output_dir"])).absolute()
        target = folder / Bundle.read(Path(str(self.config["bundle_root"]))).metadata["name"]
        trained = next(_unrecorded_bundles(target), None)
        changes = changed_since_unrecorded(self.config, trained, self.path, but=self.recipe)
        self._refuse([SCANS] if data.contents.discard_changed() else changes if trained == target else [])
        if changes:
            print(f"Epoch 1 again: {self.path} doesn't say what it had for {', '.join(changes)}.", file=sys.stderr)
        elif trained == target and not ranks.rank():
            OwnedFiles(folder, target.name).adopt(bundle_paths(target.name))
        return not changes

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            raise InputError(
                f"{self.path} is from a run with other data or settings ({', '.join(dict.fromkeys(changes))}). "
                "Choose another output folder."
            )

    def _skip(self, engine: Engine, epochs: int) -> None:
        print(f"Resuming after epoch {epochs}.", file=sys.stderr)
        engine.state.epoch = epochs
        engine.state.iteration = epochs * (engine.state.epoch_length or 0)

    def _save(self, engine: Engine) -> None:
        saved = {
            "recipe": json.dumps(self.recipe, sort_keys=True),
            "dependencies": self._dependencies,
            "epoch": engine.state.epoch,
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
        }
        with replacing(self.path) as scratch:
            torch.save(saved, scratch)


def _unrecorded_bundles(target: Path) -> Iterator[Path]:
    """Yield the bundles that version 0.1.0 trained: `target` itself, then those of its run's folds."""
    run = target.parents[2] if target.parent.parent.name == "folds" else target.parent
    for root in (target, *run.glob(f"folds/*/{target.name}")):
        checkpoint = root.parent / "checkpoints" / f"{root.name}.pt"
        if (root / EXPORT).exists() and checkpoint.exists() and "dependencies" not in read_checkpoint(checkpoint):
            yield root


class Progress:
    """A bar within each epoch on a terminal, and a line after it everywhere."""

    def attach(self, engine: Engine) -> None:
        """Follow the engine's epochs and iterations."""
        engine.add_event_handler(Events.EPOCH_STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._finish)

    def _start(self, engine: Engine) -> None:
        self._title = f"Epoch {engine.state.epoch}/{engine.state.max_epochs}"
        self._bar = tqdm(
            desc=self._title, total=engine.state.epoch_length, leave=False, disable=ranks.rank() > 0 or None
        )
        self._losses: list[float] = []
        self._started = time.monotonic()

    def _step(self, engine: Any) -> None:
        self._losses.append(engine.state.output["loss"].item())
        self._bar.update()

    def _finish(self, engine: Engine) -> None:
        self._bar.close()
        loss = cast(float, all_reduce(sum(self._losses) / len(self._losses))) / ranks.world_size()
        if not ranks.rank():
            seconds = time.monotonic() - self._started
            print(f"{self._title}: loss {loss:.4f}, {seconds:.0f} s", file=sys.stderr, flush=True)


def starting_weights(network: torch.nn.Module, bundle_root: str, fine_tune: bool) -> torch.nn.Module:
    """The network with the bundle's own weights if it is to be fine-tuned. `Resume` loads later, and so wins."""
    if fine_tune:
        network.load_state_dict(read_weights(Path(bundle_root)))
    return network
