"""Comparisons of results."""

import csv

import pytest


def assert_same(nodule, clean, *, score=0.01, volume=0.02):
    assert (nodule.status, nodule.message) == ("scored", None)
    assert nodule.score == pytest.approx(clean.score, abs=score)
    assert nodule.volume_mm3 == pytest.approx(clean.volume_mm3, rel=volume)
    assert nodule.centre_lps == pytest.approx(clean.centre_lps, abs=0.5)


def assert_same_numbers(document, expected):
    """Two results as JSON, from different ways of running the same networks."""
    assert document["model"] == expected["model"]
    for own, other in zip(document["nodules"], expected["nodules"], strict=True):
        assert [own[key] for key in ("name", "status", "verdict")] == [
            other[key] for key in ("name", "status", "verdict")
        ]
        assert own["score"] == pytest.approx(other["score"], abs=5e-4)
        assert own["scores"] == pytest.approx(other["scores"], abs=5e-4)
        assert own["volume_mm3"] == pytest.approx(other["volume_mm3"], abs=0.2)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
