"""Score a scan, and measure each nodule's growth since an earlier one. Points are paired by name."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.cli.facts import OF_THE_PRIOR, add_facts, patient_facts, with_nodule_facts
from monai_nodule.cli.options import add_bundles_and_device, add_model_and_output, positive


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("prior", metavar="PRIOR", help="the earlier scan")
    parser.add_argument("prior_points", type=Path, metavar="PRIOR_POINTS")
    parser.add_argument("scan", metavar="SCAN", help="the later scan")
    parser.add_argument("points", type=Path, metavar="POINTS")
    parser.add_argument("--days", type=positive, metavar="N", help="between the scans; default: from DICOM's dates")
    parser.add_argument(
        "--ignore-dates", action="store_true", help="take --days even if anonymised dates put the scans the other way"
    )
    parser.add_argument("--prior-series", metavar="NUMBER", help="which of several DICOM series in PRIOR")
    parser.add_argument("--series", metavar="NUMBER", help="which of several DICOM series in SCAN")
    add_model_and_output(parser)
    add_bundles_and_device(parser)
    add_facts(parser, with_prior=True)


def run(arguments: Namespace) -> int:
    """Compare the scans, and return the exit status: at least 1 if a pair couldn't be measured."""
    from monai_nodule import Prior, Scorer, open_scan, read_points
    from monai_nodule.cli.output import check_output, deliver

    check_output(arguments, [arguments.scan])
    points, facts = with_nodule_facts(arguments, read_points(arguments.points)), patient_facts(arguments)
    earlier = open_scan(arguments.prior, series=arguments.prior_series)
    prior_points = with_nodule_facts(arguments, read_points(arguments.prior_points), OF_THE_PRIOR)
    prior = Prior(earlier, prior_points, arguments.days, arguments.ignore_dates)
    scan = open_scan(arguments.scan, series=arguments.series)
    scorer = Scorer(arguments.model, bundles=arguments.bundles, device=arguments.device)
    result = scorer.score(scan, points, facts=facts, prior=prior)
    status = deliver(result, arguments)
    lost = any(nodule.growth_unknown for nodule in result.nodules)
    return max(status, int(lost))
