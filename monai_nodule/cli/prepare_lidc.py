"""Make a cohort table with masks and ratings from LIDC-IDRI's DICOM and XML. Run it again to resume."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.cli.options import positive
from monai_nodule.console import one_line


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `prepare-lidc`."""
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the download, with the XML anywhere below it")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="gets cohort.csv and masks/")
    parser.add_argument(
        "--min-readers", type=positive, default=1, metavar="N", help="leave out nodules that fewer outlined; default: 1"
    )
    parser.add_argument("--jobs", type=positive, metavar="N", help="series at once; default: one for each core")


def run(arguments: Namespace) -> int:
    """Prepare the cohort, and return the exit status: 1 if a series was left out."""
    from monai_nodule.cohorts.lidc.preparing import prepare_lidc

    done = prepare_lidc(
        arguments.folder, arguments.out, fewest_readers=arguments.min_readers, jobs=arguments.jobs or -1
    )
    for problem in done.problems:
        print(f"Left out {one_line(problem)}", file=sys.stderr)
    print(one_line(f"{arguments.out / 'cohort.csv'}: {done.nodules} nodules of {done.patients} patients."))
    return int(bool(done.problems))
