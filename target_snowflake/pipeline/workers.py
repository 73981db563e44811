"""Worker processes, which give conversion a second core. Threads cannot: decoding JSON holds the interpreter lock."""

import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from target_snowflake.pipeline.conversion import Context, Converted, Known, Stamped
from target_snowflake.pipeline.report import Stopwatch
from target_snowflake.sources.chunks import widen_pipe

# Two convert faster than any tap can send, and each costs memory.
_MOST_WORKERS = 2
# multiprocessing would import the caller's main module again, and run an unguarded script a second time.
_START = "import sys; sys.path[:] = sys.argv[1:]; from target_snowflake.pipeline.worker import main; main()"
# NumPy would start threads that nothing here uses, and Arrow's own allocator holds on to tens of megabytes.
_LEAN_LIBRARIES = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self, context: Context) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A traceback could quote a record. Whatever fails there fails again in the main process.
            stderr=subprocess.DEVNULL,
            env=os.environ | _LEAN_LIBRARIES,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        widen_pipe(self._requests.fileno())
        widen_pipe(self._replies.fileno())
        self._known: Mapping[str, Known] = {}
        pickle.dump(context, self._requests)

    def convert(self, stamped: Stamped, known: Mapping[str, Known]) -> Converted | None:
        news = (
            {} if known is self._known else {name: it for name, it in known.items() if it is not self._known.get(name)}
        )
        self._known = known
        data = stamped.chunk.data
        try:
            pickle.dump((news, stamped._replace(chunk=replace(stamped.chunk, data=b"")), len(data)), self._requests)
            self._requests.write(data)
            self._requests.flush()
            converted: Converted | None = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            # It was killed, perhaps for want of memory. The main process converts in its place.
            return None
        return converted

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()


class Workers:
    def __init__(self, context: Context, stopwatch: Stopwatch) -> None:
        self._context = context
        self._stopwatch = stopwatch
        self.count = min(cores(), _MOST_WORKERS) if cores() > 1 and sys.executable else 0
        self._workers: list[_Worker] = []
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(max(self.count, 1), "converter")

    def start(self) -> None:
        while len(self._workers) < self.count:
            self._workers.append(_Worker(self._context))
            self._idle.put(self._workers[-1])

    def submit(self, stamped: Stamped, known: Mapping[str, Known]) -> Future[Converted | None]:
        """`known` must not change afterwards. The result is None for a chunk that the main process has to convert."""
        return self._threads.submit(self._convert, stamped, known)

    def _convert(self, stamped: Stamped, known: Mapping[str, Known]) -> Converted | None:
        worker = self._idle.get()
        try:
            with self._stopwatch:
                return worker.convert(stamped, known)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()
