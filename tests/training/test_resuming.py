"""Training into a folder that holds something already."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from support.cohorts import as_version_0_1_0, visible_files, write_cohort

from monai_nodule import Scorer
from monai_nodule.bundle.dependencies import changed, dependencies_of, load_config
from monai_nodule.cli.main import main
from monai_nodule.files import read_json, write_json
from monai_nodule.scoring.bundles import SHIPPED

MCN = "lung_nodule_mcn"
RELEASED = Path(__file__).with_name("configs-0.1.0")
FORMAT_1 = Path(__file__).parents[1] / "bundle" / "format-1"
VERSIONS = pytest.mark.parametrize("age", [lambda folder: None, as_version_0_1_0], ids=["current", "0.1.0"])


def train(inputs, out):
    options = ["--model=mcn", "--start=fine-tune", "--folds=2", "--epochs=1", "--jobs=1", "--device=cpu"]
    return main(["train", str(inputs / "cohort.csv"), *options, "--bundles", str(inputs), "--out", str(out)])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = write_cohort(tmp_path_factory.mktemp("inputs"), 8).parent
    shutil.copytree(SHIPPED / MCN, folder / MCN)
    assert train(folder, folder / "run") == 0
    return folder


@pytest.fixture
def run(inputs, tmp_path):
    return shutil.copytree(inputs / "run", tmp_path / "run")


@contextmanager
def edited(path, change):
    before, status = path.read_bytes(), path.stat()
    path.write_bytes(change(before))
    assert path.read_bytes() != before
    yield
    path.write_bytes(before)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@VERSIONS
@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        (f"{MCN}/configs/train.json", lambda text: text.replace(b'"alpha": 1.0', b'"alpha": 3.0'), "loss"),
        (f"{MCN}/configs/train.json", lambda text: text.replace(b'decay": 0.1', b'decay": 0.2'), "optimizer"),
        (
            f"{MCN}/configs/train.json",
            lambda text: text.replace(b'"augmented": "@augmented"', b'"augmented": 0'),
            "train",
        ),
        (f"{MCN}/models/model.pt", lambda weights: weights + b"\0", "starting weights"),
        ("3.nii", lambda voxels: voxels[:-9000] + bytes(9000), "scans or masks"),
        ("3-mask.nii", lambda voxels: voxels[:-60000] + bytes(60000), "scans or masks"),
    ],
)
def test_a_change_to_what_training_depends_on_is_refused_and_named(inputs, run, age, file, change, named, capsys):
    age(run)
    before = visible_files(run)
    with edited(inputs / file, change):
        for _ in range(2):
            assert train(inputs, run) == 2 and named in capsys.readouterr().err
    assert before.items() <= visible_files(run).items()


@VERSIONS
def test_a_run_carries_on_and_leaves_the_users_files(inputs, run, age, capfd):
    age(run)
    weights = (run / MCN / "models" / "model.pt").read_bytes()
    users = [run / MCN / name for name in (".git/HEAD", "notes.txt", "models/mine/a.pt", "docs/data_license.txt")]
    for path in users:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    # As after a kill, and after a copy of the scans and a reformatting of the config.
    (run / MCN / "models" / "model.onnx").unlink()
    (inputs / "2.nii").touch()
    with edited(inputs / MCN / "configs" / "train.json", lambda text: json.dumps(json.loads(text)).encode()):
        assert train(inputs, run) == 0
    said = capfd.readouterr().err
    assert "Resuming after epoch 1" in said and "Epoch" not in said
    assert (run / MCN / "models" / "model.pt").read_bytes() == weights
    assert "probability" in Scorer(bundles=run).model.score_meaning
    assert [path.read_text() for path in users] == ["mine"] * 4


@pytest.mark.parametrize("overlay", sorted(RELEASED.glob("*/*.json")), ids=lambda path: path.parent.name + path.stem)
def test_the_shipped_configs_train_what_those_of_0_1_0_did_until_the_window_changes(overlay):
    released, shipped = overlay.parent, SHIPPED / overlay.parent.name / "configs"
    before, now, windowed = (
        dependencies_of(load_config([folder / "train.json", folder / overlay.name], overrides))
        for folder, overrides in ((released, {}), (shipped, {}), (shipped, {"settings#window": [-1000, 400]}))
    )
    assert changed(before, now) == [] and changed(before, windowed) == ["settings"]


def test_a_run_with_the_bundles_of_0_1_0_carries_on_and_gets_exports_that_count(inputs, run, capfd):
    as_version_0_1_0(run)
    notes = read_json(run / "run.json")
    write_json(
        run / "run.json",
        notes | {"models": {name: options | {"from": "0.1.0"} for name, options in notes["models"].items()}},
    )
    for root in list(run.rglob("lung_nodule_*/")):
        for folder in (RELEASED, FORMAT_1):
            shutil.copytree(folder / root.name, root / "configs", dirs_exist_ok=True)
        (root / "models" / "export.json").unlink()
    # The job of one fold was killed before it wrote its bundle.
    shutil.rmtree(run / "folds" / "1" / MCN)
    assert train(inputs, run) == 0
    said = capfd.readouterr().err
    assert "Resuming after epoch 1" in said and "Epoch" not in said
    for name in ("model.pt", "calibration.json", "export.json"):
        assert (run / MCN / "models" / name).read_bytes() == (inputs / "run" / MCN / "models" / name).read_bytes()


def test_a_checkpoint_of_0_1_0_that_may_have_had_another_loss_is_trained_again(inputs, run):
    as_version_0_1_0(run)
    weights = torch.load(run / MCN / "models" / "model.pt")
    for bundle in list(run.rglob(MCN)):
        shutil.rmtree(bundle)
    with edited(inputs / MCN / "configs" / "train.json", lambda text: text.replace(b'"alpha": 1.0', b'"alpha": 9.0')):
        assert train(inputs, run) == 0
    anew = torch.load(run / MCN / "models" / "model.pt")
    assert not all(torch.equal(anew[name], weights[name]) for name in weights)


@pytest.mark.parametrize(
    "name",
    ["figures.md", "out_of_fold.csv", "cohort_with_folds.csv", "run.json", "logs/mcn.txt", f"folds/1/{MCN}/LICENSE"],
)
def test_a_users_file_in_the_way_is_refused_before_training(inputs, tmp_path, name, capsys):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("{}")
    assert train(inputs, tmp_path) == 2 and f"{tmp_path / name} would be replaced" in capsys.readouterr().err
    assert {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / name: "{}"}


@VERSIONS
def test_figures_that_the_user_rewrote_are_the_users(inputs, run, age):
    age(run)
    (run / "figures.md").write_text("mine")
    assert train(inputs, run) == 2 and (run / "figures.md").read_text() == "mine"


def test_a_second_run_into_a_folder_is_refused_until_the_first_has_ended(inputs, run, capsys):
    code = (
        "import pathlib, sys; from monai_nodule.files import claim\n"
        "with claim(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code, run], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        status = train(inputs, run)
        first.kill()
    assert status == 2 and "Another run is writing" in capsys.readouterr().err
    assert train(inputs, run) == 0
