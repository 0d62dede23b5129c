"""Blocks marked sh or python run, a page's in order and in one folder. Those marked text need a download or a GPU."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from pydicom.uid import generate_uid
from support.cohorts import write_cohort
from support.lidc import write_lidc
from support.scans import LARGE, SMALL, dicom_slices, write_dicom
from support.server import free_port

from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scoring.bundles import SHIPPED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def files(phantom, tmp_path_factory):
    """What the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    points = [{"label": f"F-{number}", "position": point.position} for number, point in enumerate((LARGE, SMALL), 1)]
    for scan, markups, date in (("ct", "F", "20250101"), ("last-year", "last-year", "20240101")):
        write_dicom(folder / scan, dicom_slices(*phantom, StudyDate=date, FrameOfReferenceUID=generate_uid()))
        (folder / f"{markups}.mrk.json").write_text(
            json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": points}]})
        )
    write_with_itk(folder / "scan.nii.gz", *phantom)
    write_cohort(folder)
    write_lidc(folder / "download", 2)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"sh", "python"} & dict(blocks_of(page)).keys()], ids=lambda page: page.stem
)
def test_the_examples_run(page, files, tmp_path):
    if page.stem in ("server", "own-model"):
        pytest.importorskip("monailabel", reason="needs the label extra")
    folder = shutil.copytree(files, tmp_path / "here")
    (folder / "bundles").symlink_to(SHIPPED)
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    for language, code in blocks_of(page):
        if language in ("sh", "python"):
            command = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
            with subprocess.Popen(
                [*command, code.replace("8000", str(free_port()))], cwd=folder, env=variables, start_new_session=True
            ) as process:
                try:
                    assert process.wait(900) == 0, code
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_blocks_are_marked_and_links_lead_somewhere(page):
    assert dict(blocks_of(page)).keys() <= {"sh", "python", "text"}
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_troubleshooting_is_headed_by_the_products_own_words():
    sources = (path for folder in ("monai_nodule", "slicer_extension") for path in (ROOT / folder).rglob("*.py"))
    source = " ".join(path.read_text() for path in sources)
    headings = re.findall(r"^### (.*)", (ROOT / "docs" / "troubleshooting.md").read_text(), re.MULTILINE)
    assert len(headings) > 15 and [heading for heading in headings if heading not in source] == []
