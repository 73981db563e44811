"""Reading a pipe with a timeout on Windows, where `select` accepts only sockets."""

import queue
import threading
import time
from io import RawIOBase

_BLOCK_BYTES = 1 << 20
_MOST_WAITING_BLOCKS = 16


class ThreadedReader:
    """A thread does the blocking reads. It is a daemon, because a read from a silent tap cannot be interrupted."""

    def __init__(self, source: RawIOBase, timeout: float) -> None:
        self._timeout = timeout
        self._blocks: queue.Queue[bytes | Exception] = queue.Queue(_MOST_WAITING_BLOCKS)
        self._rest = memoryview(b"")
        threading.Thread(target=self._read_all, args=[source], name="reader", daemon=True).start()

    def readinto(self, buffer: memoryview) -> int | None:
        """Returns 0 at the end of the input, and None if nothing arrived in time."""
        if not self._rest:
            try:
                block = self._blocks.get(timeout=self._timeout)
            except queue.Empty:
                return None
            if isinstance(block, Exception):
                raise block
            self._rest = memoryview(block)
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    def _read_all(self, source: RawIOBase) -> None:
        try:
            while (block := source.read(_BLOCK_BYTES)) != b"":
                if block:
                    self._blocks.put(block)
                else:
                    # The pipe is non-blocking, and empty.
                    time.sleep(self._timeout)
            self._blocks.put(b"")
        except Exception as error:
            self._blocks.put(error)
