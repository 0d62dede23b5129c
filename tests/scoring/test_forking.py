"""Each case runs in a program of its own, whose child has a minute to score and to exit."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import gc, multiprocessing, os, signal, sys, threading
from monai_nodule import Point, Scorer
from monai_nodule.outline.outline import Outline
from monai_nodule.scans.phantom import DEMO_NODULES, phantom_scan

scan, points = phantom_scan(), [Point(lps=DEMO_NODULES[-1].lps)]

def score(_=None):
    return s.score(scan, points).nodules[0].score

def in_child(code):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0, code
        return
    signal.alarm(60)
    exec(code, globals())
    sys.exit()

s = Scorer()
expected = score()
"""
CASES = {
    "released": """
in_child("s = Scorer(); assert score() == expected")
in_child("del s; gc.collect()")
in_child("pass")
""",
    "inherited": """
in_child("assert score() == expected; in_child('s = Scorer(); assert score() == expected')")
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(score, range(2)).get(60) == [expected] * 2
""",
    "while_another_thread_measures": """
inside, done, measure = threading.Event(), threading.Event(), Outline.measurements.func

def wait_and_measure(outline):
    if not inside.is_set():
        inside.set()
        done.wait()
    return measure(outline)

Outline.measurements.func = wait_and_measure
(thread := threading.Thread(target=score)).start()
inside.wait()
in_child("assert score() == expected")
done.set()
thread.join()
""",
}


@pytest.mark.parametrize("case", CASES)
def test_a_forked_child_scores_and_exits(case):
    code = f"{PROGRAM}{CASES[case]}assert score() == expected"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "3"}, check=True, timeout=300)
