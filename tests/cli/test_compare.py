import json

import numpy as np
import pytest
from support.scans import LARGE, cropped, dicom_slices, write_dicom

from monai_nodule.scans.phantom import DrawnNodule, chest_phantom


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """One nodule at three sizes. The later scans lie elsewhere in the scanner."""
    folder = tmp_path_factory.mktemp("visits")
    for name, diameter, shift, tags in [
        ("first", 4, 0, {"StudyDate": "20240101"}),
        ("same", 4, 30.4, {"StudyDate": "20250101"}),
        ("grown", 6, 30.4, {"StudyDate": "20240401"}),
        ("stranger", 4, 0, {"StudyDate": "20250101", "PatientID": "P2"}),
    ]:
        hu, affine = cropped(*chest_phantom([DrawnNodule("", LARGE.position, diameter, hu=1000)]), LARGE.position)
        affine[:3, 3] += shift
        write_dicom(folder / name, dicom_slices(hu, affine, **tags))
        (folder / f"{name}.csv").write_text("name,l,p,s\nA,{},{},{}\n".format(*np.add(LARGE.position, shift)))
    return lambda *names: [folder / f"{name}{ending}" for name in names for ending in ("", ".csv")]


def test_growth_raises_the_category_and_forbids_the_low_verdict(run, visits, tmp_path):
    same, grown = (
        json.loads(
            run(
                "compare",
                *visits("first", name),
                "--setting=follow-up",
                "--previous-lung-rads=2",
                "--json",
                "--report",
                "--out",
                tmp_path / name,
            )[1]
        )["nodules"][0]
        for name in ("same", "grown")
    )
    assert (same["growth"]["trend"], same["growth"]["days"], same["lung_rads"]) == ("no_measurable_growth", 366, "2")
    assert (grown["growth"]["trend"], grown["growth"]["days"], grown["lung_rads"][0]) == ("growing", 91, "4")
    assert (same["verdict"], grown["verdict"]) == ("low_suspicion", "uncertain")
    assert grown["growth"]["doubling_days"] == pytest.approx(91 / np.log2(1 + grown["growth"]["volume_change"]), abs=1)
    assert (tmp_path / "grown" / grown["report"]).read_text().count("<svg") == 6


@pytest.mark.parametrize(
    ("names", "more", "cause"),
    [
        (("first", "stranger"), ["--days=9"], "different patients"),
        (("first", "first"), [], "same date"),
        (("grown", "first"), [], "earlier scan first"),
        (("grown", "first"), ["--days=90"], "--ignore-dates"),
        (("grown", "first"), ["--ignore-dates"], "State the days"),
        (("first", "grown"), ["--setting=baseline"], "follow-up"),
    ],
)
def test_scans_that_cannot_be_compared(run, visits, names, more, cause):
    status, out, err = run("compare", *visits(*names), *more)
    assert (status, out) == (2, "") and cause in err


def test_anonymised_dates_can_be_ignored(run, visits):
    status, out, _ = run("compare", *visits("same", "first"), "--days=200", "--ignore-dates", "--json")
    assert (status, json.loads(out)["nodules"][0]["growth"]["days"]) == (0, 200)


def test_a_flag_says_that_a_nodule_of_the_prior_is_gone(run, visits, tmp_path):
    prior, points, *today = visits("first", "same")
    (more := tmp_path / "more.csv").write_text(f"{points.read_text()}B,60,0,0\n")
    results = (run("compare", prior, more, *today, "--json", *flags)[1] for flags in ([], ["--resolved=B=yes"]))
    assert [json.loads(out)["patients"][0]["verdict"] for out in results] == ["incomplete", "low_suspicion"]
