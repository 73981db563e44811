"""Where the log goes. Each entry is one whole line, since orchestrators read STATE from the same pipe."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from target_snowflake.cli.pipes import is_terminal
from target_snowflake.cli.wording import paragraphs
from target_snowflake.errors import ConfigError
from target_snowflake.library_logs import silence_library_logs

_OURS = logging.getLogger("target_snowflake")


class _OneLineRecord(logging.LogRecord):
    def getMessage(self) -> str:  # noqa: N802
        return " ".join(paragraphs(super().getMessage()))


class _LineFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        line = f"{record.levelname} {record.message}"
        # singer-python's parser recognises a metric only if its line starts with these words.
        return line if line.startswith("INFO METRIC: ") else f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {line}"


@contextmanager
def logging_to_stderr(level: int = logging.INFO) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(logging.setLogRecordFactory, logging.getLogRecordFactory())
        for logger in (_OURS, logging.root):
            undo.callback(setattr, logger, "handlers", logger.handlers[:])
            undo.callback(logger.setLevel, logger.level)
        logging.setLogRecordFactory(_OneLineRecord)
        _OURS.addHandler(_default_handler())
        _OURS.setLevel(level)
        silence_library_logs()
        yield


def apply_logging_conf_file() -> None:
    """Inside `logging_to_stderr`, replace its handler with those that an orchestrator asks for."""
    if not (path := os.environ.get("LOGGING_CONF_FILE")):
        return
    from logging.config import fileConfig

    default = _OURS.handlers[-1]
    _OURS.removeHandler(default)
    _OURS.setLevel(logging.NOTSET)
    try:
        fileConfig(path, disable_existing_loggers=False, encoding="utf-8")
    # The file is partly Python, so it can raise anything.
    except Exception as error:
        _OURS.addHandler(default)
        raise ConfigError(
            f"LOGGING_CONF_FILE names {path}, which Python's fileConfig cannot use ({type(error).__name__})."
        ) from None
    silence_library_logs()


@contextmanager
def log_held_back() -> Iterator[None]:
    """Block other threads from logging. A long line takes several writes, and no entry may land between them."""
    with ExitStack() as held:
        for handler in (*_OURS.handlers, *logging.root.handlers):
            handler.acquire()
            held.callback(handler.release)
        yield


def _default_handler() -> logging.Handler:
    if is_terminal(sys.stderr):
        from target_snowflake.cli.terminal import TerminalHandler

        return TerminalHandler()
    handler = logging.StreamHandler()
    handler.setFormatter(_LineFormatter())
    return handler
