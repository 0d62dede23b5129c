"""Train a model on a cohort, calibrate it out of fold, and write its bundle. Run it again to resume."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.cli.options import add_training


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_training(parser, out="then: score --bundles DIR")
    parser.add_argument(
        "--model",
        required=True,
        metavar="NAME",
        help="combined, rgd, mcn, outline, or one in --bundles; all is outline and combined",
    )
    parser.add_argument(
        "--start",
        choices=("scratch", "fine-tune", "recalibrate"),
        default="scratch",
        help="train new weights (the default), train the shipped ones further, or only calibrate them",
    )
    parser.add_argument(
        "--bundles", type=Path, metavar="DIR", help="bundles to start from, in place of the shipped ones"
    )
    parser.add_argument(
        "--label-meaning", metavar="WORDS", help="what a nodule labelled 1 is, such as 'biopsy-proven cancer'"
    )
    parser.add_argument(
        "--benign-are-larger", action="store_true", help="the labels are right, though the benign nodules are larger"
    )


def run(arguments: Namespace) -> int:
    """Train, and print the out-of-fold figures."""
    from dataclasses import fields

    from monai_nodule.cohorts.labels import read_cases
    from monai_nodule.training.run_folder import Recipe, RunFolder
    from monai_nodule.training.training import train

    recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})
    cases = read_cases(arguments.cohort, arguments.images)
    if train(arguments.model, cases, recipe, RunFolder(arguments.out), jobs=arguments.jobs):
        print((arguments.out / "figures.md").read_text(encoding="utf-8"), end="")
    return 0
