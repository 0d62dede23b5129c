"""Exports a bundle's network to ONNX, with a record of what it stands for, so that a stale export is never run."""

from __future__ import annotations

import io
import warnings
from pathlib import Path

import torch

from monai_nodule.bundle.outputs import AllOutputs
from monai_nodule.files import write_bytes, write_json
from monai_nodule.scoring.bundles import EXPORT, Bundle
from monai_nodule.scoring.chain import EXPORT_RECORD, export_record, parse_with_monai


def write_export(root: Path) -> None:
    """Write `model.onnx` and `export.json` for the network that the inference config defines, with its weights.

    The export takes a batch of any size, of the inputs that the metadata describes.
    """
    bundle, buffer = Bundle.read(root), io.BytesIO()
    # Building a network draws its starting weights, which must not disturb a seeded run.
    with torch.random.fork_rng([]):
        parts = parse_with_monai(bundle, "cpu", ("network", "input_keys"))
    formats = bundle.metadata["network_data_format"]["inputs"]
    shapes = {key: (formats[key]["num_channels"], *formats[key]["spatial_shape"]) for key in parts["input_keys"]}
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is ten times faster than dynamo's, and writes no source paths into the file.
        torch.onnx.export(
            AllOutputs(parts["network"]).eval(),
            tuple(torch.zeros(2, *shape) for shape in shapes.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(shapes),
            dynamic_axes={name: {0: "batch"} for name in shapes},
            opset_version=17,
            dynamo=False,
        )
    # At no moment does a record stand beside another network's export.
    (root / EXPORT_RECORD).unlink(missing_ok=True)
    write_bytes(root / EXPORT, buffer.getvalue())
    write_json(root / EXPORT_RECORD, export_record(bundle))
