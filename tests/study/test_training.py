import pytest
from support.cohorts import write_cohort
from support.results import rows_of

from monai_nodule import Scorer, read_cohort
from monai_nodule.cli.main import main


def test_training_ends_in_calibrated_bundles_that_score(tmp_path, capsys):
    cohort, out = write_cohort(tmp_path / "cohort"), tmp_path / "run"
    arguments = ["train", str(cohort), "--model", "combined", "--folds", "2", "--out", str(out), "--epochs"]
    assert main([*arguments, "3"]) == 0
    figures = capsys.readouterr().out
    assert "| Combined |" in figures and "the shipped network's" in figures
    assert len(rows_of(out / "out_of_fold.csv")) == 12 * 3

    own, shipped = (scorer.score_cohort(read_cohort(cohort)).nodules for scorer in (Scorer(bundles=out), Scorer()))
    assert min(nodule.score for nodule in own[1::2]) > max(nodule.score for nodule in own[::2])
    assert own[0].scores != shipped[0].scores and not own[1].warnings
    assert not any(b"secret" in path.read_bytes() for path in out.glob("lung_nodule_*/*/*"))
    assert main([*arguments, "4"]) == 2
    assert "other settings" in capsys.readouterr().err


@pytest.mark.parametrize(("patients", "old", "new"), [(3, "", ""), (12, "5 4 4", "1 1 1")])
def test_a_cohort_that_cannot_work_is_refused_before_training(tmp_path, capsys, patients, old, new):
    cohort = write_cohort(tmp_path, patients)
    cohort.write_text(cohort.read_text().replace(old, new))
    assert main(["train", str(cohort), "--model", "mcn", "--out", str(tmp_path / "run")]) == 2
    assert "can't fill 5 folds" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
