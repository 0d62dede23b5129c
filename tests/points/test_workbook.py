import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_nodule import InputError, Point, read_cohort, read_points
from monai_nodule.points import workbook

HEADER = ["Name", "L (mm)", "P (mm)", "S (mm)"]


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book, folder, *replacements):
    """openpyxl calculates nothing, so what a spreadsheet would add is put into the sheet's XML."""
    book.save(folder / "plain.xlsx")
    with zipfile.ZipFile(folder / "plain.xlsx") as plain, zipfile.ZipFile(folder / "Nodules.XLSX", "w") as changed:
        for name in plain.namelist():
            content = plain.read(name).replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>")
            for old, new in replacements:
                content = content.replace(old, new)
            changed.writestr(name, content)
    return folder / "Nodules.XLSX"


@given(st.lists(st.tuples(st.text("aØ<b>=/ 07", max_size=6), st.tuples(*[st.floats(-3000, 3000)] * 3)), min_size=1))
def test_any_points_survive_a_workbook(tmp_path_factory, rows):
    book = book_of(Nodules=[["My nodules"], [], HEADER, *([name, *lps] for name, lps in rows)])
    points = read_points(saved(book, tmp_path_factory.mktemp("book")))
    assert [point.name.strip() for point in points] == [name.strip() for name, _ in rows]
    assert [point.position for point in points] == [pytest.approx(lps) for _, lps in rows]


def test_ids_keep_their_zeros_and_numbers_may_be_text(tmp_path):
    book = book_of(A=[HEADER, ["007", "1,5", -2, 3.0], [7, 1.5, "-2", 3, None, "a note"], [7.0, 1.5, -2, 3]])
    book["A"]["A3"].number_format = "000"
    book["A"]["B3"].number_format = "0"
    assert read_points(saved(book, tmp_path)) == [Point(name, lps=(1.5, -2, 3)) for name in ("007", "007", "7")]


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    rows = [
        ["Cohort 2024"],
        ["Patient ID", "Image", "Position", None, None, "Age"],
        [None, None, "l", "p", "s"],
        ["007", "a.nii", 1, 2, 3, 61],
        [None, None, 4, 5, 6],
        [None, "b.nii", 7, 8, 9],
        [None, "c.nii", 7, 8, 9],
    ]
    book = book_of(A=rows)
    for cells in ("A1:F1", "A2:A3", "B2:B3", "C2:E2", "F2:F3", "A4:A6", "B4:B5", "F4:F6"):
        book["A"].merge_cells(cells)
    marks = read_cohort(saved(book, tmp_path))
    assert [(mark.patient_id, mark.image, mark.facts.age, mark.point.position[0]) for mark in marks] == [
        ("007", "a.nii", 61, 1),
        ("007", "a.nii", 61, 4),
        ("007", "b.nii", 61, 7),
        (None, "c.nii", None, 7),
    ]


def test_a_formula_counts_by_its_result_and_is_refused_without_one(tmp_path):
    book = book_of(A=[[*HEADER, "unused"], ["=1+1", "=3/2", -2, 3, "=B2*2"], ["Mean", "=AVERAGE(B2)", 0, 0]])
    with pytest.raises(InputError, match="sheet 'A', row 2, column l, holds a formula without its result"):
        read_points(saved(book, tmp_path))
    calculated = saved(book, tmp_path, (b"<f>3/2</f><v/>", b"<f>3/2</f><v>1.5</v>"))
    assert read_points(calculated) == [Point("=1+1", lps=(1.5, -2, 3))]


def test_of_several_sheets_one_must_hold_the_table(tmp_path):
    book = book_of(Notes=[["Read me"]], New=[HEADER, ["a", 1, 2, 3]], Old=[HEADER, ["b", 4, 5, 6]])
    with pytest.raises(InputError, match="in each of the sheets 'New', 'Old'"):
        read_points(saved(book, tmp_path))
    book["Old"].sheet_state = "hidden"
    assert read_points(saved(book, tmp_path)) == [Point("a", lps=(1, 2, 3))]


def test_a_wrong_stated_size_loses_no_row(tmp_path):
    path = saved(book_of(A=[HEADER, ["a", 1, 2, 3], ["b", 4, 5, 6]]), tmp_path, (b'ref="A1:D3"', b'ref="A1:D2"'))
    assert [point.name for point in read_points(path)] == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["x", "y", "z"], [1, 2, 3]], "state no frame"),
        ([HEADER, ["a", 1, "#DIV/0!", 3]], "row 2, column p: expected a number"),
        ([HEADER, *[["a", 1, 2, 3]] * 10_050], "more rows than the limit of 10,000"),
        ([], "no header"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_points(saved(book_of(A=rows), tmp_path))


@pytest.mark.parametrize(("limit", "cause"), [("MAX_BYTES", "unpacks to more than"), ("MAX_CELLS", "more cells than")])
def test_a_workbook_past_a_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(workbook, limit, 6)
    with pytest.raises(InputError, match=f"{cause} the limit"):
        read_cohort(saved(book_of(A=[HEADER, ["a", 1, 2, 3]]), tmp_path))


def test_what_is_no_workbook_is_named(tmp_path):
    (tmp_path / "a.xlsx").write_text("l,p,s\n1,2,3\n")
    with pytest.raises(InputError, match=r"Can't read .*a\.xlsx"):
        read_points(tmp_path / "a.xlsx")
