"""Keeps what we send out of the logs of the Snowflake driver and boto3.

These libraries log signed requests, tokens, and server messages that quote values, and not only at DEBUG. Whatever goes
wrong in them reaches the user as one of our errors instead.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from target_snowflake.warehouse.background import THREAD_NAME

_LIBRARIES = ("boto3", "botocore", "s3transfer", "snowflake", "urllib3")


def silence_library_logs() -> None:
    """For the command, which owns its process. Call it after logging is configured, since it overrides that."""
    for name in {*_LIBRARIES, *logging.root.manager.loggerDict}:
        if _is_library(name):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    for name in _LIBRARIES:
        # Driver 4 lowers the levels again at each login, if its config.toml asks for a log file of its own.
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", category=FutureWarning, module=r"snowflake\.")


@contextmanager
def library_logs_hidden() -> Iterator[None]:
    """For a load inside another program, whose own threads may use the same libraries and want their logs."""
    # The threads of driver 5's core are not Python's, and outlive a load. Python knows them only as dummies.
    programs_threads = {thread for thread in threading.enumerate() if not thread.name.startswith("Dummy-")}
    with _RecordFactory.lock:
        factory = logging.getLogRecordFactory()
        if not isinstance(factory, _RecordFactory):
            logging.setLogRecordFactory(factory := _RecordFactory(factory))
        factory.loads = [*factory.loads, programs_threads]
    try:
        yield
    finally:
        with _RecordFactory.lock:
            factory.loads = [each for each in factory.loads if each is not programs_threads]
            factory.remove_if_idle()


class _RecordFactory:
    """Makes log records as the factory before it did, but hides the libraries' records about our work.

    A filter would have to be put on every logger and handler, including those that do not exist yet.
    """

    lock = threading.Lock()

    def __init__(self, previous: Any) -> None:
        self._previous = previous
        self.loads: list[set[threading.Thread]] = []
        """For each load in progress, the threads that were running before it began."""

    def __call__(self, *arguments: Any, **keywords: Any) -> logging.LogRecord:
        record: logging.LogRecord = self._previous(*arguments, **keywords)
        if _is_library(record.name or "") and self._may_work_for_us(threading.current_thread()):
            # No handler takes a record below NOTSET.
            record.levelno = logging.NOTSET - 1
            record.msg, record.args, record.exc_info = "", (), None
        return record

    def remove_if_idle(self) -> None:
        """Restore the previous factory, unless a load is running or a failed one has left a call that may still log."""
        is_needed = self.loads or any(thread.name == THREAD_NAME for thread in threading.enumerate())
        if not is_needed and logging.getLogRecordFactory() is self:
            logging.setLogRecordFactory(self._previous)

    def _may_work_for_us(self, thread: threading.Thread) -> bool:
        return thread.name == THREAD_NAME or any(thread not in earlier for earlier in self.loads)


def _is_library(logger_name: str) -> bool:
    return logger_name.partition(".")[0] in _LIBRARIES
