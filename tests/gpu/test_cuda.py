"""Collected only with --gpu, which `scripts/gpu` passes."""

import json
import subprocess
import sys

import pytest
import torch
from support.cohorts import write_cohort
from support.results import assert_same_numbers
from support.scans import CALCIFIED, LARGE, SMALL

from monai_nodule import Point, Scorer, open_scan, read_cohort
from monai_nodule.bundle.distributed import own_device


def test_the_gpu_gives_the_cpus_numbers(scorer, phantom_file):
    scan, points = open_scan(phantom_file), [SMALL, Point(lps=(0, 0, 0)), LARGE, CALCIFIED] * 3
    assert own_device().type == "cuda" and Scorer().device == "cpu"
    assert_same_numbers(Scorer(device="cuda").score(scan, points).to_dict(), scorer.score(scan, points).to_dict())


@pytest.mark.parametrize("model", ["mcn", "rgd", "outline"])
def test_all_gpus_train_in_mixed_precision_and_score(model, tmp_path):
    cohort, run = write_cohort(tmp_path), tmp_path / "run"
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        f"--nproc-per-node={torch.cuda.device_count()}",
        "-m",
        "monai_nodule",
    ]
    subprocess.run(
        [*launch, "train", cohort, f"--model={model}", "--start=fine-tune", "--folds=2", "--epochs=3", "--out", run],
        check=True,
    )
    own = Scorer(model, bundles=run, device="cpu").score_cohort(read_cohort(cohort))
    assert min(nodule.volume_mm3 for nodule in own.nodules[1::2]) > max(
        nodule.volume_mm3 for nodule in own.nodules[::2]
    )
    if model != "outline":
        subprocess.run(
            [*launch, "score", cohort, "--bundles", run, "--device=cuda", "--out", tmp_path / "out"], check=True
        )
        assert_same_numbers(json.loads((tmp_path / "out" / "scores.json").read_bytes()), own.to_dict())
