"""Draw a synthetic chest with a few nodules, and score it. Needs no data and no network."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from monai_nodule.cli.options import add_bundles_and_device, add_model_and_output
from monai_nodule.clinical.facts import CHOICES, Facts


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `demo`."""
    add_model_and_output(parser)
    add_bundles_and_device(parser)
    parser.add_argument("--setting", choices=CHOICES["setting"], help="adds that guideline's advice")


def run(arguments: Namespace) -> int:
    """Score the phantom's nodules, and return the exit status."""
    from monai_nodule.cli.output import check_output, deliver
    from monai_nodule.points.point import Point
    from monai_nodule.scans.phantom import DEMO_NODULES, phantom_scan
    from monai_nodule.scoring.scorer import Scorer

    check_output(arguments, [])
    scorer = Scorer(arguments.model, bundles=arguments.bundles, device=arguments.device)
    note = "This chest is synthetic: a drawn phantom, not a patient. The networks are the real ones.\n"
    print(note, file=sys.stderr if arguments.json else sys.stdout)
    points = [Point(drawn.name, lps=drawn.lps) for drawn in DEMO_NODULES]
    return deliver(scorer.score(phantom_scan(), points, facts=Facts(setting=arguments.setting)), arguments)
