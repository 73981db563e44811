"""Threads that each work on one connection. A table keeps to one of them, so its jobs run in order."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from target_snowflake.errors import TargetError
from target_snowflake.identifiers import TableName
from target_snowflake.warehouse.background import in_background
from target_snowflake.warehouse.connection import RetryingConnection

T = TypeVar("T")

_CLOSE_SECONDS = 1.2
_POLL_SECONDS = 0.05


class Job:
    """Work for one connection."""

    positions: Sequence[int] = ()
    """The holds that the Coordinator releases once it is done."""
    size = 0
    """The bytes of its files."""
    is_dispensable = False
    """Whether a run that is about to fail may as well leave it to the next."""

    def run(self, connection: RetryingConnection) -> None:
        raise NotImplementedError

    def preview(self, connection: RetryingConnection) -> None:
        """What a dry run does in place of `run`. It changes nothing in the warehouse."""

    def absorb(self, following: "Job") -> bool:
        """Take over the job that waits behind this one, if the two can be done at once."""
        return False


Executor = Callable[[Job, RetryingConnection], None]


def run_job(job: Job, connection: RetryingConnection) -> None:
    job.run(connection)


def preview_job(job: Job, connection: RetryingConnection) -> None:
    job.preview(connection)


class _Call(Job, Generic[T]):
    """A job whose result, or error, goes to the thread that waits for it."""

    def __init__(self, work: Callable[[RetryingConnection], T], preview: Callable[[RetryingConnection], T]) -> None:
        self._work = work
        self._preview = preview
        self.outcome: Future[T] = Future()

    def run(self, connection: RetryingConnection) -> None:
        self._settle(self._work, connection)

    def preview(self, connection: RetryingConnection) -> None:
        self._settle(self._preview, connection)

    def _settle(self, work: Callable[[RetryingConnection], T], connection: RetryingConnection) -> None:
        try:
            self.outcome.set_result(work(connection))
        except TargetError as error:
            self.outcome.set_exception(error)


_Outcomes = queue.SimpleQueue[tuple[Job | BaseException, int]]
"""Each finished job or error, with the number of submitted jobs that it stands for."""


class LoadWorker:
    def __init__(self, connection: RetryingConnection, execute: Executor, outcomes: _Outcomes) -> None:
        self.connection = connection
        self.tables = 0
        self._execute = execute
        self._outcomes = outcomes
        self._changed = threading.Condition()
        self._waiting: dict[TableName | None, deque[Job]] = {}
        self._is_working = self._is_stopped = False
        self.thread = threading.Thread(target=self._work, name="loader", daemon=True)
        self.thread.start()

    @property
    def backlog(self) -> int:
        """The tables that it works or waits for. A call that the main thread has waited for is over."""
        return len(self._waiting) + self._is_working

    def add(self, table: TableName | None, job: Job) -> None:
        with self._changed:
            self._waiting.setdefault(table, deque()).append(job)
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()

    def _work(self) -> None:
        while taken := self._take():
            job, count = taken
            try:
                self._execute(job, self.connection)
            except BaseException as error:
                # Later jobs may build on this one, so none of them runs.
                self._outcomes.put((error, count))
                return
            self._is_working = False
            self._outcomes.put((job, count))

    def _take(self) -> tuple[Job, int] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_stopped)
            if self._is_stopped:
                return None
            # The main thread is waiting for a job without a table. Tables take turns.
            table = self.connection.table = None if None in self._waiting else next(iter(self._waiting))
            jobs = self._waiting.pop(table)
            job, count = jobs.popleft(), 1
            self._is_working = not isinstance(job, _Call)
            while jobs and job.absorb(jobs[0]):
                jobs.popleft()
                count += 1
            if jobs:
                self._waiting[table] = jobs
            return job, count


class Scheduler:
    """Only the main thread may call these methods."""

    def __init__(
        self, most: int, connect: Callable[[], RetryingConnection], execute: Executor, on_wait: Callable[[], None]
    ) -> None:
        """`on_wait` is called often while `call` waits, and ends the wait by raising."""
        self._most = most
        self._connect = connect
        self._execute = execute
        self._on_wait = on_wait
        self._outcomes: _Outcomes = queue.SimpleQueue()
        self._workers: list[LoadWorker] = []
        self._worker_of: dict[TableName, LoadWorker] = {}
        self.unfinished = self.dispensable = self.queued_bytes = 0

    def submit(self, table: TableName | None, job: Job) -> None:
        self.unfinished += 1
        self.dispensable += job.is_dispensable
        self.queued_bytes += job.size
        (self._worker_for(table) if table else self._idle_worker()).add(table, job)

    def call(
        self,
        work: Callable[[RetryingConnection], T],
        *,
        after: TableName | None = None,
        preview: Callable[[RetryingConnection], T] | None = None,
    ) -> T:
        """Do some work and wait for it: `after` the jobs of a table, or else on a connection that has none."""
        call = _Call(work, preview or work)
        self.submit(after, call)
        while not wait([call.outcome], _POLL_SECONDS).done:
            self._on_wait()
        return call.outcome.result()

    def next_finished(self, patience_seconds: float) -> Job | None:
        """Raises the error of a job that has failed."""
        try:
            outcome, count = self._outcomes.get(timeout=patience_seconds)
        except queue.Empty:
            return None
        if isinstance(outcome, BaseException):
            raise outcome
        self.unfinished -= count
        self.dispensable -= outcome.is_dispensable
        self.queued_bytes -= outcome.size
        return outcome

    def close(self) -> None:
        """Start no more jobs, interrupt those under way, and log out. A silent server cannot make this take long."""
        deadline = time.monotonic() + _CLOSE_SECONDS
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.stop()
        wait([in_background(worker.connection.close) for worker in workers], _CLOSE_SECONDS)
        for worker in workers:
            worker.thread.join(max(0, deadline - time.monotonic()))

    def _worker_for(self, table: TableName) -> LoadWorker:
        if table not in self._worker_of:
            worker = min(self._workers[: self._most], key=lambda each: (each.tables, each.backlog), default=None)
            if worker is None or (worker.tables and len(self._workers) < self._most):
                worker = self._start_worker()
            worker.tables += 1
            self._worker_of[table] = worker
        return self._worker_of[table]

    def _idle_worker(self) -> LoadWorker:
        """If all are busy, one more starts, even past the limit: reading must not wait for a MERGE."""
        return next((worker for worker in self._workers if not worker.backlog), None) or self._start_worker()

    def _start_worker(self) -> LoadWorker:
        self._workers.append(LoadWorker(self._connect(), self._execute, self._outcomes))
        return self._workers[-1]
