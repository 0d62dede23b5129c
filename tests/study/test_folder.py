"""A study into a folder that holds something already."""

import shutil

import pytest
from support.cohorts import as_version_0_1_0, visible_files, with_labels_swapped, write_cohort

from monai_nodule import Scorer, read_cohort
from monai_nodule.cli.main import main


def study(cohort, out, *options):
    return main(["study", str(cohort), "--folds=2", "--epochs=1", "--jobs=1", "--out", str(out), *map(str, options)])


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """With its labels the wrong way round, which a study doesn't refuse."""
    cohort = with_labels_swapped(write_cohort(tmp_path_factory.mktemp("cohort"), 8))
    assert study(cohort, cohort.parent / "out", "--only=headline") == 0
    return cohort


def test_a_study_of_swapped_labels_says_so_and_its_bundles_give_no_verdict(cohort):
    assert "wrong way round" in (cohort.parent / "out" / "report.html").read_text()
    for nodule in Scorer(bundles=cohort.parent / "out" / "run").score_cohort(read_cohort(cohort)).nodules:
        assert nodule.verdict == "uncertain" and "wrong way round" in nodule.warnings[0]


@pytest.mark.parametrize("age", [lambda folder: None, as_version_0_1_0], ids=["current", "0.1.0"])
def test_a_new_report_takes_away_the_old_ones_files_and_no_others(cohort, tmp_path, age):
    age(out := shutil.copytree(cohort.parent / "out", tmp_path / "out"))
    users = {out / "tables" / "mine.csv": b"mine", out / "figures" / "mine.png": b"mine"}
    for path, content in users.items():
        path.write_bytes(content)
    assert study(cohort, out, "--only=subgroups") == 0
    left = visible_files(out / "tables") | visible_files(out / "figures")
    assert users.items() < left.items() and [path.name for path in left.keys() - users] == [
        "auc-by-subgroup-rgds-rule.csv"
    ]


@pytest.mark.parametrize("names", [["report.html"], ["study.json"], ["study.json", "report.html"], ["run/figures.md"]])
def test_a_users_file_in_the_way_is_refused(cohort, tmp_path, names, capsys):
    (tmp_path / "run").mkdir()
    for name in names:
        (tmp_path / name).write_text("{}")
    assert study(cohort, tmp_path) == 2 and "would be replaced" in capsys.readouterr().err
    assert visible_files(tmp_path) == {tmp_path / name: b"{}" for name in names}


def test_a_run_whose_scans_have_changed_is_not_studied(cohort, tmp_path, capsys):
    options, scan = ("--only=subgroups", "--run", cohort.parent / "out" / "run"), cohort.parent / "1.nii"
    before = scan.read_bytes()
    scan.write_bytes((cohort.parent / "3.nii").read_bytes())
    status = study(cohort, tmp_path, *options)
    scan.write_bytes(before)
    assert status == 2 and "scans or masks" in capsys.readouterr().err
    assert study(cohort, tmp_path, *options) == 0
