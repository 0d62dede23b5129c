"""Export bundles' networks again, so that they score quickly after an edit to a network or its weights."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("bundles", type=Path, metavar="DIR", help="a bundle, or a folder of bundles")


def run(arguments: Namespace) -> int:
    """Export each bundle and those in its folder `requires`, and print their paths."""
    from monai_nodule.bundle.export_record import write_export
    from monai_nodule.scoring.bundles import EXPORT, PREFIX, REQUIRES, bundles_in

    for bundle in bundles_in(arguments.bundles):
        for root in (bundle.root, *sorted((bundle.root / REQUIRES).glob(f"{PREFIX}*"))):
            write_export(root)
            print(root / EXPORT)
    return 0
