import json
import shutil

import pytest
from support.results import rows_of

from monai_nodule import Scorer, read_cohort
from monai_nodule.cli.score import join_values
from monai_nodule.scoring.bundles import SHIPPED

PARAMETERS = "setting: {label: 7, additionalInfo: true%s}\nfeatureClass: {firstorder: [Mean], shape: [VoxelVolume]}\n"


@pytest.fixture
def cohort(phantom_file, tmp_path):
    rows = [
        "Name,image,L (mm),p,s,Site ID,Score,cohort_score,texture,=note,,days",
        f"a,{phantom_file},68,10,10,007,high,1,solid,=1+1,x,3",
        "b,gone.nii,1,2,3,010,low,2,,Ø,,4",
    ]
    (tmp_path / "cohort.csv").write_text("\n".join(rows), encoding="utf-8")
    return tmp_path / "cohort.csv"


@pytest.fixture
def parameters(tmp_path):
    pytest.importorskip("radiomics", reason="needs the radiomics extra")
    (tmp_path / "params.yaml").write_text(PARAMETERS % "")
    return tmp_path / "params.yaml"


def test_other_columns_come_through_as_text_and_replace_none_of_ours(run, cohort, tmp_path):
    assert run("score", cohort, "--model=mcn", "--out", tmp_path / "out")[0] == 1
    scored, unreadable = rows_of(tmp_path / "out" / "scores.csv")
    titles = ["Site ID", "cohort_cohort_Score", "cohort_score", "cohort_texture", "'=note", "days"]
    assert list(scored)[:2] == ["row", "name"] and list(scored)[-7:] == ["format_version", *titles]
    assert [scored[title] for title in titles] == ["007", "high", "1", "solid", "'=1+1", "3"]
    assert [unreadable[title] for title in titles] == ["010", "low", "2", "", "Ø", "4"]
    assert float(scored["score"]) > 0.5 and float(scored["texture"]) > 4


def test_a_resumed_run_has_the_cells_as_they_are_now(scorer, cohort, tmp_path):
    scorer.score_cohort(read_cohort(cohort), resume_in=tmp_path)
    cohort.write_bytes(cohort.read_bytes().replace(b",007,", b",008,"))
    assert scorer.score_cohort(read_cohort(cohort), resume_in=tmp_path).nodules[0].columns["Site ID"] == "008"


def test_a_resumed_run_notices_an_edited_bundle(cohort, tmp_path):
    bundle = shutil.copytree(SHIPPED / "lung_nodule_mcn", tmp_path / "bundles" / "lung_nodule_mcn")
    assert Scorer(bundles=bundle).score_cohort(read_cohort(cohort), resume_in=tmp_path).nodules[0].score > 0.5
    (bundle / "models" / "calibration.json").write_text(json.dumps({"slope": 0, "intercept": 0}))
    assert Scorer(bundles=bundle).score_cohort(read_cohort(cohort), resume_in=tmp_path).nodules[0].score == 0.5


def test_pandas_gets_numbers_as_numbers_and_the_users_text_unchanged(scorer, cohort):
    result = scorer.score_cohort(read_cohort(cohort))
    table = result.to_pandas()
    assert table["score"].dtype == float and table["score"][0] == result.nodules[0].score
    assert table["score_rgd"].isna().tolist() == [False, True] and table["row"].tolist() == [1, 2]
    assert table["Site ID"].tolist() == ["007", "010"] and table["=note"][0] == "=1+1"


def test_the_bare_flag_takes_neither_the_scan_nor_the_points(tmp_path):
    (points := tmp_path / "boxes.json").write_text('[{"box": []}]')
    (settings := tmp_path / "settings.json").write_text('{"setting": {"binWidth": 5}}')
    for word in ("ct", "cohort.csv", str(points), "--json"):
        assert join_values(["--radiomics", word]) == ["--radiomics=", word]
    for word in ("params.yaml", str(settings)):
        assert join_values(["--radiomics", word, "ct"]) == ["--radiomics", word, "ct"]


def test_a_parameter_file_chooses_the_features(run, parameters, phantom_file):
    def features(*words):
        return json.loads(run("score", *words, "--lps=68,10,10", "--model=mcn", "--json")[1])["nodules"][0]["radiomics"]

    standard = features("--radiomics", phantom_file)
    assert len(standard) == 107 and features(phantom_file, "--radiomics") == standard
    chosen = {name: standard[name] for name in ("original_firstorder_Mean", "original_shape_VoxelVolume")}
    assert features("--radiomics", parameters, phantom_file) == chosen


def test_a_resumed_run_notices_changed_parameters_which_stop_no_score(parameters, cohort, tmp_path):
    def first():
        return Scorer("mcn", radiomics=parameters).score_cohort(read_cohort(cohort), resume_in=tmp_path).nodules[0]

    assert len(first().radiomics) == 2
    parameters.write_text(PARAMETERS % ", minimumROISize: 100000")
    nodule = first()
    assert (nodule.status, nodule.radiomics) == ("scored", {}) and "too small" in nodule.warnings[-1]


@pytest.mark.parametrize(
    ("content", "cause"), [("setting: {binWith: 5}", "binWith"), ("setting: [", "params.yaml"), (None, "not exist")]
)
def test_a_bad_parameter_file_gets_one_line(run, parameters, phantom_file, content, cause, caplog):
    parameters.write_text(content) if content else parameters.unlink()
    status, out, err = run("score", phantom_file, "--lps=68,10,10", "--radiomics", parameters)
    assert (status, out, err.count("\n"), caplog.text) == (2, "", 1, "") and cause in err
