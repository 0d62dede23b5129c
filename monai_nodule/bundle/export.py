"""What a bundle's configs write: a trained network as a bundle that can score, and an evaluation's metrics."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from ignite.engine import Engine, Events
from monai.handlers.utils import write_metrics_reports

from monai_nodule import ranks
from monai_nodule.bundle.cards import bundle_paths, copy_bundle, copy_definition, describe_bundle, writing_bundle
from monai_nodule.bundle.dependencies import Config, running_parser
from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.bundle.export_record import write_export
from monai_nodule.bundle.ownership import OwnedFiles
from monai_nodule.cohorts.labels import Case
from monai_nodule.files import read_json, write_bytes, write_json
from monai_nodule.scoring.bundles import INFERENCE, METADATA, REQUIRES, TRAINING, WEIGHTS, Bundle

_METRICS = "metrics.csv"
_UNRECORDED_METRICS = re.compile(rb"val_(auc|mean_dice),([01]\.\d+|nan)\r?\n")  # as version 0.1.0 wrote it


def save_weights(network: torch.nn.Module, root: Path) -> None:
    """Write the network's state as plain CPU tensors to the bundle's `models/model.pt`."""
    buffer = io.BytesIO()
    torch.save({name: value.cpu().contiguous() for name, value in network.state_dict().items()}, buffer)
    write_bytes(root / WEIGHTS, buffer.getvalue())


class _Cohort(Protocol):
    trained_on: list[Case]


class WriteBundle:
    """When training ends, writes a copy of the bundle with the new weights, their export and their definition.

    The copy has no calibration: that needs out-of-fold scores, which `monai-nodule train` adds. A combination's copy
    carries the bundles that it was fitted to.

    Args:
        settings: the constants of the network and its input, which go into the copy's configs.
        shapes: those of one sample's inputs, by name.
        shared: the keys of the running config that go there too, with its overrides and the keys that they refer to.
    """

    def __init__(
        self,
        source: str,
        target: str,
        network: torch.nn.Module,
        settings: dict[str, Any],
        shapes: dict[str, list[int]],
        data: _Cohort,
        fine_tune: bool,
        shared: Sequence[str] = ("network_def",),
    ) -> None:
        self.source, self.target, self.fine_tune = Path(source), Path(target), fine_tune
        self.network, self.settings, self.shapes, self.data = network, settings, shapes, data
        parser = running_parser()
        self.definition = _entries(dict(parser.get()), shared) if parser else {}
        if self.source.resolve() == self.target.resolve():
            raise SystemExit(f"Error: training would overwrite {source}. Choose another output_dir.")

    @exiting_on_bad_input()
    def attach(self, engine: Engine) -> None:
        """Refuse at once if a file of the user's is in the way."""
        if not ranks.rank():
            OwnedFiles(self.target.parent, self.target.name).check(bundle_paths(self.target.name))
            engine.add_event_handler(Events.COMPLETED, self)

    @exiting_on_bad_input()
    def __call__(self, engine: Engine) -> None:
        """Write the trained bundle."""
        with writing_bundle(self.target) as root:
            copy_definition(self.source, root, output_dir=self.target.parent, inherits=self.fine_tune)
            for path in (root / TRAINING, root / INFERENCE):
                config = read_json(path)
                write_json(path, config | self.definition | {"settings": config.get("settings", {}) | self.settings})
            metadata = read_json(root / METADATA)
            inputs = metadata["network_data_format"]["inputs"]
            for name, (channels, *spatial) in self.shapes.items():
                inputs[name] |= {"num_channels": channels, "spatial_shape": spatial}
            write_json(root / METADATA, metadata)
            save_weights(self.network, root)
            describe_bundle(root, self.data.trained_on, start="fine-tune" if self.fine_tune else "scratch")
            write_export(root)
            if (source := Bundle.read(self.source)).is_combination:
                for part in (part for part in source.with_dependencies().values() if part is not source):
                    copy_bundle(part.root, root / REQUIRES / part.metadata["name"], output_dir=self.target.parent)


def _entries(config: Config, keys: Sequence[str]) -> Config:
    """Return those keys of a config and all that they refer to, less the ones that each config sets for itself."""
    found: Config = {}
    waiting = list(keys)
    while waiting:
        if (key := waiting.pop()) in config and key not in {*found, "bundle_root", "device", "settings"}:
            # MONAI's parser spells the `#` of a reference as `::`.
            text = re.sub(r"@\w+(::\w+)+", lambda reference: reference[0].replace("::", "#"), json.dumps(config[key]))
            found[key] = json.loads(text)
            waiting += re.findall(r"@(\w+)", text)
    return found


class SaveMetrics:
    """When an evaluation ends, writes `metrics.csv` into `output_dir`: a line with each metric's name and value."""

    def __init__(self, output_dir: str) -> None:
        self.files = OwnedFiles(Path(str(output_dir)), "metrics")

    @exiting_on_bad_input()
    def attach(self, engine: Engine) -> None:
        """Refuse at once if the user has a file of that name there."""
        if ranks.rank():
            return
        path = self.files.folder / _METRICS
        if path.is_file() and _UNRECORDED_METRICS.fullmatch(path.read_bytes()):
            self.files.adopt([_METRICS])
        self.files.check([_METRICS])
        engine.add_event_handler(Events.COMPLETED, self)

    @exiting_on_bad_input()
    def __call__(self, engine: Engine) -> None:
        """Write the engine's metrics."""
        with self.files.replacing() as stage:
            write_metrics_reports(stage, None, engine.state.metrics, None, None)
