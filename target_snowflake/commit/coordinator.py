"""The Coordinator alone decides what loads when, and which STATE is safe to print.

1. Every message has a position, which grows in arrival order, and rows are accepted in that order.
2. Work that a STATE has to wait for keeps a hold at its position: a table's waiting rows at their first, an overwrite
   at its first SCHEMA, and the deletes for a version at its ACTIVATE_VERSION.
3. The hold passes to the job that does the work, and is released when that job has committed. A job that fails never
   releases it, and ends the run.
4. A STATE is safe once no hold lies before it.
"""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from target_snowflake.commit.column_types import Choices, TypeChooser
from target_snowflake.commit.completion import CompletionTracker
from target_snowflake.commit.ledger import StateLedger
from target_snowflake.commit.methods import LoadMethod
from target_snowflake.commit.planner import TablePlanner
from target_snowflake.commit.scheduler import Job, Scheduler
from target_snowflake.commit.writer import TableWriter
from target_snowflake.commit.writers import Writers
from target_snowflake.config import Config, StreamSettings
from target_snowflake.convert.conversion import ConvertedMessages, ConvertedRows
from target_snowflake.errors import InputError
from target_snowflake.events import Activity, ActivityChanged, EventQueue, RecordsRead, StateCommitted, ValuesSetAside
from target_snowflake.identifiers import TableName
from target_snowflake.limits import Limits
from target_snowflake.schema.desired import DesiredSchema
from target_snowflake.schema.tables import DesiredTable, Table
from target_snowflake.sql_types import SqlType
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.connection import RetryingConnection

logger = logging.getLogger(__name__)

_NOT_COMPLETE = (
    "The tap neither sent ACTIVATE_VERSION after its records nor a STATE that shows it finished, so it may have "
    "crashed. If this tap never gives either sign, set trust_end_of_input."
)


@dataclass(frozen=True)
class _Route:
    """Where a stream's rows go."""

    settings: StreamSettings
    planner: TablePlanner
    writer: TableWriter


class Coordinator:
    """Only the main thread may call these methods."""

    def __init__(
        self,
        config: Config,
        limits: Limits,
        scheduler: Scheduler,
        catalog: Catalog,
        writers: Writers,
        events: EventQueue,
    ) -> None:
        self._config = config
        self._limits = limits
        self._scheduler = scheduler
        self._catalog = catalog
        self._events = events
        self._writers = writers
        self._ledger = StateLedger()
        self._completion = CompletionTracker()
        self._routes: dict[str, _Route] = {}
        """By stream."""
        self._tables: dict[TableName, _Route] = {}
        """By table, the route of its first stream."""
        self._rejected: dict[str, TableWriter] = {}
        """By schema."""
        self._waiting: dict[TableWriter, StreamSettings] = {}
        """The writers that have rows."""
        self._overwrite_holds: dict[TableWriter, int] = {}

    @property
    def committed_before(self) -> float:
        """The position before which every record is committed."""
        return self._ledger.committed_before

    @property
    def has_waiting_states(self) -> bool:
        return self._ledger.has_states

    @property
    def is_backlogged(self) -> bool:
        return (
            self._scheduler.queued_bytes > self._limits.queued_bytes
            or self._scheduler.unfinished > self._limits.queued_jobs
        )

    def open_stream(
        self, stream: str, table: TableName, settings: StreamSettings, method: LoadMethod, position: int
    ) -> None:
        if table not in self._tables:
            writer = self._writers.for_table(table, method)
            choose = partial(self._choose_types, writer)
            planner = TablePlanner(table, self._catalog, choose, keeps_rows=not method.uses_shadow_tables)
            self._tables[table] = _Route(settings, planner, writer)
            self._events.emit(RecordsRead(table, 0))
            if writer.is_in_shadow:
                self._overwrite_holds[writer] = position
                self._ledger.hold(position)
        self._routes[stream] = _Route(settings, self._tables[table].planner, self._tables[table].writer)

    def follow(self, stream: str, desired: DesiredSchema, method: LoadMethod, *, is_inference: bool) -> TablePlanner:
        """Plan a stream's tables. A change that records call for waits until rows load, since more may follow."""
        route = self._routes[stream]
        spec = route.planner.follow(stream, desired, route.settings, is_inference=is_inference)
        if spec.rules != route.writer.method.rules:
            self._flush([route.writer])
        route.writer.follow(method, spec, route.planner.plans)
        if not is_inference:
            self._submit(route.writer, route.writer.migrations())
        return route.planner

    def see_schema(self, stream: str, position: int) -> None:
        self._completion.see_schema(stream, position)

    def accept(self, converted: ConvertedMessages) -> None:
        touched = [writer for rows in converted.rows for writer in self._add(rows)]
        for stream, position in converted.repeated_schemas.items():
            self._completion.see_schema(stream, position)
        for stream, (version, position) in converted.reopened_versions.items():
            self._completion.see_version(stream, version, position)
        for position, state in converted.states:
            self._ledger.add(position, state)
            if self._config.needs_completion:
                self._completion.see_state(state, position)
        # Only now, since streams that share a table have interleaved records, which have to load together.
        self._flush_due([writer for writer in touched if self._is_full(writer)])

    def activate_version(self, stream: str, version: int, position: int, now: datetime) -> int | None:
        """`now` is on the clock that stamps a history's rows. Returns the version if it has only opened the stream."""
        if self._completion.see_version(stream, version, position):
            route = self._routes[stream]
            # A stream that has not been declared yet may share a table that the settings name.
            if not route.settings.table:
                self._publish(route)
            self._complete(stream, position, now)
        return self._completion.open_version(stream)

    def flush_overdue(self) -> None:
        now = time.monotonic()
        due = [
            writer
            for writer, its in self._waiting.items()
            if now - writer.waiting_since >= its.batch_wait_limit_seconds
        ]
        if sum(writer.size for writer in self._waiting) > self._limits.waiting_bytes:
            due.append(max(self._waiting, key=lambda writer: writer.size))
        self._flush_due(due)

    def finish(self, position: int) -> None:
        """At a clean end of input. Raises if an overwrite cannot be published, after queuing all that can."""
        # The largest first, so that the longest load does not start last.
        self._flush(sorted((route.writer for route in self._tables.values()), key=lambda writer: -writer.size))
        for stream, route in self._routes.items():
            if route.settings.trust_end_of_input or self._completion.states_show_finished(stream):
                self._complete(stream, position, datetime.now(UTC))
            elif (
                route.settings.activate_version
                and self._completion.open_version(stream) is not None
                and not self._completion.is_complete(stream)
            ):
                logger.warning("Stream %r is not complete, so its older rows stay. %s", stream, _NOT_COMPLETE)
        incomplete = [
            name
            for name, route in self._routes.items()
            if route.writer.is_in_shadow and not self._completion.is_complete(name)
        ]
        held_back = {self._routes[stream].writer for stream in incomplete}
        for route in self._tables.values():
            if route.writer not in held_back:
                self._publish(route)
        if incomplete:
            listed = ", ".join(map(repr, incomplete[:20]))
            raise InputError(f"Not overwritten, because not complete: {listed}. The old rows stay. {_NOT_COMPLETE}")
        self._ledger.end()

    def acknowledge(self, patience_seconds: float) -> None:
        """Release the holds of the jobs that have finished, waiting so long for the first. Raises if one has failed."""
        try:
            while job := self._scheduler.next_finished(patience_seconds):
                for position in job.positions:
                    self._ledger.release(position)
                patience_seconds = 0
        finally:
            if state := self._ledger.take_safe():
                self._events.emit(StateCommitted(state))

    def drop_shadows(self, connection: RetryingConnection) -> None:
        """For a run that has failed, once its load workers have stopped."""
        for route in self._tables.values():
            route.writer.drop_shadows(connection)

    def _add(self, rows: ConvertedRows) -> list[TableWriter]:
        route = self._routes[rows.stream]
        self._completion.see_records(rows.stream, rows.last_position)
        assert route.planner.spec
        self._events.emit(RecordsRead(route.writer.name, rows.records))
        for child, block in zip(route.planner.spec.children, rows.blocks[1:], strict=True):
            self._events.emit(RecordsRead(child.name, block.rows))
        self._hold_and_add(route.writer, rows, route.settings)
        if rows.rejected is None:
            return [route.writer]
        for (table, column), count in rows.set_aside.items():
            self._events.emit(ValuesSetAside(table, column, *count))
        schema = route.writer.name.schema
        if schema not in self._rejected:
            self._rejected[schema] = self._writers.for_rejected_values(schema)
        self._hold_and_add(self._rejected[schema], rows.rejected, route.settings)
        return [route.writer, self._rejected[schema]]

    def _hold_and_add(self, writer: TableWriter, rows: ConvertedRows, settings: StreamSettings) -> None:
        if writer not in self._waiting:
            self._waiting[writer] = settings
            self._ledger.hold(rows.first_position)
        writer.add(rows)

    def _is_full(self, writer: TableWriter) -> bool:
        return writer.records >= self._waiting[writer].batch_size_rows or writer.size >= self._limits.batch_bytes

    def _flush_due(self, due: list[TableWriter]) -> None:
        if due:
            self._flush(list(self._waiting) if self._config.flush_all_streams else due)

    def _flush(self, writers: Iterable[TableWriter]) -> None:
        # A STATE waits for the values that were set aside before it, so these load whenever rows do.
        for writer in (*writers, *self._rejected.values()):
            if self._waiting.pop(writer, None):
                self._events.emit(ActivityChanged(writer.name, Activity.QUEUED))
            self._submit(writer, writer.flush())

    def _submit(self, writer: TableWriter, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._scheduler.submit(writer.name, job)

    def _choose_types(
        self, writer: TableWriter, table: Table, desired: DesiredTable, settings: StreamSettings, choices: Choices
    ) -> dict[str, SqlType]:
        self._submit(writer, writer.note_stored(table.name))
        if not writer.waiting_rows_fit(table, choices):
            self._flush([writer])
        chooser = TypeChooser(table, desired, settings, choices)
        keys = desired.keys if table.name == writer.name and desired.primary_key else ()

        def choose(connection: RetryingConnection, *, may_write: bool = True) -> dict[str, SqlType]:
            sources = writer.sources(table.name, keys)
            return connection.retrying(lambda: chooser.choose(connection.execute, sources, may_write=may_write))

        return self._scheduler.call(choose, after=writer.name, preview=partial(choose, may_write=False))

    def _publish(self, route: _Route) -> None:
        writer = route.writer
        if writer.is_in_shadow:
            self._flush([writer])
            position = self._overwrite_holds.pop(writer)
            # A tap that resumed from one of these would send the end of the stream alone, to replace the whole table.
            self._ledger.skip_after(position)
            tables = [writer.name, *(child.name for child in route.planner.stored_children())]
            self._submit(writer, writer.publish([name for name in tables if self._catalog.table(name)], position))

    def _complete(self, stream: str, position: int, now: datetime) -> None:
        route, version = self._routes[stream], self._completion.complete(stream)
        if (
            route.settings.activate_version
            and version is not None
            and route.planner.spec
            and not route.writer.is_in_shadow
        ):
            self._flush([route.writer])
            self._ledger.hold(position)
            self._submit(route.writer, [route.writer.retire_versions(version, now, position, self._events)])
