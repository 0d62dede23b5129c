"""A run replaces or deletes only what an earlier run recorded as its own, and one run writes at a time."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from support.cohorts import write_cohort
from support.scans import CALCIFIED, LARGE, SMALL
from support.server import wait_until

from monai_nodule import InputError, open_scan, read_cohort, save_result
from monai_nodule.cli.main import main
from monai_nodule.reports import folder as saving

RELEASED = Path(__file__).parent / "scores-0.1.0.json"  # of `demo --report`
ONE_NODULE = ["outlines/1.nii.gz", "scores.csv", "scores.json"]


@pytest.fixture(scope="module")
def three(scorer, phantom_file):
    return scorer.score(open_scan(phantom_file), [SMALL, CALCIFIED, LARGE])


@pytest.fixture(scope="module")
def one(three):
    return replace(three, nodules=three.nodules[2:])


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, *names, content=b"mine"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return dict.fromkeys(names, content)


def released_result(folder):
    put(folder, *(f"outlines/{row}.nii.gz" for row in (1, 2, 3)), "reports/1.html")
    put(folder, "scores.csv", content="\ufeffrow,name,patient_id,image\r\n".encode())
    shutil.copy(RELEASED, folder / "scores.json")


def test_files_that_only_look_like_results_stay(one, three, tmp_path):
    mine = put(
        tmp_path,
        *("outlines/1015.nii.gz", "reports/20240131.html", "dicom/1/seg.dcm", ".unfinished-chapters/scores.json"),
        *(".progress/diary.txt", ".progress/steps.jsonl", ".progress/0123456789abcdef.jsonl"),
    )
    save_result(three, tmp_path, report=True)
    save_result(one, tmp_path, overwrite=True)
    assert mine.items() <= files(tmp_path).items() and sorted(files(tmp_path).keys() - mine) == ONE_NODULE


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", [*ONE_NODULE, "outlines", "scores.json/a"])
def test_a_users_file_in_the_way_is_named_and_kept(one, tmp_path, name, overwrite):
    mine = put(tmp_path, name, content=b'{"nodules": []}') | put(tmp_path, ".progress/a")
    with pytest.raises(InputError, match=f"{name.removesuffix('/a')} is in the way"):
        save_result(one, tmp_path, overwrite=overwrite)
    assert files(tmp_path) == mine


def test_a_table_of_the_users_beside_a_result_is_kept(one, tmp_path):
    save_result(one, tmp_path)
    put(tmp_path, "scores.csv")
    before = files(tmp_path)
    with pytest.raises(InputError, match=r"scores\.csv is in the way"):
        save_result(one, tmp_path, overwrite=True)
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", [*ONE_NODULE, "outlines", ".progress"])
def test_nothing_is_written_or_deleted_through_a_link(one, three, tmp_path, name):
    save_result(three, out := tmp_path / "out")
    if (out / name).exists():
        (out / name).rename(tmp_path / "moved")
    (out / name).symlink_to(tmp_path / "moved")
    before = files(tmp_path)
    with pytest.raises(InputError, match="is in the way"):
        save_result(one, out, overwrite=True)
    assert files(tmp_path) == before and (out / name).is_symlink()


def test_a_result_cannot_list_a_file_that_no_run_writes(one, three, tmp_path):
    save_result(three, out := tmp_path / "out")
    mine = put(tmp_path, "a.nii.gz", "b/seg.dcm", "out/notes.txt")
    document = json.loads((out / "scores.json").read_bytes())
    document["nodules"][0] |= {"report": "../a.nii.gz", "dicom": str(tmp_path / "b")}
    document["nodules"][1] |= {"report": "notes.txt", "dicom": "dicom/1/../../../b"}
    (out / "scores.json").write_text(json.dumps(document))
    save_result(one, out, overwrite=True)
    assert mine.items() <= files(tmp_path).items()


def test_a_result_of_the_first_release_is_replaced_wholly_when_asked(one, tmp_path):
    released_result(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        save_result(one, tmp_path)
    save_result(one, tmp_path, overwrite=True)
    assert sorted(files(tmp_path)) == ONE_NODULE and not (tmp_path / "reports").exists()


def test_a_save_of_the_first_release_that_was_killed_is_finished(one, tmp_path):
    released_result(staged := tmp_path / ".unfinished-a1b2c3d4")
    (staged / "outlines").rename(tmp_path / "outlines")
    mine = put(tmp_path, "reports/1.html")
    save_result(one, tmp_path)
    assert sorted(files(tmp_path)) == sorted([*ONE_NODULE, *mine])


@pytest.mark.parametrize("growing", [False, True])
def test_a_kill_at_any_step_of_a_save_leaves_no_mixed_result_and_blocks_no_later_run(
    one, three, tmp_path, monkeypatch, growing
):
    """A copy of the folder before each rename or deletion is what a kill at that moment leaves."""
    out, states, (first, second) = tmp_path / "out", [], (one, three) if growing else (three, one)
    mine = put(out, "outlines/9.nii.gz")
    save_result(first, out)
    wholes = [files(out)]

    def copying(step):
        def copy_first(*arguments, **options):
            states.append(shutil.copytree(out, tmp_path / str(len(states))))
            return step(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, copying(getattr(Path, name)))
        save_result(second, out, overwrite=True)
    wholes.append(files(out))
    unfinished = [state for state in states if not (state / "scores.json").exists()]
    assert len(unfinished) > 3
    for state in states:
        if state not in unfinished:
            assert {name: content for name, content in files(state).items() if name[0] != "."} in wholes
        save_result(one, state, overwrite=state not in unfinished)
        assert files(state) == wholes[not growing] and mine.items() <= files(state).items()


def test_of_two_saves_at_once_one_is_refused(one, three, tmp_path, monkeypatch):
    writing, tried, write_csv = threading.Event(), threading.Event(), saving.write_csv
    monkeypatch.setattr(saving, "write_csv", lambda *both: (writing.set(), tried.wait(10), write_csv(*both)))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(save_result, one, tmp_path, overwrite=True)
        assert writing.wait(10)
        with pytest.raises(InputError, match="Another run is writing"):
            save_result(three, tmp_path, overwrite=True)
        tried.set()
    assert first.result().nodules[0].outline and sorted(files(tmp_path)) == ONE_NODULE


def test_a_cohort_run_keeps_other_runs_out_until_its_result_is_whole(scorer, one, tmp_path, capsys):
    cohort, out = write_cohort(tmp_path, 20), tmp_path / "out"
    command = ["score", str(cohort), "--device=cpu", "--overwrite", "--out", str(out)]
    with subprocess.Popen([sys.executable, "-m", "monai_nodule", *command], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: list(out.glob(".progress/*.jsonl")))
        assert main(command) == 2 and "Another run is writing" in capsys.readouterr().err
        with pytest.raises(InputError, match="Another run is writing"):
            scorer.score_cohort(read_cohort(cohort), resume_in=out)
    assert process.returncode == 0 and len(files(out)) == 22


def test_a_run_that_fails_leaves_no_folder(tmp_path):
    assert main(["score", str(tmp_path / "none.nii"), "--lps=0,0,0", "--out", str(tmp_path / "a" / "b")]) == 2
    assert not list(tmp_path.iterdir())
