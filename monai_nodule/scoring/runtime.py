"""Two ways to run a bundle's network: its ONNX export, which needs no torch, and the torch network itself."""

from __future__ import annotations

import ctypes
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from monai_nodule.arrays import Floats, Network
from monai_nodule.errors import InputError, reading
from monai_nodule.linear import LinearModel
from monai_nodule.ranks import local_rank
from monai_nodule.scoring.batching import batchable
from monai_nodule.scoring.bundles import COMBINATION, Bundle
from monai_nodule.scoring.forking import after_fork, no_fork
from monai_nodule.scoring.threads import threads

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda", "torch-cpu")


def resolve_device(device: str) -> str:
    """`cpu` is the export, `cuda` torch on the GPU, and `torch-cpu` the GPU's code path without a GPU."""
    if device not in DEVICES:
        raise InputError(f"Unknown device {device!r}; expected one of {', '.join(DEVICES)}.")
    # Asking torch takes seconds, so it isn't asked on a machine without NVIDIA's driver.
    if device == "cuda" or (device == "auto" and shutil.which("nvidia-smi")):
        import torch

        if torch.cuda.is_available():
            return "cuda"
        if device == "cuda":
            raise InputError("No CUDA GPU is available to torch. Use --device cpu.")
    return "cpu" if device == "auto" else device


def load_network(bundle: Bundle, device: str) -> Network:
    with reading(bundle.root / "models"):
        if device == "cpu":
            return LinearModel.read(bundle.root / COMBINATION) if bundle.model == "combined" else _Export(bundle)
        return on_arrays(load_module(bundle), f"cuda:{local_rank()}" if device == "cuda" else "cpu")


class _Export:
    """A bundle's ONNX export as a network, with a session for each number of threads that it is called with."""

    def __init__(self, bundle: Bundle) -> None:
        self._model = (bundle.root / "models" / "model.onnx").read_bytes()
        self.sessions: dict[int, Any] = {}
        self._names = [entry.name for entry in self._session().get_inputs()]

    def __call__(self, *inputs: Floats) -> list[Floats]:
        arrays = (np.ascontiguousarray(array, np.float32) for array in inputs)
        return list(self._session().run(None, dict(zip(self._names, arrays, strict=True))))

    def _session(self) -> Any:
        count = threads()
        with no_fork:
            if count not in self.sessions:
                import onnxruntime

                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = count
                # Each network has its own threads, which must not spin while another network or NumPy works.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                self.sessions[count] = onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])
                _exports.add(self)
            return self.sessions[count]


_exports: WeakSet[_Export] = WeakSet()


@after_fork
def _abandon_inherited_sessions() -> None:
    """Releasing a session joins its threads, which a child lacks. One more reference keeps it, even through exit."""
    for export in _exports:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(export.sessions))
        export.sessions = {}


def load_module(bundle: Bundle) -> torch.nn.Module:
    """The network that the bundle's inference config defines, with its weights."""
    from monai.bundle.config_parser import ConfigParser

    parser = ConfigParser()
    parser.read_config(bundle.root / "configs" / "inference.json")
    parser["bundle_root"] = str(bundle.root)
    module: torch.nn.Module = parser.get_parsed_content("network_def")
    module.load_state_dict(read_weights(bundle.root))
    return module


def read_weights(root: Path) -> dict[str, torch.Tensor]:
    """As plain tensors: a file that holds any other object is refused, not run."""
    import torch

    return dict(torch.load(root / "models" / "model.pt", map_location="cpu", weights_only=True))


def on_arrays(module: Any, device: Any) -> Network:
    import torch

    module = module.to(device).eval()
    # TF32 would make a GPU's scores differ from a CPU's in the third digit.
    torch.backends.cudnn.allow_tf32 = False

    def run(*inputs: Floats) -> list[Floats]:
        with torch.inference_mode():
            tensors = (torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device) for array in inputs)
            return [output.cpu().numpy() for output in module.outputs(*tensors)]

    return batchable(run)
