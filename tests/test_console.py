"""Control characters in a name or a path never reach the terminal."""

import json
import logging
import re
import subprocess
import sys
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tqdm import tqdm

from monai_nodule import InputError, open_scan
from monai_nodule.cli import demo
from monai_nodule.cli.main import main
from monai_nodule.console import escaping_output, one_line
from monai_nodule.scoring.bundles import SHIPPED

NAME = "a\x1b[2J\x07\x9b\r\u202e\nforged"
SHOWN = r"a\x1b[2J\x07\x9b\r\u202e forged"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_any_text_becomes_one_line_without_controls(text):
    line = one_line(f"<{text}>")
    assert len(line.splitlines()) == 1 and not CONTROL.search(line) and one_line(line) == line


def test_ordinary_text_stays_as_it_is():
    assert one_line(text := "Ø13  肺\u3000結節 C:\\ct\u00a0می\u200cشود") == text


def test_an_error_spells_out_a_path():
    with pytest.raises(InputError) as error:
        open_scan(f"{NAME}\udc9b")
    assert str(error.value) == rf"{SHOWN}\udc9b does not exist."


@pytest.mark.parametrize(
    "command", [["score", NAME, "--lps=0,0,0"], ["zoo", "list", "--index", NAME], ["label-app", NAME], ["demo", NAME]]
)
def test_commands_spell_out_their_arguments(command, tmp_path):
    done = subprocess.run([sys.executable, "-m", "monai_nodule", *command], cwd=tmp_path, capture_output=True)
    output = (done.stdout + done.stderr).decode()
    assert SHOWN in output and not CONTROL.search(output)


def test_a_note_is_one_line_under_any_programs_logging(caplog):
    logging.getLogger("monai_nodule.points.markups").warning("Skipped a point in %s.", NAME)
    logging.getLogger("another.package").warning("two\nlines")
    assert caplog.messages == [f"Skipped a point in {SHOWN}.", "two\nlines"]


def test_a_librarys_warning_and_a_traceback_are_spelt_out(monkeypatch, capsys):
    def fail(_):
        print(NAME)
        print(warnings.formatwarning(NAME, UserWarning, "library.py", 1), file=sys.stderr)
        raise RuntimeError(NAME)

    monkeypatch.setattr(demo, "run", fail)
    assert main(["demo"]) == 1
    output = "".join(capsys.readouterr())
    assert output.count(r"a\x1b[2J") == 3 and "RuntimeError" in output and not CONTROL.search(output)


def test_progress_bars_still_redraw_themselves(capsys):
    with escaping_output():
        for _ in tqdm(range(2)):
            list(tqdm(range(2), leave=False))
    drawn = capsys.readouterr().err
    assert "\r" in drawn and "\x1b[A" in drawn and "\\" not in drawn


def test_the_bundle_command_spells_out_a_note_and_an_error(tmp_path):
    points = [{"label": "a", "positionStatus": "undefined"}, {"label": "b", "position": [0, 0, 0]}]
    markups = {"markups": [{"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}]}
    (tmp_path / f"{NAME}.mrk.json").write_text(json.dumps(markups))
    root = SHIPPED / "lung_nodule_outline"
    options = ["--config_file", root / "configs" / "inference.json", "--bundle_root", root, "--image", NAME]
    command = [sys.executable, "-m", "monai.bundle", "run", *options, "--points", f"{NAME}.mrk.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    output = (done.stdout + done.stderr).decode()
    assert f"Error: {SHOWN}" in output and f"{SHOWN}.mrk.json" in output and not CONTROL.search(output)
