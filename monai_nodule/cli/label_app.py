"""Write the app folder for MONAI Label's stock launcher."""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monai_nodule.console import one_line
from monai_nodule.errors import InputError
from monai_nodule.files import write_bytes

_MAIN = b'''"""monai-nodule as a MONAI Label app."""

from monai_nodule.label.app import NoduleApp  # noqa: F401
'''


def add_arguments(parser: ArgumentParser) -> None:
    """Add the argument of `label-app`."""
    parser.add_argument("folder", type=Path, metavar="DIR")


def run(arguments: Namespace) -> int:
    """Write the app's `main.py`, print the command that starts it, and return the exit status."""
    path = arguments.folder / "main.py"
    if path.exists() and path.read_bytes() != _MAIN:
        raise InputError(f"{arguments.folder} holds another app. Choose another folder.")
    write_bytes(path, _MAIN)
    folder = one_line(shlex.quote(str(arguments.folder)))
    print(f"monailabel start_server --app {folder} --studies STUDIES --host 127.0.0.1")
    return 0
