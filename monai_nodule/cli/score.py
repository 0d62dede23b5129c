"""Score the nodules marked on a scan, or a cohort table."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from monai_nodule.cli.options import add_bundles_and_device, add_model_and_output
from monai_nodule.errors import InputError

if TYPE_CHECKING:
    from monai_nodule.points.point import Point

_POSITION_FLAGS = {"--lps": "L,P,S", "--ras": "R,A,S", "--voxel": "I,J,K"}
_TABLE_ENDINGS = (".csv", ".tsv", ".txt")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scan", metavar="SCAN", help="a DICOM folder or file, a NIfTI, NRRD, MHA or MHD file, or a cohort table"
    )
    parser.add_argument(
        "points", nargs="?", type=Path, metavar="POINTS", help="a Slicer .mrk.json or .fcsv file, or a table"
    )
    for flag, form in _POSITION_FLAGS.items():
        parser.add_argument(
            flag,
            dest="positions",
            action="append",
            default=[],
            type=lambda text, frame=flag[2:]: (frame, text),  # type: ignore[misc]
            metavar=form,
            help=f"a point in {'voxel indices from 0' if flag == '--voxel' else 'millimetres'}; repeatable",
        )
    parser.add_argument("--series", metavar="NUMBER", help="which of several DICOM series, by number or UID")
    parser.add_argument(
        "--from",
        dest="source",
        choices=("click", "mask"),
        default="click",
        help="what to score a cohort's row from, if it has both",
    )
    parser.add_argument("--radiomics", action="store_true", help="add pyradiomics' standard features of each outline")
    add_model_and_output(parser)
    add_bundles_and_device(parser)


def join_positions(argv: Sequence[str]) -> list[str]:
    """`--ras -72,-77,-191` as one word, or argparse would take the numbers for an option."""
    words: list[str] = []
    for word in argv:
        if words and words[-1] in _POSITION_FLAGS and not word.startswith("--"):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def run(arguments: Namespace) -> int:
    from tqdm import tqdm

    from monai_nodule.cli.output import check_output, deliver
    from monai_nodule.cohorts.table import read_cohort
    from monai_nodule.scans.opening import open_scan
    from monai_nodule.scoring.scorer import Scorer

    check_output(arguments)
    points = _points(arguments)
    is_table = arguments.scan.lower().endswith(_TABLE_ENDINGS)
    if is_table and (points or arguments.series):
        raise InputError(
            f"{arguments.scan} is a table, not a scan. A cohort takes no further points, and a scan comes first."
        )
    if not is_table and not points:
        raise InputError("No points were given. Add a points file, or --lps, --ras or --voxel.")
    if not is_table and arguments.source == "mask":
        raise InputError("--from mask needs a cohort table with a column 'mask'.")

    marks = read_cohort(arguments.scan) if is_table else []
    scan = None if is_table else open_scan(arguments.scan, series=arguments.series)
    scorer = Scorer(arguments.model, bundles=arguments.bundles, device=arguments.device, radiomics=arguments.radiomics)
    with tqdm(total=len(marks or points), unit="nodule", leave=False, delay=0.5, mininterval=0.5) as bar:
        if scan:
            result = scorer.score(scan, points, on_progress=bar.update)
        else:
            result = scorer.score_cohort(marks, source=arguments.source, on_progress=bar.update)
    return deliver(result, arguments)


def _points(arguments: Namespace) -> list[Point]:
    from monai_nodule.points.point import Point
    from monai_nodule.points.reading import read_points
    from monai_nodule.points.table import parse_number

    points = read_points(arguments.points) if arguments.points else []
    for frame, text in arguments.positions:
        parts = re.split(r"\s*;\s*" if ";" in text else r"\s*,\s*|\s+", text.strip(" ()[]"))
        if len(parts) != 3:
            raise InputError(f"--{frame} needs three numbers, as in --{frame}=72.0,77.3,-191.1, and got {text!r}.")
        points.append(Point.in_frame(frame, [parse_number(part, f"--{frame}") for part in parts]))
    return points
