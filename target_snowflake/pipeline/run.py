"""One run, from the first login to the last STATE."""

import errno
import math
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from target_snowflake.config import Config
from target_snowflake.errors import InputError, StoppedError, TargetError
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.conversion import Context
from target_snowflake.pipeline.ending import end_badly, end_well
from target_snowflake.pipeline.export import export_schemas
from target_snowflake.pipeline.intake import Intake, Sample
from target_snowflake.pipeline.lanes import Lanes, Task
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.report import Report
from target_snowflake.pipeline.schemas import Schemas
from target_snowflake.pipeline.site import Site
from target_snowflake.pipeline.streams import Streams
from target_snowflake.pipeline.warehouses import Connect, file_format_for, open_warehouse
from target_snowflake.pipeline.workers import Workers, cores
from target_snowflake.sources.chunks import Chunk
from target_snowflake.sources.states import StateLedger
from target_snowflake.transport import Stage, open_stage
from target_snowflake.transport.internal import InternalStage
from target_snowflake.warehouse.background import BackgroundPool
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.session import Row

T = TypeVar("T")
Source = Iterable[Chunk | Sample | None]
"""None stands for a moment in which there was nothing to read."""

_UPLOADS_AT_ONCE = 4
# After bad input, thousands of tables may still wait to be made, and the error should not wait for them.
_SECONDS_FOR_EMPTY_TABLES = 2


class Run:
    def __init__(
        self,
        config: Config,
        *,
        dry_run: bool = False,
        on_progress: Callable[[Report], None] = lambda _: None,
        connect: Connect | None = None,
    ) -> None:
        """`on_progress` is called often, on the calling thread. `report.state` is safe to print whenever it is.

        `connect` takes the place of the warehouse that `config` names.
        """
        self._config = config
        self._connect = connect
        self._is_dry_run = dry_run
        self._on_progress = on_progress
        self._ledger = StateLedger()
        self._stopping = threading.Event()
        self._is_interrupted = self._is_draining = False
        self._source_error: OSError | None = None
        now = datetime.now(UTC)
        self.report = Report(f"{now:%Y%m%d%H%M%S}_{secrets.token_hex(6)}", now)

    @property
    def has_last_state(self) -> bool:
        """Whether no later STATE will replace `report.state`."""
        return self._is_draining and not self._ledger.has_states

    def interrupt(self) -> None:
        """Make `execute` raise StoppedError soon. A signal handler may call this."""
        self._is_interrupted = True

    def execute(self, source: Source) -> None:
        """Raises a TargetError, or whatever `source` raises."""
        try:
            with ExitStack() as stack:
                folder = self._make_folder(stack)
                connect = self._connect or stack.enter_context(open_warehouse(self._config, read_only=self._is_dry_run))
                make_link = partial(Link, self._config, connect, self._stopping)
                self._lanes = stack.enter_context(closing(Lanes(_lane_count(self._config), make_link, self._stopping)))
                site = self._open_site(folder)
                streams = Streams(site, Schemas(site, self._query))
                try:
                    self._load(source, site, streams)
                except BaseException as error:
                    end_badly(site, streams, connect, error)
                    raise
        except OSError as error:
            if error is self._source_error:
                raise
            raise TargetError(_explain(error)) from None

    def _load(self, source: Source, site: Site, streams: Streams) -> None:
        context = Context(site.file_format, self.report.load_id, self._config.needs_completion)
        with closing(Workers(context, self.report.timings.converting)) as workers:
            intake = Intake(site, streams, workers, context, self._attend)
            try:
                for item in self._timed(source):
                    self._attend(0)
                    intake.take(item)
                intake.finish()
                self._ledger.end()
            except InputError:
                # The batches that were full before the fault are sound, and loading them moves the bookmark on.
                self._drain(_SECONDS_FOR_EMPTY_TABLES)
                raise
        self._drain()
        intake.remove_loaded_batch_files()
        site.uploads.close(0)
        site.stage.close()
        streams.warn_of_unused_settings()
        if self._config.export_schema_path:
            export_schemas(streams.by_name.values(), self._config.export_schema_path)
        self._call(lambda link: end_well(site, streams, link))

    def _make_folder(self, stack: ExitStack) -> Path:
        if self._config.temp_dir:
            self._config.temp_dir.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(
            prefix="target-snowflake-", dir=self._config.temp_dir, ignore_cleanup_errors=True
        )
        return Path(stack.enter_context(folder))

    def _open_site(self, folder: Path) -> Site:
        """Log in and check the format and the stage, so that a run that cannot work reads no input."""
        config, load_id = self._config, self.report.load_id
        file_format = file_format_for(config, self._query)
        if self._is_dry_run:
            stage: Stage = InternalStage(load_id)
        else:
            stage = self._call(lambda link: link.retrying(lambda: open_stage(config, link.session, load_id)))
        catalog = Catalog(self._query, by_schema=not config.disable_table_cache)
        return Site(
            config,
            self.report,
            self._ledger,
            self._lanes,
            catalog,
            file_format,
            stage,
            self._is_dry_run,
            folder,
            BackgroundPool(_UPLOADS_AT_ONCE),
            self._stopping,
            lambda table, work: self._call(work, table),
        )

    def _timed(self, source: Source) -> Iterator[Chunk | Sample | None]:
        items = iter(source)
        while True:
            with self.report.timings.waiting_for_tap:
                try:
                    item = next(items)
                except StopIteration:
                    return
                except OSError as error:
                    self._source_error = error
                    raise
            yield item

    def _attend(self, patience_seconds: float) -> None:
        try:
            self._lanes.collect(patience_seconds)
        finally:
            self.report.state = self._ledger.take_safe() or self.report.state
        if self._is_interrupted:
            raise StoppedError
        self._on_progress(self.report)

    def _drain(self, seconds_for_dispensable_jobs: float = math.inf) -> None:
        deadline = time.monotonic() + seconds_for_dispensable_jobs
        self._is_draining = True
        self._attend(0)
        while self._lanes.unfinished > (self._lanes.dispensable if time.monotonic() > deadline else 0):
            self._attend(0.05)

    def _call(self, work: Callable[[Link], T], table: TableName | None = None) -> T:
        """Do some work on whichever connection is least busy, and wait for it."""
        outcome: Future[T] = Future()

        def run(link: Link) -> None:
            try:
                outcome.set_result(work(link))
            except TargetError as error:
                outcome.set_exception(error)

        self._lanes.submit(table, Task(run))
        while not outcome.done():
            self._attend(0.05)
        return outcome.result()

    def _query(self, sql: str) -> list[Row]:
        return self._call(lambda link: link.query(sql))


def _lane_count(config: Config) -> int:
    return {0: config.max_parallelism, -1: cores()}.get(config.parallelism, config.parallelism)


def _explain(error: OSError) -> str:
    place = f" ({error.filename})" if error.filename else ""
    advice = (
        " Free some space, or set temp_dir to a larger disk."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        else ""
    )
    return f"A local file cannot be read or written{place}: {error.strerror or error}.{advice}"
