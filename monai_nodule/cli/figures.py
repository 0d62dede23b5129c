"""Work out a training run's figures again from its out-of-fold table."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `figures`."""
    parser.add_argument("cohort", type=Path, metavar="COHORT.csv", help="the table that was trained on, for its labels")
    parser.add_argument("observations", type=Path, metavar="OUT_OF_FOLD.csv")


def run(arguments: Namespace) -> int:
    """Print the figures as Markdown, and return the exit status."""
    from monai_nodule.cohorts.labels import read_cases
    from monai_nodule.evaluation.observations import Observations
    from monai_nodule.evaluation.summary import Summary

    print(Summary(Observations.read(arguments.observations, read_cases(arguments.cohort))).markdown())
    return 0
