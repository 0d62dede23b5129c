"""Hands a result to the user."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterable

from monai_nodule import ranks
from monai_nodule.errors import InputError
from monai_nodule.reports.folder import reserve, save_result
from monai_nodule.reports.terminal import as_table
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS
from monai_nodule.scoring.result import Result


def deliver(result: Result, arguments: Namespace) -> int:
    """Saves and prints the result, and returns the exit status."""
    try:
        if arguments.out:
            asked = {name: getattr(arguments, name) for name in ("overwrite", "report", "dicom")}
            result = save_result(result, arguments.out, **asked)
    finally:
        # Printed even if the disk is full, so that the run isn't lost.
        if arguments.json:
            json.dump(result.to_dict(), sys.stdout, indent=2)
            print()
        else:
            encoding = sys.stdout.encoding or "utf-8"
            print(as_table(result).encode(encoding, "replace").decode(encoding))
    return exit_status(result, dicom=arguments.dicom)


def exit_status(result: Result, *, dicom: bool = False) -> int:
    """Return 0 if all was done, 1 if some was not, and 2 if nothing could be read. `dicom` says it was asked for."""
    statuses = {nodule.status for nodule in result.nodules}
    done = statuses == {"scored"} and all(nodule.dicom or not dicom for nodule in result.nodules)
    return 0 if done else 2 if statuses == {"unreadable"} else 1


def check_output(arguments: Namespace, scans: Iterable[str]) -> None:
    """Refuses, before any scoring, output that can't be written. The folder is this run's until the command ends."""
    if not arguments.out and (arguments.report or arguments.dicom):
        raise InputError("--report and --dicom write files, so they need --out DIR.")
    if arguments.dicom and all(scan.lower().endswith((*NIFTI_ENDINGS, *ITK_ENDINGS)) for scan in scans):
        raise InputError("--dicom needs a DICOM series to refer to, and the scan is none.")
    if arguments.out and not ranks.rank():
        arguments.held.enter_context(reserve(arguments.out, overwrite=arguments.overwrite))
