"""What a bundle's configs write: a trained network as a bundle that can score, and an evaluation's metrics."""

from __future__ import annotations

import copy
import io
import re
import warnings
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.handlers.utils import write_metrics_reports

from monai_nodule import ranks
from monai_nodule.bundle.cards import bundle_paths, copy_definition, describe_bundle, writing_bundle
from monai_nodule.bundle.data import CohortData
from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.bundle.outputs import AllOutputs
from monai_nodule.bundle.ownership import OwnedFiles
from monai_nodule.files import read_json, write_bytes, write_json
from monai_nodule.scoring.bundles import EXPORT, METADATA, WEIGHTS

_METRICS = "metrics.csv"
_UNRECORDED_METRICS = re.compile(rb"val_(auc|mean_dice),([01]\.\d+|nan)\r?\n")  # as version 0.1.0 wrote it


def onnx_bytes(network: torch.nn.Module, shapes: dict[str, list[int]]) -> bytes:
    """The network for ONNX Runtime, taking a batch of any size. `shapes` are those of one sample's inputs."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The tracing exporter is ten times faster than dynamo's, and writes no source paths into the file.
        torch.onnx.export(
            AllOutputs(copy.deepcopy(network)).cpu().eval(),
            tuple(torch.zeros(2, *shape) for shape in shapes.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(shapes),
            dynamic_axes={name: {0: "batch"} for name in shapes},
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()


def save_weights(network: torch.nn.Module, root: Path) -> None:
    buffer = io.BytesIO()
    torch.save({name: value.cpu().contiguous() for name, value in network.state_dict().items()}, buffer)
    write_bytes(root / WEIGHTS, buffer.getvalue())


class WriteBundle:
    """When training ends, writes a copy of the bundle with the new weights, their export and their settings.

    The copy has no calibration: that needs out-of-fold scores, which `monai-nodule train` adds.
    """

    def __init__(
        self,
        source: str,
        target: str,
        network: torch.nn.Module,
        settings: dict[str, Any],
        shapes: dict[str, list[int]],
        data: CohortData,
        fine_tune: bool,
    ) -> None:
        self.source, self.target, self.fine_tune = Path(source), Path(target), fine_tune
        self.network, self.settings, self.shapes, self.data = network, settings, shapes, data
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
        with writing_bundle(self.target) as root:
            copy_definition(self.source, root, output_dir=self.target.parent, inherits=self.fine_tune)
            for name in ("train.json", "inference.json"):
                path = root / "configs" / name
                write_json(path, read_json(path) | {"settings": self.settings})
            metadata = read_json(root / METADATA)
            inputs = metadata["network_data_format"]["inputs"]
            for name, (channels, *spatial) in self.shapes.items():
                inputs[name] |= {"num_channels": channels, "spatial_shape": spatial}
            write_json(root / METADATA, metadata)
            save_weights(self.network, root)
            describe_bundle(root, self.data.trained_on, start="fine-tune" if self.fine_tune else "scratch")
            write_bytes(root / EXPORT, onnx_bytes(self.network, self.shapes))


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
        with self.files.replacing() as stage:
            write_metrics_reports(stage, None, engine.state.metrics, None, None)
