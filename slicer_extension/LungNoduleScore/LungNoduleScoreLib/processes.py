"""Child processes, without a console window, read line by line."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator, Mapping, Sequence


class Child:
    """A child process whose output is read line by line."""

    def __init__(self, command: Sequence[object], environment: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def lines(self) -> Iterator[str]:
        """Yield the lines that it prints, without empty ones."""
        return filter(None, map(str.strip, self.process.stdout or ()))

    def ask_to_stop(self) -> None:
        """Closes its input, on which the server tidies up and ends."""
        if self.process.stdin:
            self.process.stdin.close()
