"""Fits that rank backwards, or no better than chance."""

import json
import shutil

import pytest
import torch
from support.cohorts import with_labels_swapped, write_cohort

from monai_nodule import Scorer, read_cohort
from monai_nodule.cli.main import main
from monai_nodule.scoring.bundles import SHIPPED


@pytest.fixture
def cohort(tmp_path):
    return write_cohort(tmp_path)


def train(cohort, out, *options):
    return main(["train", str(cohort), "--folds=2", "--jobs=1", "--out", str(out), *map(str, options)])


def nodules(cohort, run):
    return Scorer(bundles=run).score_cohort(read_cohort(cohort)).nodules


@pytest.mark.parametrize("model", ["combined", "mcn"])
def test_recalibrating_on_swapped_labels_is_refused_and_the_folder_stays_free(cohort, tmp_path, model, capsys):
    run, options = tmp_path / "run", [f"--model={model}", "--start=recalibrate"]
    assert train(with_labels_swapped(cohort), run, *options) == 2
    assert "ranks backwards, with an out-of-fold AUC of 0.000" in capsys.readouterr().err
    assert not list(run.rglob("lung_nodule_*/"))
    assert train(cohort, run, *options) == 0
    assert {"low_suspicion", "suspicious"} <= {nodule.verdict for nodule in nodules(cohort, run)}


def test_a_network_that_learned_swapped_labels_is_refused_unless_the_user_vouches_for_them(cohort, tmp_path, capfd):
    command = with_labels_swapped(cohort), tmp_path / "run", "--model=mcn", "--epochs=20"
    assert train(*command) == 2 and "Size alone ranks backwards" in capfd.readouterr().err
    assert not list((tmp_path / "run").rglob("lung_nodule_*/"))
    assert train(*command, "--benign-are-larger") == 0 and "Epoch" not in capfd.readouterr().err
    small, large = nodules(cohort, tmp_path / "run")[:2]
    assert small.score > large.score


def test_a_combination_that_ranks_backwards_is_refused_though_its_parts_do_not(cohort, tmp_path, capsys):
    path = shutil.copytree(SHIPPED / "lung_nodule_combined", tmp_path / "mine") / "models" / "model.pt"
    weights = torch.load(path)
    weights["vectors"][0] *= -1
    torch.save(weights, path)
    assert (
        train(cohort, tmp_path / "run", "--model=combined", "--start=recalibrate", "--bundles", tmp_path / "mine") == 2
    )
    assert "Combined ranks backwards" in capsys.readouterr().err and not list((tmp_path / "run").glob("lung_nodule_*"))


def test_a_fit_that_may_be_chance_is_always_uncertain_until_it_is_recalibrated(cohort, tmp_path, capsys):
    header, *rows = cohort.read_text().splitlines()
    noise = tmp_path / "noise.csv"
    noise.write_text("\n".join([f"{header},malignant", *(f"{row},{n // 2 % 2}" for n, row in enumerate(rows))]))
    assert train(noise, tmp_path / "run", "--model=mcn", "--start=recalibrate") == 0
    assert "no better than chance" in capsys.readouterr().out
    for nodule in nodules(cohort, tmp_path / "run"):
        assert nodule.verdict == "uncertain" and "no better than chance" in nodule.warnings[0]
    assert train(cohort, tmp_path / "next", "--model=mcn", "--start=recalibrate", "--bundles", tmp_path / "run") == 0
    assert not any("chance" in str(nodule.warnings) for nodule in nodules(cohort, tmp_path / "next"))


def test_a_bundle_that_version_0_1_0_fitted_backwards_gives_no_verdict(cohort, tmp_path):
    root = shutil.copytree(SHIPPED / "lung_nodule_mcn", tmp_path / "mine")
    flat = {"slope": 1e-06, "intercept": 0.0, "low_below": 0.5, "suspicious_from": 0.5}
    (root / "models" / "calibration.json").write_text(json.dumps(flat))
    for nodule in nodules(cohort, root):
        assert nodule.verdict == "uncertain" and "ranked backwards" in nodule.warnings[0]
