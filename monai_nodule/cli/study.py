"""Run both papers' experiments on a cohort, and write DIR/report.html. Run it again to resume."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from monai_nodule.cli.options import add_training
from monai_nodule.errors import InputError
from monai_nodule.study.catalogue import EXPERIMENTS


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_training(parser, out="gets report.html, tables/, figures/ and run/")
    parser.add_argument(
        "--only", action="extend", type=_experiments, default=[], metavar="A,B", help=f"among {', '.join(EXPERIMENTS)}"
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="a trial on a small sample, in a few minutes")
    size.add_argument(
        "--run", type=Path, dest="trained", metavar="DIR", help="take the fold models from this run of train"
    )
    parser.add_argument("--test", type=Path, metavar="COHORT.csv", help="an outside cohort to evaluate on")
    parser.add_argument("--test-images", type=Path, metavar="DIR", help="where that table's scans are")
    parser.add_argument("--scores", type=Path, metavar="THEIRS.csv", help="another model's: columns name and score")


def _experiments(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := set(names) - set(EXPERIMENTS):
        raise ArgumentTypeError(f"there is no experiment {unknown.pop()!r}; expected {', '.join(EXPERIMENTS)}")
    return names


def run(arguments: Namespace) -> int:
    """Run the study, and print its report's path."""
    from monai_nodule import ranks
    from monai_nodule.cohorts.labels import read_cases

    if ranks.world_size() > 1:
        raise InputError("A study runs in one process. Run train under torchrun, then study --run.")
    cases = read_cases(arguments.cohort, arguments.images)
    test = read_cases(arguments.test, arguments.test_images) if arguments.test else []

    from monai_nodule.study.study import Plan, study
    from monai_nodule.training.run_folder import Recipe

    recipe = Recipe(
        **{name: getattr(arguments, name) for name in ("background", "preset", "epochs", "folds", "device")}
    )
    chosen = {name: getattr(arguments, name) for name in ("only", "quick", "scores", "jobs")}
    study(cases, Plan(recipe=recipe, run=arguments.trained, test=test, **chosen), arguments.out)
    print(arguments.out / "report.html")
    return 0
