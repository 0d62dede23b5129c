"""Each fact and each row reaches the nodule and the patient that it was meant for."""

import json

import openpyxl
import pytest
from support.scans import LARGE, SMALL, cropped, dicom_slices, write_dicom

from monai_nodule import read_cohort


@pytest.fixture
def score(run, tmp_path, phantom_file):
    """Scores a table in which {ct} is the phantom, and {large} and {small} are its nodules' positions."""

    def score(lines, *flags, scan=()):
        places = {name: "{},{},{}".format(*point.position) for name, point in (("large", LARGE), ("small", SMALL))}
        (table := tmp_path / "table.csv").write_text("\n".join(lines).format(ct=phantom_file, **places))
        status, out, err = run("score", *scan, table, "--json", *flags)
        return json.loads(out) if out else (status, err)

    return score


@pytest.fixture
def series(phantom, tmp_path):
    def series(folder, **tags):
        slices = dicom_slices(*cropped(*phantom, LARGE.position), **tags)
        write_dicom(tmp_path / folder, slices, prefix=f"S{tags.get('SeriesNumber', 2)}-")

    return series


@pytest.mark.parametrize("second", ["B", "A"], ids=["two patients", "one patient"])
def test_a_flag_for_a_name_that_two_rows_have_is_refused(score, second):
    table = ["name,patient_id,image,l,p,s", "n,A,{ct},{small}", f"n,{second},{{ct}},{{large}}"]
    status, err = score(table, "--benign-sign=n=calcification")
    assert status == 2 and "ambiguous" in err


@pytest.mark.parametrize("rows", [2, 1])
@pytest.mark.parametrize("cohort", [False, True])
def test_a_row_wins_over_a_flag_for_all(score, phantom_file, cohort, rows):
    table = ["name,l,p,s,nodule_history,image", "a,{large},growing,{ct}", "b,{small},,{ct}"][: rows + 1]
    result = score(table, "--setting=follow-up", "--nodule-history=stable", scan=[] if cohort else [phantom_file])
    assert [nodule["facts"]["nodule_history"] for nodule in result["nodules"]] == ["growing", "stable"][:rows]
    assert result["patients"][0]["lung_rads"] == "4B"


def test_what_one_row_says_of_the_patient_wins_over_a_flag_in_all_rows(score):
    result = score(["image,l,p,s,age", "{ct},{small},12", "{ct},{large},"], "--setting=baseline", "--age=60")
    assert [(nodule["facts"]["age"], nodule["lung_rads"]) for nodule in result["nodules"]] == [(12, None)] * 2


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (["P1,{ct},{small}", ",{ct},{large}"], "suspicious"),
        ([",{ct},{large}", "P1,{ct},{small}"], "suspicious"),
        (["P1,{ct},{small}", ",,{large}"], "incomplete"),
    ],
    ids=["first row", "last row", "image merged too"],
)
def test_an_id_in_one_row_holds_for_its_scan(score, rows, verdict):
    (patient,) = score(["patient_id,image,l,p,s", *rows])["patients"]
    assert (patient["patient_id"], patient["verdict"], patient["marked"]) == ("P1", verdict, 2)


def test_a_failed_look_up_is_no_patient(score, phantom_file, tmp_path):
    (tmp_path / "other.nii").write_bytes(phantom_file.read_bytes())
    patients = score(["patient_id,image,l,p,s", "#N/A,{ct},{small}", "#N/A,other.nii,{large}"])["patients"]
    assert [(patient["patient_id"], patient["marked"]) for patient in patients] == [(None, 1)] * 2


def test_ids_that_differ_in_their_cells_format_stay_apart(phantom_file, tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["patient_id", "image", "l", "p", "s"])
    for row, form in enumerate(['"A-"000', r"\B\-000"], 2):
        sheet.append([1, str(phantom_file), *SMALL.position])
        sheet.cell(row, 1).number_format = form
    book.save(tmp_path / "cohort.xlsx")
    assert [mark.patient_id for mark in read_cohort(tmp_path / "cohort.xlsx")] == ["A-001", "B-001"]


def test_an_outline_that_is_given_back_as_a_mask_is_not_replaced(run, score, phantom_file, tmp_path):
    score(["image,l,p,s", "{ct},{large}"], "--out", tmp_path / "out")
    before = (outline := tmp_path / "out" / "outlines" / "1.nii.gz").read_bytes()
    (table := tmp_path / "masks.csv").write_text(
        f"image,mask,l,p,s\n{phantom_file},,-70,-15,25\n{phantom_file},{outline},,,"
    )
    status, _, err = run("score", table, "--out", tmp_path / "out", "--overwrite")
    assert status == 2 and "is a mask of this cohort" in err and outline.read_bytes() == before


def test_a_row_that_two_ids_could_mean_is_not_guessed(score):
    result = score(["patient_id,image,l,p,s", "A,{ct},{small}", "B,{ct},{small}", ",{ct},{large}"])
    assert result["nodules"][2]["status"] == "unreadable" and "no patient_id" in result["nodules"][2]["message"]


@pytest.mark.parametrize("tags", [{"PatientID": "P2"}, {"PatientSex": "F"}, {}])
def test_one_id_for_two_peoples_scans_is_refused(score, series, tags):
    series("a", PatientSex="M")
    series("b", **tags)
    nodules = score(["patient_id,image,l,p,s", "X,a,{large}", "X,b,{large}", "Y,b,{large}"])["nodules"]
    assert [nodule["status"] for nodule in nodules] == ["unreadable" if tags else "scored"] * 2 + ["scored"]
    assert not tags or "DICOM headers differ" in nodules[0]["message"]


def test_two_series_of_one_folder_are_two_scans(score, series):
    series("ct", SeriesNumber=2)
    series("ct", SeriesNumber=3)
    result = score(["image,series,l,p,s", "ct,2,{large}", "./ct/,3,{large}"])
    assert [patient["marked"] for patient in result["patients"]] == [2]
    assert [nodule["series"] for nodule in result["nodules"]] == ["2", "3"]
    series("ct", SeriesNumber=4, PatientID="P2")
    mixed = score(["image,series,l,p,s", "ct,2,{large}", "ct,4,{large}"])
    assert {nodule["status"] for nodule in mixed["nodules"]} == {"unreadable"}


def test_contradictions_are_not_passed_over(score):
    table = ["name,image,l,p,s,age", "a,{ct},{small},12", "b,{ct},{large},60"]
    assert "contradict one another" in score(table)["warnings"][0]
    assert "given twice" in score(table, "--nodule-history=a=new", "--nodule-history=a=stable")[1]


def test_a_link_to_a_scan_is_that_scan(score, phantom_file, tmp_path):
    (tmp_path / "link.nii").symlink_to(phantom_file)
    assert [p["verdict"] for p in score(["image,l,p,s", "{ct},{large}", "link.nii,{small}"])["patients"]] == [
        "suspicious"
    ]
