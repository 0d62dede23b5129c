"""What the bundles' training configs do under MONAI's command, and what they hand to the trained bundle."""

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow
from monai.bundle import run as run_bundle
from support.cohorts import write_cohort

from monai_nodule import Scorer, read_cohort
from monai_nodule.bundle.outputs import AllOutputs, LogitLoss
from monai_nodule.bundle.transforms import NoduleCubed
from monai_nodule.cohorts.labels import read_cases
from monai_nodule.evaluation.cross_fitting import fit
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.sampling.example import Example
from monai_nodule.scoring.bundles import TRAINING, Bundle, find_bundle, models_in
from monai_nodule.scoring.models import Models


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), 6)


def options(model, cohort, out, **more):
    root = find_bundle(model).root
    paths = {"config_file": root / TRAINING, "bundle_root": root, "dataset_dir": cohort.parent, "output_dir": out}
    return {key: str(path) for key, path in paths.items()} | {"cohort": cohort.name, "device": "cpu"} | more


@pytest.mark.parametrize("model", models_in())
def test_monai_finds_each_property_of_a_training_workflow(model, cohort, tmp_path):
    workflow = ConfigWorkflow(workflow_type="train", **options(model, cohort, tmp_path, **{"train#handlers": []}))
    workflow.initialize()
    assert workflow.check_properties() == []
    workflow.finalize()


@pytest.mark.parametrize("model", ["mcn", "rgd"])
@pytest.mark.parametrize("section", ["train", "validate"])
def test_the_window_reaches_the_patches(model, section, cohort, tmp_path):
    peaks = []
    for window in ([-1000, 600], [-1000, 2200]):
        workflow = ConfigWorkflow(**options(model, cohort, tmp_path, fold=0, folds=2, **{"settings#window": window}))
        dataset = workflow.parser.get_parsed_content(f"{section}#dataset")
        if section == "train":
            dataset.transform.set_random_state(0)
        sample = dataset[0][0] if section == "train" else dataset[0]
        peaks.append(sample["image"][0].max())
    assert 0.4 < peaks[0] < 1 and peaks[1] == pytest.approx(peaks[0] / 2, rel=1e-4)


def test_overrides_of_the_window_and_the_network_reach_the_trained_bundle(cohort, tmp_path):
    overrides = {"settings#window": [-800, 200], "network_def#fusion": "@widths", "widths": [12, 8, 4]}
    run_bundle(**options("mcn", cohort, tmp_path, epochs=1, **overrides))
    trained = Bundle.read(tmp_path / "lung_nodule_mcn")
    assert trained.settings["window"] == [-800, 200] and trained.config["widths"] == [12, 8, 4]
    fast, through_monai = (
        Scorer(bundles=tmp_path, device=device).score_cohort(read_cohort(cohort)[:1]).nodules[0].score
        for device in ("cpu", "torch-cpu")
    )
    assert fast == pytest.approx(through_monai, abs=1e-3)


def test_the_combined_bundles_config_fits_what_train_fits(cohort, tmp_path):
    cases, parts = read_cases(cohort), {model: find_bundle(model) for model in ("outline", "rgd", "mcn")}
    predictions = Observations(cases, np.zeros(len(cases), int), observe(cases, Models(parts, "cpu"), ["click"]))
    predictions.write(tmp_path / "out_of_fold.csv")
    expected = fit(predictions, "combined").logits(predictions, "click")
    for name, table in (("scored", None), ("stored", str(tmp_path / "out_of_fold.csv"))):
        run_bundle(**options("combined", cohort, tmp_path / name, out_of_fold=table))
        bundles = find_bundle("combined", tmp_path / name).with_dependencies()
        assert all(bundle.root.is_relative_to(tmp_path / name) for bundle in bundles.values())
        logits = [row.values["combined"] for row in observe(cases, Models(bundles, "cpu"), ["click"]).values()]
        assert logits == pytest.approx(expected, abs=0.01) and np.ptp(expected) > 0.2


def test_the_combination_reports_on_a_fold_and_refuses_one_label(cohort, tmp_path):
    workflow = ConfigWorkflow(**options("combined", cohort, tmp_path, fold=0, folds=3))
    workflow.initialize()
    workflow.run()
    assert workflow.parser.get_parsed_content("validate#evaluator").state.metrics == {"val_auc": 1.0}
    (benign := cohort.with_name("benign.csv")).write_text(cohort.read_text().replace("5 4 4", "1 1 1"))
    with pytest.raises(SystemExit, match="needs a malignant and a benign nodule"):
        run_bundle(**options("combined", benign, tmp_path))


def test_a_stock_network_and_loss_train_on_the_cube():
    hu = np.arange(8, dtype=np.int16).reshape(2, 2, 2)
    sample = NoduleCubed()({"example": Example(hu, hu > 5, hu < 0, target=0.75)})
    assert sample["image"].tolist() == [hu.tolist()] and sample["mask"].sum() == 2 and sample["label"] == 0.75
    outputs = AllOutputs(torch.nn.Identity())(torch.tensor([[0.0], [np.log(3)]]))
    loss = LogitLoss(torch.nn.BCEWithLogitsLoss())(outputs, torch.tensor([1.0, 0.0]))
    assert loss.item() == pytest.approx((np.log(2) + np.log(4)) / 2)
