"""In a real browser."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest
from imagecodecs import png_decode
from support.scans import LARGE, SMALL, ball, positions_of

from monai_nodule import Facts, Point, Scan, open_scan, read_cohort, save_result
from monai_nodule.reports.pictures import views_of
from monai_nodule.scoring.planes import FIELD_MM

BROWSER = shutil.which("chromium")
QUIET = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
NAMES = ["<b>x</b>", "=1+1", '"><script>document.title = 1</script>']
LOOK = """<iframe src="reports/1.html" width="700"></iframe><pre></pre><script>onload = () => {
const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
document.querySelector("pre").textContent = JSON.stringify({
  headings: all("h2").map(heading => heading.firstChild.textContent.trim()), text: page.body.innerText,
  markup: all("b, script").length, outlines: all(".outline").map(line => line.getBBox().width),
  wider: page.documentElement.scrollWidth > 700, loaded: frames[0].performance.getEntriesByType("resource").length,
})}</script>"""


def browse(folder, *arguments):
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *QUIET.split(), *sandbox, f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_page_shows_names_as_text_loads_nothing_and_prints(scorer, phantom_file, tmp_path):
    points = [
        Point(name, lps=lps) for name, lps in zip(NAMES, (LARGE.position, SMALL.position, (0, 0, 0)), strict=True)
    ]
    result = save_result(
        scorer.score(open_scan(phantom_file), points, facts=Facts(setting="baseline")), tmp_path, report=True
    )
    (tmp_path / "look.html").write_text(LOOK)
    dom = browse(tmp_path, "--allow-file-access-from-files", "--dump-dom", (tmp_path / "look.html").as_uri())
    seen = json.loads(unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    assert (seen["headings"], seen["markup"], seen["loaded"], seen["wider"]) == (NAMES, 0, 0, False)
    assert (
        seen["outlines"][0] == pytest.approx(result.nodules[0].mean_diameter_mm, abs=3) and len(seen["outlines"]) >= 6
    )
    for words in (
        "Lung-RADS 4B",
        "not the probability of cancer",
        "not scored: too large",
        f"rgd {result.model.parts['rgd']}",
    ):
        assert words in seen["text"]
    browse(tmp_path, f"--print-to-pdf={tmp_path / 'page.pdf'}", (tmp_path / "reports" / "1.html").as_uri())
    assert 1 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 2


def test_the_views_face_the_way_that_radiologists_read_them(scorer):
    """Specks of bone lie to the nodule's left, behind it and above it."""
    positions = positions_of(np.eye(4), (80, 80, 80))
    specks = [ball(positions, np.add(40, step), 3) for step in ((20, 0, 0), (0, 16, 0), (0, 0, 12))]
    scan = Scan.from_array(
        np.max([ball(positions, 40, 9), *((own + 850) * 2 - 850 for own in specks)], axis=0), affine_lps=np.eye(4)
    )
    views = views_of(scorer.score(scan, [Point(lps=(40, 40, 40))]).nodules[0], scan)
    for view, places in zip(views, ([(20, 0), (0, 16)], [(20, 0), (0, -12)], [(16, 0), (0, -12)]), strict=True):
        grey = png_decode(view.png)
        for right, down in (np.array(places) + FIELD_MM / 2) * len(grey) / FIELD_MM:
            assert grey[int(down), int(right)] > 200 > grey[-1 - int(down), -1 - int(right)]
        assert view.outlines[0].mean(axis=0) == pytest.approx([FIELD_MM / 2] * 2, abs=1)


def test_each_patient_has_a_page_and_a_replaced_scan_is_never_pictured(scorer, phantom_file, tmp_path):
    for name in "ab":
        shutil.copy(phantom_file, tmp_path / f"{name}.nii")
    (tmp_path / "cohort.csv").write_text("patient_id,image,l,p,s\n../A,a.nii,68,10,10\nB,b.nii,68,10,10\n")
    result = scorer.score_cohort(read_cohort(tmp_path / "cohort.csv"))
    shutil.copy(phantom_file, tmp_path / "b.nii")
    first, second = ((tmp_path / own.report).read_text() for own in save_result(result, tmp_path, report=True).nodules)
    assert ("report: ../A" in first, first.count("<svg"), "../A" in second) == (True, 3, False)
    assert "has changed since it was scored" in second and "<svg" not in second
