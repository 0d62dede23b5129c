"""A bundle's train and evaluate configs, run into a folder that holds something already."""

import json
import shutil
import subprocess
import sys

import pytest
from monai.bundle import run as run_bundle
from support.cohorts import as_version_0_1_0, visible_files, write_cohort

from monai_nodule.scoring.bundles import SHIPPED

MCN = "lung_nodule_mcn"


@pytest.fixture
def run(tmp_path):
    cohort = write_cohort(tmp_path, 4)

    def run(*overlays, root=SHIPPED / MCN, out=tmp_path / "run", **more):
        files = [str(path) for path in (root / "configs" / "train.json", *overlays)]
        given = {"bundle_root": str(root), "cohort": str(cohort), "output_dir": str(out), "epochs": 1}
        run_bundle(config_file=files, **given | more)

    return run


@pytest.mark.parametrize("age", [lambda folder: None, as_version_0_1_0], ids=["current", "0.1.0"])
def test_an_override_an_overlay_or_another_scan_is_refused_and_the_same_command_resumes(run, tmp_path, age, capsys):
    run()
    age(tmp_path / "run")
    (head := tmp_path / "run" / MCN / ".git" / "HEAD").parent.mkdir()
    head.write_text("mine")
    before = visible_files(tmp_path / "run")
    with pytest.raises(SystemExit, match=r"other data or settings \(loss\)"):
        run(**{"loss#alpha": 2})
    (tmp_path / "overlay.json").write_text(json.dumps({"optimizer#weight_decay": 0}))
    with pytest.raises(SystemExit, match=r"\(optimizer\)"):
        run(tmp_path / "overlay.json")
    run(workers=0, device="cpu", val_interval=5)
    assert "Resuming after epoch 1" in capsys.readouterr().err and visible_files(tmp_path / "run") == before
    shutil.copyfile(tmp_path / "3.nii", tmp_path / "1.nii")
    with pytest.raises(SystemExit, match="scans or masks"):
        run()


def test_the_bundles_own_code_counts_and_a_run_inside_the_bundle_is_not_copied(run, tmp_path):
    root, loss = shutil.copytree(SHIPPED / MCN, tmp_path / MCN), {"loss#_target_": "my_losses.McnLoss"}
    (root / "my_losses.py").write_text("from monai_nodule.mcn.loss import McnLoss\n")
    run(root=root, out=root / "run", **loss)
    assert {path.name for path in (root / "run" / MCN).iterdir()} == {
        "LICENSE",
        "configs",
        "docs",
        "models",
        "my_losses.py",
    }
    (root / "my_losses.py").write_text("from monai_nodule.study.baselines import CnnLoss as McnLoss\n")
    with pytest.raises(SystemExit, match="the code that the config names"):
        run(root=root, out=root / "run", **loss)


def test_another_background_is_refused(run, tmp_path):
    (table := tmp_path / "background.csv").write_text("patient_id,image,l,p,s\nx,0.nii,8,8,8")
    options = {"root": SHIPPED / "lung_nodule_outline", "background": str(table)}
    run(**options)
    table.write_text("patient_id,image,l,p,s\nx,0.nii,8,40,8")
    with pytest.raises(SystemExit, match="the background"):
        run(**options)


def test_a_bundle_that_no_run_wrote_there_is_not_replaced(run, tmp_path):
    before = visible_files(shutil.copytree(SHIPPED / MCN, tmp_path / "run" / MCN))
    with pytest.raises(SystemExit, match="would be replaced"):
        run()
    assert visible_files(tmp_path / "run" / MCN) == before


def test_evaluate_replaces_its_own_metrics_and_no_others(run, tmp_path):
    evaluate, path = SHIPPED / MCN / "configs" / "evaluate.json", tmp_path / "run" / "metrics.csv"
    path.parent.mkdir()
    path.write_text("val_auc,0.25\n")  # as version 0.1.0 left it
    for _ in range(2):
        run(evaluate)
        assert path.read_text() == "val_auc,1.0\n"
    path.write_text("mine")
    with pytest.raises(SystemExit, match=r"metrics\.csv would be replaced"):
        run(evaluate)
    assert path.read_text() == "mine"


def test_two_runs_cannot_share_a_checkpoint(run, tmp_path):
    command = [sys.executable, "-m", "monai.bundle", "run", f"--config_file={SHIPPED / MCN}/configs/train.json"]
    command += [f"--bundle_root={SHIPPED / MCN}", "--cohort=cohort.csv", "--epochs=100000"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as first:
        try:
            next(line for line in first.stderr if line.startswith("Epoch 1/"))
            with pytest.raises(SystemExit, match="Another run is writing"):
                run(epochs=100000)
        finally:
            first.kill()
