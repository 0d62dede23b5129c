"""The `monai-nodule` command. Each command's module imports its work only when it runs, so `--help` is instant."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from monai_nodule import __version__
from monai_nodule.cli import compare, demo, figures, label_app, prepare_lidc, score, serve, study, train, zoo
from monai_nodule.errors import InputError

COMMANDS = (score, compare, demo, serve, label_app, prepare_lidc, train, figures, study, zoo)
NOTHING_READ = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="monai-nodule",
        description="Outline, size and suspicion score of a lung nodule, from one click in a CT. For research use.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2].replace("_", "-"), help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(score.join_positions(sys.argv[1:] if argv is None else argv))
    logging.basicConfig(format="%(message)s")
    try:
        with ExitStack() as arguments.held:
            return int(arguments.run(arguments))
    except (InputError, OSError) as error:
        print("Error:", *str(error).split(), file=sys.stderr)
        return NOTHING_READ
    except KeyboardInterrupt:
        return _INTERRUPTED
