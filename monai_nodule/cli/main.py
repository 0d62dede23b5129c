"""The `monai-nodule` command. Each command's module imports its work only when it runs, so `--help` is instant."""

from __future__ import annotations

import argparse
import logging
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NoReturn

from monai_nodule import __version__
from monai_nodule.cli import (
    compare,
    demo,
    evaluate,
    export,
    figures,
    label_app,
    prepare_lidc,
    score,
    serve,
    study,
    train,
    zoo,
)
from monai_nodule.console import escaping_output, one_line
from monai_nodule.errors import InputError

COMMANDS = (score, compare, evaluate, demo, serve, label_app, prepare_lidc, train, export, figures, study, zoo)
NOTHING_READ = 2
_FAILED = 1
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(one_line(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    parser = _Parser(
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
    return _run(parser.parse_args(score.join_values(sys.argv[1:] if argv is None else argv)))


@escaping_output()
def _run(arguments: argparse.Namespace) -> int:
    """What the command enters into `arguments.held` lasts until it ends."""
    logging.basicConfig(format="%(message)s")
    try:
        with ExitStack() as arguments.held:
            return int(arguments.run(arguments))
    except (InputError, OSError) as error:
        print("Error:", one_line(str(error)), file=sys.stderr)
        return NOTHING_READ
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:
        # Python would print it too, but only after the output has stopped being escaped.
        traceback.print_exc()
        return _FAILED
