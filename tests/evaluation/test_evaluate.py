import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cohorts import write_cohort
from support.results import rows_of

from monai_nodule import InputError, Result, Scorer
from monai_nodule.cli.main import main
from monai_nodule.cohorts.labels import read_cases_to_evaluate
from monai_nodule.evaluation import report
from monai_nodule.evaluation.performance import Performance
from monai_nodule.evaluation.subgroups import subgroups_by_column
from monai_nodule.points.table import Record
from monai_nodule.scoring.bundles import SHIPPED, find_bundle
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.result import Model

SEEN = min(find_bundle("mcn").trained_on)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The odd scans have the large nodules. Of these, 5 is labelled benign, and the small 4 malignant."""
    path = write_cohort(tmp_path_factory.mktemp("cohort"), 6)
    rows = [f"n{n},p{n},{n}.nii,{n}-mask.nii,25,25,25,{label},{'AB'[n > 3]}" for n, label in enumerate("010110")]
    rows[4] = rows[4].replace("n4,p4", f"<b>n4,{SEEN}")
    rows += ["gone,p6,gone.nii,,1,2,3,1,B", "unlabelled,p0,0.nii,,25,25,25,,A"]
    path.write_text("\n".join(["name,patient_id,image,mask,l,p,s,malignant,Site ID", *rows]))
    return path


def evaluate(cohort, out, *words):
    return main(["evaluate", str(cohort), "--out", str(out), *map(str, words)])


def tables_of(folder):
    found = re.findall(r"<h3>([^<]*)</h3>\s*<table>(.*?)</table>", (folder / "report.html").read_text(), re.DOTALL)
    return {
        title: [list(map(html.unescape, re.findall("<td>(.*?)</td>", row))) for row in body.split("<tr>")[2:]]
        for title, body in found
    }


def performance_of(tmp_path, rows):
    """Each row is a patient, a label, a score and a size score."""
    lines = [f"{patient},{number}.nii,0,0,0,{label}" for number, (patient, label, *_) in enumerate(rows)]
    (tmp_path / "made.csv").write_text("\n".join(["patient_id,image,l,p,s,malignant", *lines]))
    cases, refused = read_cases_to_evaluate(tmp_path / "made.csv"), Nodule(name="", image="", status="too_large")
    nodules = []
    for case, (*_, score, size) in zip(cases, rows, strict=True):
        nodule = replace(refused, image=case.mark.image, patient_id=case.mark.patient_id)
        verdict = score and ("suspicious" if score > 0.5 else "low_suspicion")
        nodules.append(
            replace(nodule, status="scored", score=score, size_score=size, verdict=verdict) if score else nodule
        )
    return Performance(cases, Result(Model("mcn", "1", ""), nodules), {"mcn": find_bundle("mcn")})


def test_the_report_counts_every_row_without_torch(cohort, tmp_path):
    code = "import sys; from monai_nodule.cli.main import main; print(main(sys.argv[1:]), *sys.modules)"
    command = [sys.executable, "-c", code, "evaluate", cohort, "--out", tmp_path, "--device=cpu"]
    status, *modules = (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")[-2].split()
    )
    assert status == "1" and not {"torch", "monai"} & set(modules)
    page, tables, rows = (tmp_path / "report.html").read_text(), tables_of(tmp_path), rows_of(tmp_path / "scores.csv")
    assert tables["Nodules by verdict and label"][-2:] == [
        ["Not scored: unreadable", "1", "0", "0", "1"],
        ["All", "4", "3", "1", "8"],
    ]
    assert [row[0] for row in tables["AUC"]] == ["Size alone", "RGD", "3D-MCN", "Combined"]
    for row, column in zip(tables["AUC"], ["size_score", "score_rgd", "score_mcn", "score"], strict=True):
        pairs = [float(rows[a][column]) - float(rows[b][column]) for a in (1, 3, 4) for b in (0, 2, 5)]
        assert row[1].startswith(f"{np.mean(np.sign(pairs) + 1) / 2:.3f} (")
    assert [row[:6] for row in tables["By Site ID"]] == [
        ["A", "4", "2", "2", "0", "1.000"],
        ["B", "3", "2", "1", "1", "0.000"],
    ]
    assert "1 of these 7 patients were among" in page
    assert [row[:2] for row in tables["By whether the weights were trained on the patient"]] == [
        ["no", "6"],
        ["yes", "1"],
    ]
    assert re.findall(r"<strong>(.*?)</strong>", page)[::3] == ["&lt;b&gt;n4", "n5"]
    assert (page.count("<img"), page.count("<image")) == (2, 18)
    assert tables["Not scored: 1 of 1 listed"][0][:3] == ["7", "gone", "malignant"]


def test_the_figures_are_those_worked_out_by_hand(tmp_path):
    rows = [("a", 1, 0.9, 0.8), ("b", 1, 0.3, 0.1), ("c", 0, 0.4, 0.5), ("d", 0, 0.2, 0.2), ("e", 1, None, None)]
    performance = performance_of(tmp_path, [*rows, ("f", "", 0.8, 0.8)])

    def values(table):
        return [[cell.partition(" ")[0] for cell in row[1:]] for row in table.rows]

    assert values(performance.discrimination()) == [["0.500", "", "0.583"], ["0.750", "0.250", "0.833"]]
    assert values(performance.calibration())[1][:2] == [f"{(0.01 + 0.49 + 0.16 + 0.04) / 4:.3f}", "-0.050"]
    assert values(performance.decisions()) == [["0.333", "1.000", "1.000"], ["0.667", "1.000", "1.000"]]
    assert [row for row, _ in performance.worst(1, 6)] == [2, 1]


def test_copies_of_a_patients_nodule_narrow_no_interval(tmp_path):
    rng = np.random.default_rng(0)
    rows = [(f"p{n}", n % 2, 0.2 * (n % 2) + rng.uniform(0.1, 0.7), rng.random()) for n in range(30)]
    variants = rows, rows * 4, [("", *row[1:]) for row in rows * 4]
    once, copied, apart = (performance_of(tmp_path, variant).discrimination().rows[1][1] for variant in variants)
    assert copied == once and float(apart.split()[1][1:]) > float(once.split()[1][1:]) + 0.03


def test_ones_own_bundle_needs_no_fit_of_size(cohort, tmp_path):
    bundle = shutil.copytree(SHIPPED / "lung_nodule_mcn", tmp_path / "mine" / "lung_nodule_mcn")
    (bundle / "models" / "size_alone.json").unlink()
    (bundle / "models" / "calibration.json").write_text(json.dumps({"slope": 0}))
    moved = shutil.copy(cohort, tmp_path)
    assert evaluate(moved, tmp_path / "out", "--bundles", bundle.parent, "--from=mask", "--images", cohort.parent) == 1
    rows, tables = rows_of(tmp_path / "out" / "scores.csv"), tables_of(tmp_path / "out")
    pairs = [float(rows[a]["long_axis_mm"]) - float(rows[b]["long_axis_mm"]) for a in (1, 3, 4) for b in (0, 2, 5)]
    assert [row[1][:5] for row in tables["AUC"]] == [f"{np.mean(np.sign(pairs) + 1) / 2:.3f}", "0.500"]
    assert rows[0]["outline_source"] == "mask" and [row[0] for row in tables["Calibration"]] == ["3D-MCN"]


def test_it_resumes_and_replaces_only_its_own_files(cohort, tmp_path, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(report, "as_html", interrupt)
        assert evaluate(cohort, tmp_path, "--model=mcn") == 130
    assert [path.name for path in tmp_path.iterdir()] == [".progress"]
    names, score = [], Scorer._score_mark
    monkeypatch.setattr(
        Scorer, "_score_mark", lambda self, mark, *more: names.append(mark.name) or score(self, mark, *more)
    )
    assert evaluate(cohort, tmp_path, "--model=mcn") == 1 and names == ["gone"]
    (tmp_path / "notes.txt").write_text("mine")
    assert evaluate(cohort, tmp_path) == 2 and "--overwrite" in capsys.readouterr().err
    assert evaluate(cohort, tmp_path, "--model=mcn", "--overwrite", "--by", "Name") == 1
    assert "By name" in tables_of(tmp_path) and (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / "report.html").write_text("mine")
    assert evaluate(cohort, tmp_path, "--overwrite") == 2 and "is in the way" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(("image", "status"), [("1.nii", 0), ("gone.nii", 2)])
def test_a_cohort_with_one_label_gets_counts_and_no_auc(cohort, tmp_path, image, status):
    (tmp_path / "one.csv").write_text(f"image,l,p,s,ratings\n{image},25,25,25,5 4\n")
    assert evaluate(tmp_path / "one.csv", tmp_path, "--model=mcn", "--images", cohort.parent) == status
    tables = tables_of(tmp_path)
    assert tables["AUC"][1][1:] == ["n/a"] * 3 and tables["Nodules by verdict and label"][-1][1:3] == ["1", "0"]


@pytest.mark.parametrize(
    ("column", "cell", "words", "cause"),
    [
        ("outcome", "1", [], "has no labels"),
        ("malignant", "2", [], "line 2 needs 'malignant'"),
        ("malignant", "maybe", [], "expected a number"),
        ("malignant", "1", ["--by=site"], "no such column"),
        ("malignant", "1", ["--model=outline"], "gives no score"),
    ],
)
def test_bad_input_gets_one_line_before_any_scoring(tmp_path, capsys, column, cell, words, cause):
    (tmp_path / "bad.csv").write_text(f"image,l,p,s,{column}\nct.nii,1,2,3,{cell}\n")
    assert evaluate(tmp_path / "bad.csv", tmp_path / "out", *words) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1) and cause in err and not (tmp_path / "out").exists()


def split(texts):
    return subgroups_by_column([Record({"x": text}, "", titles={"x": "X"}) for text in texts], ["X"])["X"]


def test_numbers_are_cut_into_thirds_and_codes_are_kept_in_order():
    assert list(split([*map(str, range(1, 31)), ""])) == ["1 to 10", "11 to 20", "21 to 30", "(blank)"]
    assert list(split(["10", "", "b", "9", "007"])) == ["007", "9", "10", "b", "(blank)"]
    with pytest.raises(InputError, match="limit of 200"):
        split([f"site {number}" for number in range(201)])


@given(st.lists(st.integers(-30, 30).map(str) | st.just(""), min_size=40) | st.lists(st.text(max_size=3), min_size=1))
def test_each_row_is_in_one_subgroup(texts):
    assert (sum(rows.astype(int) for rows in split(texts).values()) == 1).all()
