"""One run, from the first login to the last STATE. This is where its parts are wired together."""

import errno
import logging
import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from target_snowflake.commit.audit import record_run
from target_snowflake.commit.commit_log import CommitLog
from target_snowflake.commit.coordinator import Coordinator
from target_snowflake.commit.migrations import Migrator
from target_snowflake.commit.scheduler import Scheduler, preview_job, run_job
from target_snowflake.commit.writers import Writers
from target_snowflake.config import Config
from target_snowflake.convert.conversion import ConversionSettings
from target_snowflake.errors import InputError, StoppedError, TargetError
from target_snowflake.events import EventQueue, Phase
from target_snowflake.export import export_schemas
from target_snowflake.ingest import Ingest
from target_snowflake.limits import Limits, cores
from target_snowflake.report import Report, log_event
from target_snowflake.sources.chunks import Chunk, Sample
from target_snowflake.streams import StreamRegistry
from target_snowflake.transport import open_stage
from target_snowflake.transport.internal import InternalStage
from target_snowflake.transport.uploader import Uploader
from target_snowflake.warehouse.background import attempt_within
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.connection import RetryingConnection
from target_snowflake.warehouse.session import Row
from target_snowflake.warehouses import Connect, file_format_for, open_warehouse

logger = logging.getLogger(__name__)

Source = Iterable[Chunk | Sample | None]
"""None stands for a moment in which there was nothing to read."""

_POLL_SECONDS = 0.05
# After bad input, thousands of tables may still wait to be made, and the error should not wait for them.
_SECONDS_FOR_EMPTY_TABLES = 2
# PipelineWise sends SIGKILL five seconds after SIGTERM.
_SECONDS_WHEN_STOPPED = 2.5
_SECONDS_WHEN_FAILED = 10.0
# A local load costs no warehouse time, and a smaller one fits in DuckDB's memory.
_LOCAL_BATCH_BYTES = 64 << 20


class Run:
    def __init__(
        self,
        config: Config,
        *,
        dry_run: bool = False,
        on_progress: Callable[[], None] = lambda: None,
        connect: Connect | None = None,
        limits: Limits | None = None,
    ) -> None:
        """`on_progress` is called often, on the calling thread. `report.state` is safe to print whenever it is.

        `connect` takes the place of the warehouse that `config` names.
        """
        self._config = config
        self._connect = connect
        self._is_dry_run = dry_run
        self._on_progress = on_progress
        self._limits = limits or (replace(Limits(), batch_bytes=_LOCAL_BATCH_BYTES) if config.local_path else Limits())
        self._stopping = threading.Event()
        self._is_interrupted = self._is_draining = False
        self._source_error: OSError | None = None
        self._parts: tuple[Coordinator, Uploader] | None = None
        self.report = Report()
        self.events = EventQueue(self.report.add, log_event)

    @property
    def has_last_state(self) -> bool:
        """Whether no later STATE will replace `report.state`."""
        return self._is_draining and not (self._parts and self._parts[0].has_waiting_states)

    def interrupt(self) -> None:
        """Make `execute` raise StoppedError soon. A signal handler may call this."""
        self._is_interrupted = True

    def execute(self, source: Source) -> None:
        """Raises a TargetError, or whatever `source` raises."""
        try:
            with ExitStack() as stack:
                stack.callback(self.events.deliver)
                self._wire_and_load(source, stack)
        except OSError as error:
            if error is self._source_error:
                raise
            raise TargetError(_explain(error)) from None

    def _wire_and_load(self, source: Source, stack: ExitStack) -> None:
        config, limits, events, load_id, is_dry = (
            self._config,
            self._limits,
            self.events,
            self.report.load_id,
            self._is_dry_run,
        )
        folder = stack.enter_context(_temporary_folder(config))
        connect = self._connect or stack.enter_context(open_warehouse(config, read_only=is_dry))
        new_connection = partial(RetryingConnection, config, connect)
        execute = preview_job if is_dry else run_job
        scheduler = Scheduler(_parallelism(config), partial(new_connection, self._stopping), execute, self._poll)
        stack.callback(scheduler.close)
        stack.callback(self._stopping.set)

        def query(sql: str) -> list[Row]:
            return scheduler.call(lambda connection: connection.query(sql))

        # The format and the stage are checked first, so that a run that cannot work reads no input.
        file_format = file_format_for(config, query)
        stage = scheduler.call(
            lambda connection: connection.retrying(lambda: open_stage(config, connection.session, load_id)),
            preview=lambda _: InternalStage(load_id),
        )
        uploader = Uploader(stage, file_format, Path(folder, load_id), events, self._stopping)
        catalog, migrator = Catalog(query, by_schema=not config.disable_table_cache), Migrator(events)
        # No reply is ever lost within the process.
        commit_log = None if config.local_path else CommitLog(load_id, migrator)
        writers = Writers(load_id, limits, scheduler, catalog, migrator, uploader, commit_log, events)
        coordinator = Coordinator(config, limits, scheduler, catalog, writers, events)
        streams = StreamRegistry(config, coordinator, self.report.started_at)
        settings = ConversionSettings(file_format, load_id, limits.cells, ignores_versions=not config.needs_completion)
        # A trial leaves the files of BATCH messages for the real run.
        deletes = config.clean_up_batch_files and not (is_dry or config.is_trial)
        ingest = Ingest(streams, coordinator, settings, limits, events, self._poll, deletes_batch_files=deletes)
        self._parts = coordinator, uploader

        def leave(outcome: str, connection: RetryingConnection) -> None:
            coordinator.drop_shadows(connection)
            if config.audit or config.local_path:
                record_run(connection, config, self.report, outcome, streams.grantees)

        try:
            self._load(source, ingest, scheduler)
            wait(uploader.close())
            streams.warn_of_unused_settings()
            if config.export_schema_path:
                export_schemas(streams.by_name.values(), config.export_schema_path)
            scheduler.call(partial(leave, "succeeded"), preview=lambda _: None)
        except BaseException as error:
            self._end_early(error, scheduler, uploader, new_connection, (lambda *_: None) if is_dry else leave)
            raise

    def _load(self, source: Source, ingest: Ingest, scheduler: Scheduler) -> None:
        with closing(ingest):
            try:
                for item in self._timed(source):
                    self._poll()
                    ingest.take(item)
                ingest.finish()
            except InputError:
                # The batches that were full before the fault are sound, and loading them moves the bookmark on.
                self._drain(scheduler, _SECONDS_FOR_EMPTY_TABLES)
                raise
        self._drain(scheduler)
        ingest.remove_loaded_batch_files()

    def _timed(self, source: Source) -> Iterator[Chunk | Sample | None]:
        items = iter(source)
        while True:
            with self.events.timing(Phase.WAITING_FOR_TAP):
                try:
                    item = next(items)
                except StopIteration:
                    return
                except OSError as error:
                    self._source_error = error
                    raise
            yield item

    def _poll(self, patience_seconds: float = 0) -> None:
        """What the main thread does between chunks and whenever it waits."""
        if self._parts:
            coordinator, uploader = self._parts
            coordinator.acknowledge(patience_seconds)
            uploader.raise_failure()
        self.events.deliver()
        if self._is_interrupted:
            raise StoppedError
        self._on_progress()

    def _drain(self, scheduler: Scheduler, seconds_for_dispensable_jobs: float = math.inf) -> None:
        deadline = time.monotonic() + seconds_for_dispensable_jobs
        self._is_draining = True
        self._poll()
        while scheduler.unfinished > (scheduler.dispensable if time.monotonic() > deadline else 0):
            self._poll(_POLL_SECONDS)

    def _end_early(
        self,
        error: BaseException,
        scheduler: Scheduler,
        uploader: Uploader,
        new_connection: Callable[[threading.Event], RetryingConnection],
        leave: Callable[[str, RetryingConnection], None],
    ) -> None:
        """Never raises, and never takes long: the warehouse may be the very thing that has failed."""
        was_stopped = isinstance(error, StoppedError | KeyboardInterrupt)
        deadline = time.monotonic() + (_SECONDS_WHEN_STOPPED if was_stopped else _SECONDS_WHEN_FAILED)
        self._stopping.set()
        files_gone, given_up = uploader.close(), threading.Event()
        scheduler.close()
        self.events.deliver()

        def leave_on_a_new_connection() -> None:
            with closing(new_connection(given_up)) as connection:
                leave("stopped" if was_stopped else "failed", connection)

        if not attempt_within(max(0, deadline - time.monotonic()), leave_on_a_new_connection):
            logger.warning("The warehouse did not answer, so this run may be unaudited or leave _SDC_NEXT_ tables.")
        given_up.set()
        wait(files_gone, max(0, deadline - time.monotonic()))


def _temporary_folder(config: Config) -> tempfile.TemporaryDirectory[str]:
    if config.temp_dir:
        config.temp_dir.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="target-snowflake-", dir=config.temp_dir, ignore_cleanup_errors=True)


def _parallelism(config: Config) -> int:
    return {0: config.max_parallelism, -1: cores()}.get(config.parallelism, config.parallelism)


def _explain(error: OSError) -> str:
    place = f" ({error.filename})" if error.filename else ""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    advice = " Free some space, or set temp_dir to a larger disk." if is_full else ""
    return f"A local file cannot be read or written{place}: {error.strerror or error}.{advice}"
