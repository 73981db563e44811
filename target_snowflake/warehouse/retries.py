"""Retries with growing pauses, for errors that are marked as transient."""

import logging
import random
import threading
from collections.abc import Callable
from typing import TypeVar

from target_snowflake.errors import StoppedError, WarehouseError

logger = logging.getLogger(__name__)
T = TypeVar("T")

PAUSES_SECONDS = (0.1, 0.5, 2, 5, 10, 20, 30)


def with_retries(work: Callable[[], T], stopping: threading.Event) -> T:
    for pause in PAUSES_SECONDS:
        try:
            return work()
        except WarehouseError as error:
            if not error.transient or stopping.is_set():
                raise
            logger.warning("Trying again after a transient error: %s", error)
        # Jitter keeps loaders that failed together from returning together.
        if stopping.wait(pause * random.uniform(0.5, 1)):
            raise StoppedError
    return work()
