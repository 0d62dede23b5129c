"""Score the nodules marked on a scan, or a cohort table."""

from __future__ import annotations

import logging
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from monai_nodule.cli.facts import add_facts, nodule_facts, patient_facts, with_nodule_facts
from monai_nodule.cli.options import add_bundles_and_device, add_images, add_model_and_output
from monai_nodule.errors import InputError

if TYPE_CHECKING:
    from monai_nodule.points.point import Point
    from monai_nodule.scoring.result import Result
    from monai_nodule.scoring.scorer import Scorer

_POSITION_FLAGS = {"--lps": "L,P,S", "--ras": "R,A,S", "--voxel": "I,J,K"}
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_WORTH_A_BAR = 10
_PARAMETER_KEYS = re.compile(rb'"(setting|imageType|featureClass)"\s*:')


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "scan", metavar="SCAN", help="a DICOM folder, file or zip, a NIfTI, NRRD, MHA or MHD file, or a cohort table"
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
    parser.add_argument(
        "--series", metavar="NUMBER", help="which of several DICOM series, by number, UID or its name in the list"
    )
    add_source(parser)
    parser.add_argument(
        "--radiomics",
        nargs="?",
        const=True,
        default=False,
        type=lambda text: text or True,
        metavar="PARAMS.yaml",
        help="add pyradiomics' features of each outline: the standard ones, or those of a parameter file",
    )
    parser.add_argument("--embeddings", action="store_true", help="write each model's features to DIR/embeddings.csv")
    parser.add_argument("--saliency", action="store_true", help="write what each score rests on to DIR/saliency")
    add_images(parser)
    add_model_and_output(parser)
    add_bundles_and_device(parser)
    add_facts(parser)


def add_source(parser: ArgumentParser) -> None:
    """Add `--from`."""
    parser.add_argument(
        "--from",
        dest="source",
        choices=("click", "mask"),
        default="click",
        help="what to score a cohort's row from, if it has both",
    )


def join_values(argv: Sequence[str]) -> list[str]:
    """Settle which words are options' values where argparse would guess wrong.

    It would take the numbers of `--ras -72,-77,-191` for an option, and the scan of `--radiomics ct/` for a value.
    """
    words: list[str] = []
    for word in argv:
        if words and words[-1] in _POSITION_FLAGS and not word.startswith("--"):
            words[-1] += f"={word}"
        elif words and words[-1].startswith("--rad") and "=" not in words[-1] and not _names_parameters(word):
            words[-1:] = f"{words[-1]}=", word
        else:
            words.append(word)
    return words


def _names_parameters(word: str) -> bool:
    """Points come as JSON too, but with none of a parameter file's keys."""
    path = Path(word)
    if path.suffix.lower() == ".json" and os.access(path, os.R_OK) and path.is_file():
        with path.open("rb") as file:
            return bool(_PARAMETER_KEYS.search(file.read(2**16)))
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def run(arguments: Namespace) -> int:
    """Score, and return the exit status."""
    from monai_nodule import ranks
    from monai_nodule.cli.output import deliver

    if not arguments.out and (arguments.embeddings or arguments.saliency):
        raise InputError("--embeddings and --saliency write files, so they need --out DIR.")
    is_table = arguments.scan.lower().endswith(_TABLE_ENDINGS)
    if ranks.world_size() > 1 and not is_table:
        raise InputError("Only a cohort table can be shared among torchrun's ranks.")
    result = _score_cohort(arguments) if is_table else _score_scan(arguments)
    return 0 if ranks.rank() else deliver(result, arguments)


def _score_scan(arguments: Namespace) -> Result:
    from monai_nodule.cli.output import check_output
    from monai_nodule.scans.opening import open_scan

    check_output(arguments, [arguments.scan])
    if not (points := _points(arguments)):
        raise InputError("No points were given. Add a points file, or --lps, --ras or --voxel.")
    if arguments.source == "mask":
        raise InputError("--from mask needs a cohort table with a column 'mask'.")
    points, facts = with_nodule_facts(arguments, points), patient_facts(arguments)
    scan = open_scan(arguments.scan, series=arguments.series)
    with progress_bar(len(points)) as on_progress:
        return _scorer(arguments).score(scan, points, facts=facts, on_progress=on_progress)


def _score_cohort(arguments: Namespace) -> Result:
    from monai_nodule import ranks
    from monai_nodule.cli.output import check_output
    from monai_nodule.cohorts.table import read_cohort

    if arguments.points or arguments.positions or arguments.series:
        raise InputError(
            f"{arguments.scan} is a table, not a scan. A cohort takes no further points, and a scan comes first."
        )
    marks, facts = read_cohort(arguments.scan, images=arguments.images), patient_facts(arguments)
    check_output(arguments, (mark.image for mark in marks))
    stated = nodule_facts(arguments, [(mark.name, mark.facts) for mark in marks])
    marks = [replace(mark, facts=row_facts) for mark, row_facts in zip(marks, stated, strict=True)]
    with progress_bar(len(marks) // ranks.world_size()) as on_progress:
        return _scorer(arguments).score_cohort(
            marks, facts=facts, source=arguments.source, resume_in=arguments.out, shared=True, on_progress=on_progress
        )


def _scorer(arguments: Namespace) -> Scorer:
    from monai_nodule.scoring.scorer import Scorer

    options = ("bundles", "device", "radiomics", "embeddings", "saliency")
    scorer = Scorer(arguments.model, **{name: getattr(arguments, name) for name in options})
    # pyradiomics sets its level on import, and then remarks on each nodule.
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    return scorer


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each of `total` nodules. A few nodules get no bar."""
    if total < _WORTH_A_BAR:
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="nodule", leave=False, delay=0.5, mininterval=0.5) as bar:
        yield bar.update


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
