"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

MODELS = ("combined", "rgd", "mcn")


def add_bundles_and_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--bundles", type=Path, metavar="DIR", help="a folder of trained bundles, in place of the shipped ones"
    )
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: a GPU if there is one"
    )


def add_model_and_output(parser: ArgumentParser) -> None:
    parser.add_argument("--model", choices=MODELS, help="default: combined, or else the model in --bundles")
    parser.add_argument("--json", action="store_true", help="print the result as JSON, not as a table")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write scores.json, scores.csv and outlines/ there")
    parser.add_argument("--overwrite", action="store_true", help="replace results that are already in DIR")


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)
