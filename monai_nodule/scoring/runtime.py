"""Two ways to run a bundle's network: its ONNX export, which needs no torch, and the torch network itself."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from monai_nodule.arrays import Floats, Network
from monai_nodule.errors import InputError
from monai_nodule.ranks import local_rank
from monai_nodule.scoring.batching import batchable
from monai_nodule.scoring.bundles import WEIGHTS
from monai_nodule.scoring.forking import after_fork, no_fork
from monai_nodule.scoring.threads import threads

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda", "torch-cpu")
_MIB = 2**20
_gpu_turn = threading.Lock()


class GpuError(OSError):
    """A GPU that failed in the middle of a job. Unlike an `InputError`, it is no single nodule's fault."""


def resolve_device(device: str) -> str:
    """Return where to score: `cpu` is the export, `cuda` torch on the GPU, and `torch-cpu` torch without a GPU.

    `auto` is `cpu`. Importing torch alone takes longer than an ordinary job does, and a GPU can fill up at
    any time.
    """
    if device not in DEVICES:
        raise InputError(f"Unknown device {device!r}; expected one of {', '.join(DEVICES)}.")
    if device == "cuda" and (problem := gpu_problem()):
        raise InputError(f"No CUDA GPU is available to torch: {problem}. Use --device cpu.")
    return "cpu" if device == "auto" else device


def gpu_problem(free_bytes: int = 0) -> str | None:
    """Return why this rank's GPU can't be used; None if a small computation works and `free_bytes` are free.

    Torch also lists a GPU that is too old for its kernels, or full.
    """
    import torch

    if not torch.cuda.is_available():
        return "it sees none"
    try:
        device = torch.device("cuda", local_rank())
        ones = torch.ones(1, 1, 3, 3, 3, device=device)
        patch = torch.nn.functional.conv3d(ones, ones).reshape(1, 1)
        if (patch @ patch).item() != 27**2:
            return "a test computation on it came out wrong"
        free = torch.cuda.mem_get_info(device)[0]
    except Exception as error:
        return f"a test computation on it failed ({_first_line(error)})"
    return f"it has only {free // _MIB} MiB free" if free < free_bytes else None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def explaining_gpu_failure(device: object) -> Iterator[None]:
    """Turn torch's errors into a one-line `GpuError` if `device` is a GPU."""
    try:
        yield
    except RuntimeError as error:
        if not str(device).startswith("cuda"):
            raise
        raise GpuError(f"The GPU failed ({_first_line(error)}). Use --device cpu.") from error


class OnnxNetwork:
    """An ONNX export as a network, with a session for each number of threads that it is called with."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self.sessions: dict[int, Any] = {}
        self._names = [entry.name for entry in self._session().get_inputs()]

    def __call__(self, *inputs: Floats) -> list[Floats]:
        """Return all of the export's outputs for a batch."""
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


_exports: WeakSet[OnnxNetwork] = WeakSet()


@after_fork
def _abandon_inherited_sessions() -> None:
    """Releasing a session joins its threads, which a child lacks. One more reference keeps it, even through exit."""
    for export in _exports:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(export.sessions))
        export.sessions = {}


def read_weights(root: Path) -> dict[str, torch.Tensor]:
    """As plain tensors: a file that holds any other object is refused, not run."""
    import torch

    return dict(torch.load(root / WEIGHTS, map_location="cpu", weights_only=True))


def on_arrays(module: Any, device: Any, inferer: Any = None, embedding_layers: Sequence[str] = ()) -> Network:
    """Move a torch module to `device`, and return it as a network on NumPy arrays.

    Args:
        inferer: a MONAI inferer that gives the one output. Without it, the module's `outputs` gives all.
        embedding_layers: names of submodules. Their outputs, side by side `(B, features)`, become a last output.
    """
    import torch

    with explaining_gpu_failure(device):
        module = module.to(device).eval()
    current = threading.local()
    for name in embedding_layers:
        module.get_submodule(name).register_forward_hook(lambda _, __, output: current.features.append(output))

    def run(*inputs: Floats) -> list[Floats]:
        current.features = []
        with torch.inference_mode(), explaining_gpu_failure(device), _full_precision(device):
            first, *others = (torch.from_numpy(np.array(array, np.float32, order="C")).to(device) for array in inputs)
            outputs = [inferer(first, module, *others)] if inferer else list(module.outputs(first, *others))
            if features := [part[0] if isinstance(part, tuple) else part for part in current.features]:
                outputs.append(torch.cat([part.flatten(1) for part in features], dim=1))
            return [output.cpu().numpy() for output in outputs]

    return batchable(run)


@contextmanager
def _full_precision(device: object) -> Iterator[None]:
    """TF32 would make a GPU's scores differ from a CPU's in the third digit. The setting is the whole process's."""
    import torch

    if not str(device).startswith("cuda"):
        yield
        return
    with _gpu_turn:
        before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32 = before
