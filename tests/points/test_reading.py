import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_nodule import InputError, Point, read_points

NODULES = [
    Point("left lower, large", lps=(72.01, 77.32, -191.14)),
    Point("Rundherd Ø13", lps=(23.72, -47.65, -172.51)),
    Point("=1+1", lps=(-47.17, -29.91, -169.25)),
]
FCSV_COLUMNS = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"


def read(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return read_points(folder / name)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def test_every_list_that_slicer_wrote_gives_the_same_points(data, caplog):
    paths = [path for path in (data / "points").iterdir() if "line" not in path.name and "roi" not in path.name]
    assert len(paths) == 9
    for path in paths:
        assert read_points(path) == NODULES, path.name
    assert caplog.text.count("Skipped 'not placed'") == 2


@pytest.mark.parametrize("name", ["slicer-line.mrk.json", "slicer-roi.mrk.json"])
def test_a_line_or_an_roi_is_one_nodule(data, name):
    (point,) = read_points(data / "points" / name)
    assert point.position == pytest.approx(NODULES[0].position, abs=1e-3)


names = st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" "), max_size=12).map(str.strip)
points = st.builds(lambda name, lps: Point(name, lps=lps), names, st.tuples(*[st.floats(-3000, 3000)] * 3))


@given(st.lists(points, min_size=1, max_size=5), st.booleans())
def test_any_points_survive_each_format(tmp_path_factory, points, ras):
    folder, frame = tmp_path_factory.mktemp("points"), "RAS" if ras else "LPS"
    rows = [(p.name, [-x if ras and axis < 2 else x for axis, x in enumerate(p.position)]) for p in points]
    control_points = [{"label": name, "position": position} for name, position in rows]
    files = {
        "F.mrk.json": json.dumps({"markups": [{"coordinateSystem": frame, "controlPoints": control_points}]}),
        "F.fcsv": f"# CoordinateSystem = {frame}\n{FCSV_COLUMNS}"
        + as_csv([1, *p, 0, 0, 0, 1, 1, 1, 0, n, "", ""] for n, p in rows),
        "luna.json": json.dumps(
            {"type": "Multiple points", "points": [{"name": p.name, "point": p.position} for p in points]}
        ),
        "F.csv": as_csv([["name", *frame], *([name, *position] for name, position in rows)]),
        "F.txt": as_csv([["label", *frame], *([n, *(str(x).replace(".", ",") for x in p)] for n, p in rows)], ";"),
    }
    for name, text in files.items():
        assert read(folder, name, text) == points, name


@pytest.mark.parametrize(
    ("text", "number"), [("-1,020.5", -1020.5), ("-1.020,5", -1020.5), ("1\xa0020", 1020), ("1,020", 1.02)]
)
def test_thousands(tmp_path, text, number):
    assert read(tmp_path, "a.csv", f"l;p;s\n1;2;{text}")[0].position == (1, 2, number)


def test_the_detection_bundles_boxes_are_read_by_their_centres(tmp_path):
    boxes = [
        {
            "label": [0, 0],
            "label_scores": [0.9, 0.1],
            "box": [[1.5, -2, 3, 8, 8, 6], [4, 5, 6, 3, 3, 3]],
            "image": "a.nii.gz",
        }
    ]
    assert read(tmp_path, "result.json", json.dumps(boxes)) == [Point(lps=(1.5, -2, 3)), Point(lps=(4, 5, 6))]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffMy nodules;;;\r\n;;;\r\n Name ; L (mm) ;P (mm);S (mm)\r\n007;1,5;-2;3\r\n;;;\r\n"),
        ("a.csv", "name,l,p,s\n007,1.5,-2,3\nMean,1.5,-2,3\n"),
        ("a.csv", "name,coordX,coordY,coordZ,label\n007,1.5,-2,3,1\n"),
        ("a.tsv", "label\tr\ta\ts\tdefined\n007\t-1.5\t2\t3\t1\nunplaced\t0\t0\t0\t0\n"),
        ("a.fcsv", f"# CoordinateSystem = 0\r\n{FCSV_COLUMNS}a,-1.5,2,3,0,0,0,1,1,1,0,007,,\r\n"),
        ("a.fcsv", f"# CoordinateSystem = 1\n{FCSV_COLUMNS}a,1.5,-2,3,0,0,0,1,1,1,0,007,,\n"),
        ("a.fcsv", f"# CoordinateSystem = LPS\n{FCSV_COLUMNS}a,1.5,-2,3,0,0,0,1,1,1,0,007,,\r,2,0\n"),
        ("a.fcsv", '# CoordinateSystem = LPS\r\r\n# columns = id,x,y,z,label\r\r\na,1.5,-2,3,"007\r",2\r\r\n'),
        ("a.fcsv", "# CoordinateSystem = LPS\r# columns = id,x,y,z,label\ra,1.5,-2,3,007\r"),
        ("nodule-locations.json", '{"type": "Multiple points", "points": [{"name": "007", "point": [1.5, -2, 3]}]}'),
        ("a.fcsv", "# columns = label,x,y,z,sel,vis\n007,-1.5,2,3,1,1\n"),
        (
            "a.mrk.json",
            '{"markups": [{"coordinateSystem": "LPS", "coordinateUnits": "um", '
            '"controlPoints": [{"label": "007", "position": [1500, -2000, 3000]}]}]}',
        ),
    ],
)
def test_other_spellings_of_one_point(tmp_path, name, text):
    assert read(tmp_path, name, text) == [Point("007", lps=(1.5, -2, 3))]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "x,y,z\n1,2,3\n", "state no frame.*l,p,s.*r,a,s.*i,j,k"),
        ("a.csv", "l,p,s\n1,2,abc\n", "line 2, column s: expected a number"),
        ("a.csv", "l,p,s\n1,5,2,5,3,5\n", "more cells than the header"),
        ("a.csv", "l,p,r,a,s\n1,2,1,2,3\n", "two positions that disagree"),
        ("a.csv", "seriesuid,coordX,coordY,coordZ\n1.2,1,2,3\n1.3,1,2,3\n", "several scans"),
        ("a.json", '[{"box": [[1, 2, 3, 4, 5, 6]]}, {"box": []}]', "several scans"),
        ("a.json", '{"points": [[1, 2, 3]]}', "not a Slicer markups file"),
        ("a.json", '{"markups": [{"coordinateSystem": "LPS", "controlPoints": [{}]}]}', "lacks 'position'"),
        ("F.acsv", "# pointColumns = type|x|y|z|sel|vis\npoint|1|2|3|1|1\n", "Slicer 4.*save it as .mrk.json"),
        ("a.seg.nrrd", "NRRD0004\n", "a mask, not a list of points.*cohort table"),
        ("a.nii.gz", "", "a mask, not a list of points.*cohort table"),
        ("SR1", "\0" * 128 + "DICM", "a DICOM file, not a list of points"),
        ("a.csv", "l,p,s\n", "no placed point"),
        ("a.fcsv", f"{FCSV_COLUMNS}a,1,2,3\n", "states no frame"),
        ("a.mrk.json", '{"markups": [{"controlPoints": []}]}', "expected LPS or RAS"),
        ("a.mrk.json", '{"markups": [{"type": "Angle", "coordinateSystem": "LPS"}]}', "type 'Angle'"),
        (
            "a.mrk.json",
            '{"markups": [{"coordinateSystem": "LPS", "controlPoints": [{"positionStatus": "Defined"}]}]}',
            "positionStatus",
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, text)


@pytest.mark.parametrize(
    "position", [{}, {"lps": (1, 2, 3), "ras": (1, 2, 3)}, {"lps": (1, 2)}, {"ras": (1, 2, 1e999)}]
)
def test_a_point_needs_three_numbers_in_one_frame(position):
    with pytest.raises(InputError):
        Point("F", **position)
