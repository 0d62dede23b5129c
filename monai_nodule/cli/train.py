"""Train a model on a cohort, calibrate it out of fold, and write its bundle. Run it again to resume."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.cli.options import MODELS, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cohort", type=Path, metavar="COHORT.csv")
    parser.add_argument(
        "--model", required=True, choices=(*MODELS, "outline", "all"), help="all is outline and combined"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="then: score --bundles DIR")
    parser.add_argument("--preset", choices=("compact", "paper"), default="compact", help="paper is meant for a GPU")
    parser.add_argument("--epochs", type=positive, metavar="N", help="default: the bundle's")
    parser.add_argument(
        "--background", type=Path, metavar="TABLE", help="places without a nodule, for the outline network"
    )
    parser.add_argument("--folds", type=positive, default=5, metavar="N", help="default: 5")
    parser.add_argument(
        "--jobs", type=positive, default=2, metavar="N", help="how many folds train at once; default: 2"
    )


def run(arguments: Namespace) -> int:
    from monai_nodule.study.run_folder import Recipe, RunFolder
    from monai_nodule.study.training import train

    recipe = Recipe(arguments.cohort, arguments.background, arguments.preset, arguments.epochs, arguments.folds)
    print(train(arguments.model, recipe, RunFolder(arguments.out), jobs=arguments.jobs))
    return 0
