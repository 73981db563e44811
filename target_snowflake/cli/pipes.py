"""The standard streams. Each may be a pipe, a file or a terminal, and may be closed or non-blocking."""

import io
import sys
import time
from pathlib import Path
from typing import Any, TextIO

from target_snowflake.errors import InputError, TargetError

_SECONDS_BETWEEN_WRITES = 0.002


def with_complete_writes(stream: TextIO) -> TextIO:
    """Wrap an output stream so that it is UTF-8, and each write either finishes or raises.

    Python's own streams do not ensure that. Under PYTHONUNBUFFERED they drop the rest of a short write in silence, and
    otherwise they give up when a non-blocking pipe is full.
    """
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    raw = _CompleteWriter(getattr(stream.buffer, "raw", stream.buffer))
    return io.TextIOWrapper(raw, encoding="utf-8", errors="backslashreplace", newline="\n", write_through=True)


class _CompleteWriter(io.RawIOBase):
    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.name = raw.name

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:
            if written := self._raw.write(rest):
                rest = rest[written:]
            else:
                # A non-blocking pipe is full. Sleeping works on Windows too, where select does not accept pipes.
                time.sleep(_SECONDS_BETWEEN_WRITES)
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())


def is_terminal(stream: TextIO | None) -> bool:
    """Python gives None for a stream that was closed when it started."""
    return stream is not None and stream.isatty()


def open_input(path: Path | None) -> io.FileIO:
    if path is None and sys.stdin is None:
        raise InputError("Standard input is closed. Pipe a tap into this command, or give --input FILE.")
    try:
        return io.FileIO(path) if path else io.FileIO(sys.stdin.fileno(), closefd=False)
    except OSError as error:
        raise unreadable_input(path, error) from None


def unreadable_input(path: Path | None, error: OSError) -> InputError:
    return InputError(f"{f'The input file {path}' if path else 'Standard input'} cannot be read: {error.strerror}.")


def require_output() -> None:
    if sys.stdout is None:
        raise TargetError("Standard output is closed. Send it to a file or a pipe.")


def print_line(line: str) -> None:
    require_output()
    try:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
    except BrokenPipeError:
        raise TargetError("Standard output was closed by its reader, so nothing more can be printed.") from None
    except OSError as error:
        raise TargetError(f"Standard output cannot be written: {error.strerror}.") from None
