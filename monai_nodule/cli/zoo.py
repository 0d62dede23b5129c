"""Share bundles: pack them, list a zoo's, or fetch one."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.console import one_line

_INDEX = "the address or path of a zoo's index.json, or of its folder"
_TRUST = "A bundle's config can run code, so use only bundles from a source that you trust."


def add_arguments(parser: ArgumentParser) -> None:
    """Add the actions `pack`, `list` and `fetch`, with their arguments."""
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    pack = actions.add_parser("pack", help="write versioned archives and an index with their SHA-256 sums")
    pack.add_argument("--bundles", type=Path, metavar="DIR", help="default: the shipped ones")
    pack.add_argument("--out", required=True, type=Path, metavar="DIR")
    pack.set_defaults(action=_pack)
    listing = actions.add_parser("list", help="list a zoo's bundles")
    listing.add_argument("--index", metavar="URL", help=f"{_INDEX}; default: list the shipped bundles")
    listing.set_defaults(action=_list)
    fetch = actions.add_parser("fetch", help="download a bundle and check it", description=_TRUST)
    fetch.add_argument("name", metavar="BUNDLE", help="such as lung_nodule_combined")
    fetch.add_argument("--index", required=True, metavar="URL", help=_INDEX)
    fetch.add_argument("--version", help="default: the one that was packed last")
    fetch.add_argument("--out", required=True, type=Path, metavar="DIR", help="then: score --bundles DIR")
    fetch.add_argument("--overwrite", action="store_true", help="replace a bundle in DIR that you trained or changed")
    fetch.set_defaults(action=_fetch)


def run(arguments: Namespace) -> int:
    """Run the chosen action, and print a line for each bundle."""
    print(*map(one_line, arguments.action(arguments)), sep="\n")
    return 0


def _pack(arguments: Namespace) -> list[str]:
    from monai_nodule.zoo.packing import pack

    return [f"{entry.sha256}  {arguments.out / entry.archive}" for entry in pack(arguments.bundles, arguments.out)]


def _list(arguments: Namespace) -> list[str]:
    from monai_nodule.scoring.bundles import bundles_in
    from monai_nodule.zoo.index import read_index

    if not arguments.index:
        return ["{name}  {version}  shipped  {description}".format(**bundle.metadata) for bundle in bundles_in(None)]
    return [f"{e.name}  {e.version}  {e.bytes / 1e6:.1f} MB  {e.description}" for e in read_index(arguments.index)]


def _fetch(arguments: Namespace) -> list[str]:
    from monai_nodule.zoo.fetching import fetch

    entry = fetch(
        arguments.index, arguments.name, arguments.out, version=arguments.version, overwrite=arguments.overwrite
    )
    print(_TRUST, file=sys.stderr)
    return [f"{arguments.out / entry.name}  {entry.version}"]
