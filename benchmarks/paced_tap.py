"""A tap whose rows fall due at a steady rate on the model's clock."""

import errno
import fcntl
import json
import math
import os
from collections import deque
from contextlib import suppress

from tests.support.tap import state

# Each write costs the target a conversion, so the rows of some seconds go together.
_WRITE_SECONDS = 4
# Room for one write. If it came in two pieces, chance would decide in which step the target took the second.
_PIPE_BYTES = 128 << 10


def schedule(source, records, rate, state_every):
    """The first records of a workload and its schemas, each line with the second at which it is due."""
    sent = 0
    with source.open() as lines:
        for line in lines:
            if line.startswith('{"type": "STATE"'):
                continue
            is_record = line.startswith('{"type": "RECORD"')
            sent += is_record
            yield sent / rate, line
            if is_record and (sent % state_every == 0 or sent == records):
                yield sent / rate, json.dumps(state({"bookmarks": {"items": {"position": sent}}})) + "\n"
            if sent == records:
                return
    raise ValueError(f"{source} has only {sent} of {records} records.")


class PacedTap:
    """It waits while the target does not read, and then catches up, as a tap that follows a change log does."""

    def __init__(self, lines, fifo):
        """`lines` are those of `schedule`."""
        os.mkfifo(fifo)
        self.command = ["sh", "-c", 'exec cat "$0"', fifo]
        """It ignores further arguments, such as --state."""
        self.has_ended = False
        self._fifo = fifo
        self._lines = deque(lines)
        self._unsent = bytearray()
        self._output = self._started = None
        self.next_write = math.inf

    def write(self, now):
        """Send what is due and fits in the pipe. Returns whether the target has anything new to see."""
        if self.has_ended or not self._is_started(now):
            return False
        if now >= self.next_write:
            while self._lines and self._started + self._lines[0][0] <= now:
                self._unsent += self._lines.popleft()[1].encode()
            last = self._started + self._lines[-1][0] if self._lines else math.inf
            self.next_write = min(now + _WRITE_SECONDS, last) if self._lines else math.inf
        if self._unsent:
            with suppress(BlockingIOError, BrokenPipeError):
                del self._unsent[: os.write(self._output, self._unsent)]
                return True
        elif not self._lines:
            self.close()
            return True
        return False

    def close(self):
        if self._output is not None and not self.has_ended:
            os.close(self._output)
        self.has_ended = True

    def _is_started(self, now):
        """Its time begins when its command does, which under `run` is after the stored STATE has been read."""
        if self._output is None:
            try:
                self._output = os.open(self._fifo, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return False
            fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            self._started = self.next_write = now
        return True
