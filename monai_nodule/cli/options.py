"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def add_bundles_and_device(parser: ArgumentParser) -> None:
    """Add `--bundles` and `--device`, for a command that scores."""
    parser.add_argument(
        "--bundles", type=Path, metavar="DIR", help="a folder of trained bundles, in place of the shipped ones"
    )
    _add_device(parser, "auto, the default, scores on the CPU, which starts far sooner")


def _add_device(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help=meaning)


def add_model_and_output(parser: ArgumentParser) -> None:
    """Add `--model` and the options that say what is printed and written."""
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="such as mcn; default: combined, or else the model in --bundles",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON, not as a table")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write scores.json, scores.csv and outlines/ there")
    parser.add_argument("--report", action="store_true", help="add a printable page for each patient to DIR/reports")
    parser.add_argument(
        "--dicom", action="store_true", help="add a Segmentation and a measurement report for each series to DIR/dicom"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace results that are already in DIR")


def add_images(parser: ArgumentParser) -> None:
    """Add `--images`, for a command that reads a cohort table."""
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="where the table's scans are; default: the table's own folder"
    )


def add_training(parser: ArgumentParser, *, out: str) -> None:
    """Add the arguments that `train` and `study` share. `out` is the help for `--out`."""
    parser.add_argument("cohort", type=Path, metavar="COHORT.csv")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help=out)
    add_images(parser)
    parser.add_argument("--preset", choices=("compact", "paper"), default="compact", help="paper is meant for a GPU")
    parser.add_argument("--epochs", type=positive, metavar="N", help="default: the bundle's")
    parser.add_argument(
        "--background", type=Path, metavar="TABLE", help="places without a nodule, for the outline network"
    )
    parser.add_argument("--folds", type=positive, default=5, metavar="N", help="default: 5")
    parser.add_argument(
        "--jobs", type=positive, default=2, metavar="N", help="how many folds train at once; default: 2"
    )
    _add_device(parser, "auto, the default, trains on a GPU that works and has room, and else on the CPU")


def positive(text: str) -> int:
    """Parse a whole number from 1, as an argument's type."""
    if not text.isdigit() or not int(text):
        raise ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)
