import json

import numpy as np
import pytest
import SimpleITK as sitk
from support.results import rows_of
from support.scans import LARGE, SMALL

from monai_nodule import InputError, Point, open_scan, save_result
from monai_nodule.reports import folder
from monai_nodule.reports.terminal import as_table

NAMES = ["=1+1", "../Ø13", "a\n\x1b[2J<b>"]


@pytest.fixture(scope="module")
def result(scorer, phantom_file):
    places = [LARGE.position, (0, 0, 900), SMALL.position]
    return scorer.score(
        open_scan(phantom_file), [Point(name, lps=lps) for name, lps in zip(NAMES, places, strict=True)]
    )


def files(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_an_outline_opens_in_the_right_place_in_another_viewer(result, tmp_path):
    save_result(result, tmp_path)
    assert sorted(files(tmp_path)) == ["outlines/1.nii.gz", "outlines/3.nii.gz", "scores.csv", "scores.json"]
    nodule = json.loads((tmp_path / "scores.json").read_bytes())["nodules"][0]
    image = sitk.ReadImage(str(tmp_path / nodule["outline"]))
    middle = np.argwhere(sitk.GetArrayFromImage(image).T).mean(axis=0)
    assert image.TransformContinuousIndexToPhysicalPoint(middle.tolist()) == pytest.approx(
        nodule["centre_lps"], abs=0.2
    )


def test_names_stay_text(result, tmp_path):
    save_result(result, tmp_path)
    rows = rows_of(tmp_path / "scores.csv")
    assert [row["name"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert (float(rows[0]["score"]), rows[1]["score"], rows[2]["l"]) == (result.nodules[0].score, "", "-70.0")
    assert "\x1b" not in as_table(result)


def test_every_report_says_what_the_score_means(result, tmp_path):
    save_result(result, tmp_path)
    for text in (" ".join(as_table(result).split()), rows_of(tmp_path / "scores.csv")[0]["note"]):
        assert "not the probability of cancer" in text and "for research use" in text


def test_results_are_replaced_only_when_asked_and_then_wholly(result, tmp_path):
    save_result(result, tmp_path)
    (tmp_path / "outlines" / "mine.nii.gz").write_text("mine")
    shorter = type(result)(result.model, result.nodules[:1])
    with pytest.raises(InputError, match="--overwrite"):
        save_result(shorter, tmp_path)
    save_result(shorter, tmp_path, overwrite=True)
    assert sorted(files(tmp_path / "outlines")) == ["1.nii.gz", "mine.nii.gz"]


def test_a_full_disk_leaves_the_earlier_result(result, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    save_result(result, tmp_path)
    before = files(tmp_path)
    monkeypatch.setattr(folder, "write_json", full)
    with pytest.raises(OSError, match="No space"):
        save_result(type(result)(result.model, result.nodules[2:]), tmp_path, overwrite=True)
    assert files(tmp_path) == before


def test_each_model_has_its_column_even_if_nothing_was_scored(scorer, phantom_file, tmp_path):
    save_result(scorer.score(open_scan(phantom_file), [Point(lps=(0, 0, 900))]), tmp_path)
    (row,) = rows_of(tmp_path / "scores.csv")
    assert [name for name in row if name.startswith("score")] == ["score", "score_rgd", "score_mcn"]
