"""The choice of a device, with a stand-in for the GPU that computes on the CPU."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.cohorts import write_cohort

from monai_nodule import InputError, Scorer
from monai_nodule.bundle.distributed import own_device
from monai_nodule.cli.main import main
from monai_nodule.scoring.runtime import GpuError, on_arrays

TOO_OLD = RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with ...")


@pytest.fixture
def gpu(monkeypatch):
    state, ones = SimpleNamespace(error=None, free=8 * 2**30), torch.ones

    def ones_on(*shape, device=None, **options):
        if str(device).startswith("cuda") and state.error:
            raise state.error
        return ones(*shape, **options)

    monkeypatch.setattr(torch, "ones", ones_on)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (state.free, 8 * 2**30))
    return state


def test_a_click_imports_no_torch_even_beside_nvidias_driver(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0")
    (tmp_path / "nvidia-smi").chmod(0o755)
    code = (
        "import sys; from monai_nodule.cli.main import main; assert not main(['demo']) and 'torch' not in sys.modules"
    )
    variables = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "-c", code], env=variables, cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("fault", "said"),
    [({}, ""), ({"error": TOO_OLD}, "no kernel image"), ({"free": 2**27}, "only 128 MiB")],
)
def test_training_takes_only_a_gpu_that_works_and_has_room(gpu, fault, said, capsys):
    vars(gpu).update(fault)
    assert own_device().type == ("cpu" if fault else "cuda") and said in capsys.readouterr().err
    assert Scorer().device == "cpu"


@pytest.mark.parametrize("command", [["train", "--model=mcn"], ["study"]])
def test_cuda_by_name_is_refused_in_one_line_before_anything_is_written(gpu, command, tmp_path, capsys):
    gpu.error = TOO_OLD
    with pytest.raises(InputError, match="no kernel image"):
        Scorer(device="cuda")
    assert main([*command, str(write_cohort(tmp_path)), "--device=cuda", "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "no kernel image" in line and "--device cpu" in line and not (tmp_path / "run").exists()


def test_a_gpu_that_fills_up_while_scoring_names_the_cure():
    class Full(torch.nn.Module):
        def to(self, device):
            raise torch.OutOfMemoryError("CUDA out of memory.\nMore")

    with pytest.raises(GpuError, match=r"out of memory.*--device cpu"):
        on_arrays(Full(), "cuda:0")(np.ones(1))


def test_training_that_fails_on_the_gpu_carries_on_on_the_cpu(gpu, tmp_path, capsys, monkeypatch):
    """The workers are other processes, which find no GPU."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    arguments = ["--model=mcn", "--start=fine-tune", "--folds=2", "--epochs=1", "--jobs=1"]
    assert main(["train", str(write_cohort(tmp_path)), *arguments, "--out", str(tmp_path / "run")]) == 0
    assert "carrying on on the CPU" in capsys.readouterr().err
    assert Scorer(bundles=tmp_path / "run").model.name == "mcn"
