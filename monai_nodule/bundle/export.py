"""Turns a trained network into a bundle that can score."""

from __future__ import annotations

import copy
import io
import shutil
import warnings
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events

from monai_nodule.bundle.data import CohortData
from monai_nodule.files import read_json, replacing, write_bytes, write_json

_MEANING_OF_LABELS = "the probability that the nodule would be labelled malignant in the cohort that trained this model"


def onnx_bytes(network: torch.nn.Module, shapes: dict[str, list[int]]) -> bytes:
    """The network for ONNX Runtime, taking a batch of any size. `shapes` are those of one sample's inputs."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The tracing exporter is ten times faster than dynamo's, and writes no source paths into the file.
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(torch.zeros(2, *shape) for shape in shapes.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(shapes),
            dynamic_axes={name: {0: "batch"} for name in shapes},
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()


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
    ) -> None:
        self.source, self.target = Path(source), Path(target)
        self.network, self.settings, self.shapes, self.data = network, settings, shapes, data
        if self.source.resolve() == self.target.resolve():
            raise SystemExit(f"Error: training would overwrite {source}. Choose another output_dir.")

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.COMPLETED, self)

    def __call__(self, engine: Engine) -> None:
        shutil.rmtree(self.target / "models", ignore_errors=True)
        shutil.copytree(self.source, self.target, ignore=shutil.ignore_patterns("models"), dirs_exist_ok=True)
        for name in ("train.json", "inference.json"):
            path = self.target / "configs" / name
            write_json(path, read_json(path) | {"settings": self.settings})
        self._describe()
        with replacing(self.target / "models" / "model.pt") as scratch:
            torch.save({name: value.cpu().contiguous() for name, value in self.network.state_dict().items()}, scratch)
        write_bytes(self.target / "models" / "model.onnx", onnx_bytes(self.network, self.shapes))

    def _describe(self) -> None:
        """Replaces what the source says of its own weights."""
        cases, path = self.data.trained_on, self.target / "configs" / "metadata.json"
        source = f"{len(cases)} nodules of {len({case.mark.patient_id for case in cases})} patients"
        metadata = read_json(path) | {"data_source": source}
        for name, (channels, *spatial) in self.shapes.items():
            metadata["network_data_format"]["inputs"][name] |= {"num_channels": channels, "spatial_shape": spatial}
        if "score_meaning" in metadata and any(case.malignant is not None for case in cases):
            metadata["score_meaning"] = _MEANING_OF_LABELS
        write_json(path, metadata)
        card = f"# {metadata['name']}\n\n{metadata['description']}\n\nTrained on {source}. For research use.\n"
        write_bytes(self.target / "docs" / "README.md", card.encode())
