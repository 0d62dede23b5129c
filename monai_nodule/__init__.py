"""Outline, size and suspicion score for a lung nodule, from one click in a chest CT."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# This software sees patients' scans, so the libraries that it loads report to nobody.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

if TYPE_CHECKING:
    from monai_nodule.clinical.facts import Facts
    from monai_nodule.cohorts.table import read_cohort
    from monai_nodule.errors import InputError
    from monai_nodule.points.point import Point
    from monai_nodule.points.reading import read_points
    from monai_nodule.reports.folder import save_result
    from monai_nodule.scans.opening import open_scan
    from monai_nodule.scans.scan import Scan
    from monai_nodule.scoring.prior import Prior
    from monai_nodule.scoring.result import Result
    from monai_nodule.scoring.scorer import Scorer

__version__ = "0.2.0"
__all__ = [
    "Facts",
    "InputError",
    "Point",
    "Prior",
    "Result",
    "Scan",
    "Scorer",
    "open_scan",
    "read_cohort",
    "read_points",
    "save_result",
]

# Loaded on first use, so that `--help` doesn't wait for NumPy.
_HOMES = {
    "Facts": "clinical.facts",
    "InputError": "errors",
    "Point": "points.point",
    "Prior": "scoring.prior",
    "Result": "scoring.result",
    "Scan": "scans.scan",
    "Scorer": "scoring.scorer",
    "open_scan": "scans.opening",
    "read_cohort": "cohorts.table",
    "read_points": "points.reading",
    "save_result": "reports.folder",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
