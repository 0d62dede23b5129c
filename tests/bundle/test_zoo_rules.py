"""What MONAI's model zoo asks of a bundle."""

import json
import shutil

import pytest
import torch
from monai.bundle import ConfigWorkflow, ckpt_export, verify_metadata, verify_net_in_out

from monai_nodule.cohorts.labels import read_cases
from monai_nodule.scoring.bundles import SHIPPED, Bundle, models_in
from monai_nodule.scoring.chain import parse_with_monai

INFERENCE_KEYS = "bundle_root device dataset_dir dataset network_def inferer evaluator output_dir"
TRAINING_KEYS = (
    "train#trainer train#dataset train#handlers validate#evaluator validate#dataset validate#handlers val_interval"
    " dataset_dir train#inferer"
)


@pytest.fixture(params=models_in())
def root(request):
    return SHIPPED / f"lung_nodule_{request.param}"


def test_metadata_meets_the_schema_and_the_training_patients_are_listed(root, data):
    verify_metadata(str(root / "configs" / "metadata.json"), str(data / "meta_schema_20240725.json"))
    assert Bundle.read(root).trained_on >= {case.mark.patient_id for case in read_cases(data / "cubes" / "nodules.csv")}
    assert not Bundle.read(root).trained_on & {"LIDC-IDRI-0003", "LIDC-IDRI-0012"}


def test_the_files_the_card_and_the_standard_keys(root):
    metadata = json.loads((root / "configs" / "metadata.json").read_bytes())
    assert metadata["version"] in metadata["changelog"] and "Apache" in (root / "LICENSE").read_text()
    assert "LIDC-IDRI" in (root / "docs" / "data_license.txt").read_text()
    for section in ("Model overview", "Data", "Input and output", "Performance", "References", "License"):
        assert f"## {section}\n" in (root / "docs" / "README.md").read_text()
    for name, keys in {"inference": INFERENCE_KEYS, "train": TRAINING_KEYS}.items():
        parser = ConfigWorkflow(str(root / "configs" / f"{name}.json"), logging_file=False).parser
        assert [key for key in keys.split() if key not in parser] == []


def test_the_network_takes_what_the_metadata_says_and_exports_to_torchscript(root, tmp_path):
    root = shutil.copytree(root, tmp_path / root.name)
    files = {
        "meta_file": str(root / "configs" / "metadata.json"),
        "config_file": str(root / "configs" / "inference.json"),
    }
    verify_net_in_out("network_def", device="cpu", bundle_root=str(root), **files)
    ckpt_export(
        "network_def", str(tmp_path / "model.ts"), str(root / "models" / "model.pt"), bundle_root=str(root), **files
    )
    bundle, torch_state = Bundle.read(root), torch.manual_seed(0)
    formats = bundle.metadata["network_data_format"]["inputs"].values()
    inputs = [torch.rand(2, own["num_channels"], *own["spatial_shape"], generator=torch_state) for own in formats]
    assert torch.allclose(
        torch.jit.load(tmp_path / "model.ts").eval()(*inputs),
        parse_with_monai(bundle, "cpu", ["network"])["network"].eval()(*inputs),
        atol=1e-5,
    )


def test_the_model_files_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.glob("*/models/*")) < 25e6
