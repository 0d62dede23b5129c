"""Keeps control characters in names and paths from the terminal, where they could move the cursor or forge a line."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

# C0 and C1 controls, marks that turn text round, and the stand-ins for a file name's bytes that aren't UTF-8.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BAR_MOVE = re.compile(r"\r|(\x1b\[A)+\Z")  # tqdm starts a write with the one, and writes the other alone
_BREAKS = re.compile(r"\r?\n|\t")


def one_line(text: str) -> str:
    """Returns `text` with its line breaks as spaces, and other control characters spelt out, as in `\\x1b`."""
    return _escape(_BREAKS.sub(" ", text))


def _escape(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class _EscapingStream:
    """Stands in for a standard stream. Line breaks and tabs pass and, with `bars`, a progress bar's moves."""

    def __init__(self, stream: TextIO, *, bars: bool) -> None:
        self._stream, self._bars = stream, bars

    def write(self, text: str) -> int:
        move = _BAR_MOVE.match(text) if self._bars else None
        start = move.end() if move else 0
        self._stream.write(text[:start] + _escape(text[start:]))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def escaping_output() -> Iterator[None]:
    """Spells out control characters in whatever is printed within the block, by a library too."""
    out: Any = sys.stdout and _EscapingStream(sys.stdout, bars=False)
    errors: Any = sys.stderr and _EscapingStream(sys.stderr, bars=True)
    with redirect_stdout(out), redirect_stderr(errors):
        yield


def escape_log_messages() -> None:
    """Makes each message of this package's loggers one line, whichever program's handlers print it."""
    make_record = logging.getLogRecordFactory()

    def make_escaped_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if str(record.name).startswith(f"{__package__}."):
            record.msg, record.args = one_line(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(make_escaped_record)
