"""Score a labelled cohort, and report how well the scores match its labels. Nothing is trained."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.cli.options import add_bundles_and_device, add_images
from monai_nodule.cli.score import add_source, progress_bar
from monai_nodule.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("cohort", type=Path, metavar="COHORT.csv", help="a cohort table with 'malignant' or 'ratings'")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="write report.html there, beside the scores"
    )
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="show subgroups by this column; repeatable. Default: each column with a few repeated values",
    )
    parser.add_argument("--model", help="default: combined, or else the model in --bundles")
    parser.add_argument("--overwrite", action="store_true", help="replace results that are already in DIR")
    add_source(parser)
    add_images(parser)
    add_bundles_and_device(parser)


def run(arguments: Namespace) -> int:
    """Evaluate, and return the exit status that `score` would."""
    from monai_nodule import Scorer, ranks
    from monai_nodule.cli.output import exit_status
    from monai_nodule.cohorts.labels import read_cases_to_evaluate
    from monai_nodule.evaluation.performance import Performance
    from monai_nodule.evaluation.report import PAGE, reserve_for_report, save_report
    from monai_nodule.evaluation.subgroups import subgroups_by_column
    from monai_nodule.scoring.bundles import find_bundle

    if ranks.world_size() > 1:
        raise InputError("evaluate runs in one process. Start it without torchrun.")
    cases = read_cases_to_evaluate(arguments.cohort, arguments.images)
    subgroups = subgroups_by_column([case.record for case in cases], arguments.by)
    arguments.held.enter_context(reserve_for_report(arguments.out, overwrite=arguments.overwrite))
    scorer = Scorer(arguments.model, bundles=arguments.bundles, device=arguments.device)
    bundle = find_bundle(scorer.model.name, arguments.bundles)
    if not bundle.gives_score:
        raise InputError(f"The model {bundle.model} gives no score to evaluate. Name a scoring model with --model.")
    with progress_bar(len(cases)) as on_progress:
        result = scorer.score_cohort(
            [case.mark for case in cases], source=arguments.source, resume_in=arguments.out, on_progress=on_progress
        )
    performance = Performance(cases, result, bundle.with_dependencies())
    print(*result.warnings, performance.counts().markdown(), performance.discrimination().markdown(), sep="\n\n")
    save_report(performance, subgroups, arguments.cohort.name, arguments.out, overwrite=arguments.overwrite)
    print(f"The report is {arguments.out / PAGE}.")
    return exit_status(result)
