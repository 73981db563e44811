"""Runs network calls on daemon threads, so that a server that never answers blocks neither the caller nor the exit."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from target_snowflake.errors import StoppedError

_Result = TypeVar("_Result")

THREAD_NAME = "target-snowflake"


def in_background(action: Callable[[], _Result]) -> Future[_Result]:
    """Like an executor's `submit`, but on a thread that the interpreter does not wait for."""
    outcome: Future[_Result] = Future()
    threading.Thread(target=_fulfil, args=(outcome, action), name=THREAD_NAME, daemon=True).start()
    return outcome


def attempt_within(seconds: float, action: Callable[[], object]) -> bool:
    """Run `action`, and say whether it succeeded in time."""
    outcome = in_background(action)
    wait([outcome], seconds)
    return outcome.done() and outcome.exception() is None


class BackgroundPool:
    """Like a ThreadPoolExecutor, but the interpreter does not wait for its threads, and `close` waits only so long."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads: list[Future[None]] = []
        self._is_closed = False

    def submit(self, action: Callable[[], _Result]) -> Future[_Result]:
        outcome: Future[_Result] = Future()
        self._calls.put(lambda: self._call(action, outcome))
        if len(self._threads) < self._size:
            self._threads.append(in_background(self._serve))
        return outcome

    def close(self, seconds: float) -> None:
        """Fail the actions that have not started, and wait up to `seconds` for the others."""
        self._is_closed = True
        for _ in self._threads:
            self._calls.put(None)
        wait(self._threads, seconds)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()

    def _call(self, action: Callable[[], _Result], outcome: Future[_Result]) -> None:
        if self._is_closed:
            outcome.set_exception(StoppedError())
        else:
            _fulfil(outcome, action)


def _fulfil(outcome: Future[_Result], action: Callable[[], _Result]) -> None:
    try:
        outcome.set_result(action())
    except BaseException as error:
        outcome.set_exception(error)
