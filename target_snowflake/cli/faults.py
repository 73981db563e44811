"""Turns any exception into one log line and an exit code."""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from target_snowflake import __version__
from target_snowflake.errors import TargetError

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]


@contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except TargetError as error:
        message, code = str(error), error.exit_code
    except (KeyboardInterrupt, click.Abort):
        message, code = "Stopped.", TargetError.exit_code
    except MemoryError:
        message, code = "The process ran out of memory.", TargetError.exit_code
    except Exception as error:
        message, code = _describe_unexpected(error), TargetError.exit_code
    else:
        return
    logger.critical("%s", message)
    sys.exit(code)


def _describe_unexpected(error: Exception) -> str:
    """The exception's own message is left out, because it may quote a record or a secret."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(_PACKAGE)][-3:]
    places = [f"{Path(frame.filename).relative_to(_PACKAGE)}:{frame.lineno}" for frame in reversed(ours)]
    return (
        f"Unexpected {type(error).__name__} at {', from '.join(places)}. "
        f"This is a bug in target-snowflake {__version__}; please report this line."
    )
