"""The one error that is the user's to fix."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from monai_nodule.console import escape_log_messages, one_line

# Every module that reads a user's files imports this one, before it can log a name.
escape_log_messages()


class InputError(ValueError):
    """Input that can't be used. The message is one line with the cause and, where there is one, the cure."""

    def __str__(self) -> str:
        return one_line(super().__str__())


@contextmanager
def reading(path: str | PathLike[str]) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"Can't read {path}: it lacks {error}.") from error
    except Exception as error:
        lines = str(error.strerror if isinstance(error, OSError) and error.strerror else error).strip().splitlines()
        raise InputError(f"Can't read {path}: {lines[-1].strip() if lines else type(error).__name__}") from error
