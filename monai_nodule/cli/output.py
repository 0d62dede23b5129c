"""Hands a result to the user."""

from __future__ import annotations

import json
import sys
from argparse import Namespace

from monai_nodule.reports.terminal import as_table
from monai_nodule.scoring.result import Result


def deliver(result: Result, arguments: Namespace) -> int:
    """Saves and prints the result, and returns the exit status: 0 all scored, 1 some not, 2 nothing could be read."""
    try:
        if arguments.out:
            from monai_nodule.reports.folder import save_result

            result = save_result(result, arguments.out, overwrite=arguments.overwrite)
    finally:
        # Printed even if the disk is full, so that the run isn't lost.
        text = json.dumps(result.to_dict(), indent=2) if arguments.json else as_table(result)
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding))
    statuses = {nodule.status for nodule in result.nodules}
    return 0 if statuses == {"scored"} else 2 if statuses == {"unreadable"} else 1


def check_output(arguments: Namespace) -> None:
    if arguments.out:
        from monai_nodule.reports.folder import check_free

        check_free(arguments.out, overwrite=arguments.overwrite)
