import shutil
import subprocess
import sys

import pytest
from support.cohorts import write_cohort
from support.server import wait_until

from monai_nodule import Facts, read_cohort, save_result
from monai_nodule.scoring.scorer import Scorer


@pytest.fixture
def scored(monkeypatch):
    """The names of the marks that are really scored."""
    names, score = [], Scorer._score_mark
    monkeypatch.setattr(
        Scorer, "_score_mark", lambda self, mark, *more: names.append(mark.name) or score(self, mark, *more)
    )
    return names


def test_a_killed_run_leaves_no_result_and_resumes_without_loss(scorer, scored, tmp_path):
    cohort, out = write_cohort(tmp_path, 30), tmp_path / "out"
    with subprocess.Popen(
        [sys.executable, "-m", "monai_nodule", "score", cohort, "--device=cpu", "--out", out]
    ) as process:
        (journal,) = wait_until(
            lambda: [path for path in out.glob(".progress/*") if path.read_bytes().count(b"\n") >= 4]
        )
        process.kill()
    assert [path.name for path in out.iterdir()] == [".progress"]
    journal.write_bytes(journal.read_bytes()[:-9])
    resumed = scorer.score_cohort(read_cohort(cohort), resume_in=out)
    assert len(scored) == 30 - journal.read_bytes().count(b"\n")
    unbroken = scorer.score_cohort(read_cohort(cohort))
    assert resumed == unbroken and [own.mask for own in resumed.nodules] == [own.mask for own in unbroken.nodules]
    save_result(resumed, out)
    assert not (out / ".progress").exists()


def test_what_has_changed_since_is_scored_again(scorer, scored, tmp_path):
    cohort = write_cohort(tmp_path, 3)
    scorer.score_cohort(read_cohort(cohort), resume_in=tmp_path)
    shutil.copy(tmp_path / "1.nii", tmp_path / "0.nii")
    cohort.write_text(cohort.read_text().replace("2-mask.nii,25", "2-mask.nii,24"))
    for options, again in [({}, ["n0", "n2"]), ({"facts": Facts(age=9)}, ["n0", "n1", "n2"])]:
        scored.clear()
        scorer.score_cohort(read_cohort(cohort), resume_in=tmp_path, **options)
        assert scored == again


def test_an_interrupted_run_resumes_in_the_same_process(scorer, scored, tmp_path):
    marks = read_cohort(write_cohort(tmp_path, 6))

    def interrupt():
        if list(tmp_path.glob("out/.progress/*.jsonl")):
            raise KeyboardInterrupt

    # An interactive session keeps the traceback, and with it the first run's journal.
    with pytest.raises(KeyboardInterrupt) as interrupted:
        scorer.score_cohort(marks, resume_in=tmp_path / "out", on_progress=interrupt)
    scored.clear()
    save_result(scorer.score_cohort(marks, resume_in=tmp_path / "out"), tmp_path / "out")
    assert interrupted.traceback and sorted(scored) == ["n1", "n2", "n3", "n4", "n5"]
