"""Handling SIGINT and SIGTERM. Both stop the run in the same way."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from target_snowflake.errors import StoppedError


@contextmanager
def handling_signals(handler: Callable[..., object]) -> Iterator[None]:
    before = {each: signal.signal(each, handler) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for each, earlier in before.items():
            signal.signal(each, earlier)


class StopRequest:
    """A signal handler that records the request instead of raising, so that the run can stop at a safe point."""

    def __init__(self) -> None:
        self._is_made = False
        self._listeners: list[Callable[[int], None]] = []

    def __call__(self, number: int, *_: object) -> None:
        self._is_made = True
        for listener in self._listeners:
            listener(number)

    def pass_on_to(self, listener: Callable[[int], None]) -> None:
        """It is called with the signal's number."""
        self._listeners.append(listener)
        self.raise_if_made()

    def raise_if_made(self) -> None:
        if self._is_made:
            raise StoppedError
