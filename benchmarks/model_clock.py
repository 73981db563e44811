"""A clock that moves only when it is told to, so that an hour takes seconds and no real delay enters the bill."""

import mmap
import struct
import threading
from typing import NamedTuple


class TimedStatement(NamedTuple):
    sql: str
    started: float
    ended: float


class ModelClock:
    def __init__(self, path):
        """Another process reads the time from the file at `path`."""
        self.path = path
        self.now = 0.0
        self.statements = []
        self._running = []
        self._lock = threading.Lock()
        path.write_bytes(struct.pack("d", self.now))
        with path.open("r+b") as file:
            self._shared = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")

    @property
    def ends(self):
        """When each of the statements that are running will end."""
        with self._lock:
            return [ended for ended, _ in self._running]

    def wait(self, sql, seconds):
        """Holds the server's reply until the clock has moved on by the statement's cost."""
        is_over = threading.Event()
        with self._lock:
            self.statements.append(TimedStatement(sql, self.now, self.now + seconds))
            self._running.append((self.now + seconds, is_over))
        is_over.wait()

    def move_to(self, moment):
        with self._lock:
            self.now = self._shared[0] = moment
            for ended, is_over in self._running:
                if ended <= moment:
                    is_over.set()
            self._running = [(ended, is_over) for ended, is_over in self._running if ended > moment]
