"""The jobs that change rows: a load of batches, and a transaction of ready statements."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from target_snowflake import sql_types
from target_snowflake.commit.batch import Batch
from target_snowflake.commit.commit_log import CommitLog
from target_snowflake.commit.masks import Masks, masked_error
from target_snowflake.commit.methods import LoadMethod
from target_snowflake.commit.scheduler import Job
from target_snowflake.commit.staged_rows import StagedRows, Statement
from target_snowflake.convert.batch_stats import BatchStats
from target_snowflake.errors import WarehouseError
from target_snowflake.events import Activity, ActivityChanged, EventQueue, Phase, RowsChanged
from target_snowflake.identifiers import TableName
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.schema.tables import Column, Table
from target_snowflake.sql_types import SEMI_STRUCTURED, Kind
from target_snowflake.transport.copy import MAX_FILES, StagedFiles, copy_into
from target_snowflake.transport.uploader import Uploader
from target_snowflake.warehouse.connection import RetryingConnection
from target_snowflake.warehouse.sql import ddl
from target_snowflake.warehouse.sql.text import select_from_text

_INVALID_JSON = 100069


class Loader:
    """Runs the statements of a run's loads. Any load worker may use it, each for its own tables."""

    def __init__(
        self,
        uploader: Uploader,
        tables: Mapping[TableName, Table],
        masks: Masks,
        commit_log: CommitLog | None,
        events: EventQueue,
        staging_prefix: str,
    ) -> None:
        """`tables` are as they are in the warehouse. A temporary table hides any other of its name, so the
        `staging_prefix` must be one that no stream can have."""
        self._uploader = uploader
        self._tables = tables
        self.masks = masks
        self._commit_log = commit_log
        self._events = events
        self._staging_prefix = staging_prefix
        self._with_repeated_keys: set[TableName] = set()

    def load(
        self, connection: RetryingConnection, method: LoadMethod, spec: LoadSpec, batches: Sequence[Batch]
    ) -> None:
        """`spec` is that of the batches, or the same for their shadow tables."""
        own_names = {table.name: own.name for table, own in zip(spec.tables, batches[0].spec.tables, strict=True)}
        self._events.emit(ActivityChanged(own_names[spec.root.name], Activity.UPLOADING))
        files = {table.name: _FileSet(self._uploader, batches, number) for number, table in enumerate(spec.tables)}
        if files[spec.root.name].rows:
            stats = reduce(BatchStats.then, (batch.stats for batch in batches))
            prepare = partial(self._prepare, connection, method, spec, stats, files, own_names[spec.root.name])
            for change in self._commit(connection, method, spec.root.name, prepare):
                self._events.emit(change._replace(table=own_names[change.table]))
            self._uploader.clear_away([path for each in files.values() for path in each.paths])
        self._events.emit(ActivityChanged(own_names[spec.root.name], None))

    def change(
        self,
        connection: RetryingConnection,
        statements: Sequence[Statement],
        reads: Mapping[TableName, Collection[str]],
    ) -> None:
        """Run statements that may safely run twice, in one transaction. They depend on the columns in `reads`."""

        def prepare() -> Callable[[], list[RowsChanged]]:
            for name, columns in reads.items():
                self._require_unmasked(connection, name, columns)
            return partial(self._execute, connection, statements)

        for change in connection.transaction(prepare, is_idempotent=True):
            self._events.emit(change)

    def is_masked(self, connection: RetryingConnection, table: TableName, column: str) -> bool:
        return column in connection.retrying(lambda: self.masks.columns(connection.execute, self._tables[table]))

    def _commit(
        self,
        connection: RetryingConnection,
        method: LoadMethod,
        root: TableName,
        prepare: Callable[[], Callable[[], list[RowsChanged]]],
    ) -> list[RowsChanged]:
        receipt = (
            None
            if method.is_idempotent or not self._commit_log
            else self._commit_log.new_receipt(connection, root.schema)
        )
        try:
            return connection.transaction(prepare, is_idempotent=method.is_idempotent, receipt=receipt)
        except WarehouseError as error:
            # Snowflake refuses an object that repeats a key. Looking for one here would double the cost of reading.
            if error.code != _INVALID_JSON or root in self._with_repeated_keys:
                raise
        self._with_repeated_keys.add(root)
        return connection.transaction(prepare, is_idempotent=method.is_idempotent, receipt=receipt)

    def _prepare(
        self,
        connection: RetryingConnection,
        method: LoadMethod,
        spec: LoadSpec,
        stats: BatchStats,
        files: Mapping[TableName, "_FileSet"],
        own_name: TableName,
    ) -> Callable[[], list[RowsChanged]]:
        """Each try starts from the files, since a new session has lost the stage and the staging tables."""
        root = spec.root.name
        # The uploads come first, since they need no warehouse.
        staged = {
            name: self._uploader.offer(connection.session, name.schema, each.paths)
            for name, each in files.items()
            if each.rows
        }
        self._events.emit(ActivityChanged(own_name, Activity.LOADING))
        for table in spec.tables:
            extra = [spec.extra_column or ""] if table is spec.root and stats.patches_extra else []
            self._require_unmasked(connection, table.name, [*method.columns_read(spec, table), *extra])

        def copy(
            table: TableSpec, target: TableName, columns: Sequence[Column], *, as_bytes: bool = False
        ) -> RowsChanged:
            return self._copy(connection, files[table.name], staged[table.name], target, columns, as_bytes=as_bytes)

        if method.inserts_every_row and all(self._takes_copy(spec, table) for table in spec.tables):
            tables = [table for table in spec.tables if table.name in staged]
            return partial(self._finish, files, lambda: [copy(table, table.name, table.columns) for table in tables])
        masked = self.masks.columns(connection.execute, self._tables[root]) if stats.absence else frozenset()
        sources = {}
        for number, table in enumerate(spec.tables):
            name, columns = root._replace(table=f"{self._staging_prefix}_{number}"), spec.file_columns(table)
            held, as_bytes = self._staging_columns(connection, root, columns)
            connection.execute(ddl.create_staging_table(name, held))
            if table.name in staged:
                copy(table, name, held, as_bytes=as_bytes)
            sources[table.name] = (
                select_from_text(name, held, columns, as_bytes=as_bytes) if as_bytes or held != columns else name.sql
            )
        others = (each.name for each in self._tables[root].columns.values() if each.is_plain)
        rows = StagedRows(
            spec,
            stats,
            sources,
            counts={name: each.rows for name, each in files.items()},
            other_columns=tuple(name for name in others if name not in spec.root.by_name),
            masked=masked,
        )
        return partial(self._finish, files, partial(self._execute, connection, method.statements(rows)))

    def _takes_copy(self, spec: LoadSpec, table: TableSpec) -> bool:
        """COPY may refuse a table that is clustered by an expression."""
        is_plain = not self._tables[table.name].is_clustered_by_expression
        return is_plain and spec.file_columns(table) == table.columns and spec.root.name not in self._with_repeated_keys

    def _staging_columns(
        self, connection: RetryingConnection, root: TableName, columns: tuple[Column, ...]
    ) -> tuple[tuple[Column, ...], bool]:
        """The columns in which a staging table gives the values back unchanged, and whether they hold text as bytes."""
        masked = self.masks.kinds(connection.execute, root.schema)
        if root in self._with_repeated_keys:
            columns = tuple(
                each._replace(type=sql_types.TEXT) if each.type.kind in SEMI_STRUCTURED else each for each in columns
            )
        if not (hidden := [each.name for each in columns if each.type.kind in masked]):
            return columns, False
        if Kind.BINARY in masked:
            raise masked_error(root, hidden[0])
        return tuple(each._replace(type=sql_types.BINARY) for each in columns), True

    def _require_unmasked(self, connection: RetryingConnection, table: TableName, columns: Collection[str]) -> None:
        if columns and (masked := self.masks.columns(connection.execute, self._tables[table]).intersection(columns)):
            raise masked_error(table, min(masked))

    def _copy(
        self,
        connection: RetryingConnection,
        files: "_FileSet",
        staged: StagedFiles,
        target: TableName,
        columns: Sequence[Column],
        *,
        as_bytes: bool,
    ) -> RowsChanged:
        sql = copy_into(
            target, columns, staged, self._uploader.file_format, inline=files.would_be_misread, as_bytes=as_bytes
        )
        with self._events.timing(Phase.IN_WAREHOUSE):
            loaded = sum(int(row.get("rows_loaded") or 0) for row in connection.execute(sql))
        if loaded != files.rows:
            raise WarehouseError(f"COPY loaded {loaded} rows into {target}, but its files hold {files.rows}.")
        return RowsChanged(target, inserted=loaded)

    def _execute(self, connection: RetryingConnection, statements: Sequence[Statement]) -> list[RowsChanged]:
        changes = []
        for table, sql, least_rows in statements:
            with self._events.timing(Phase.IN_WAREHOUSE):
                result = connection.execute(sql)
            counts = [
                sum(int(row.get(f"number of rows {word}", 0)) for row in result) for word in RowsChanged._fields[1:]
            ]
            if sum(counts) < least_rows:
                raise WarehouseError(f"{table} took only {sum(counts)} of {least_rows} rows.")
            changes += [RowsChanged(table, *counts)] if table else []
        return changes

    def _finish(
        self, files: Mapping[TableName, "_FileSet"], change: Callable[[], list[RowsChanged]]
    ) -> list[RowsChanged]:
        """Archive before the COMMIT. A failure after it would withhold the STATE of rows that have landed."""
        changes = change()
        for each in files.values():
            for path, batch in zip(each.paths, each.batches, strict=True):
                self._uploader.archive(path, batch.provenance)
        return changes


class _FileSet:
    """The files of one COPY."""

    def __init__(self, uploader: Uploader, batches: Sequence[Batch], table_number: int) -> None:
        files = [file for batch in batches for file in batch.files[table_number]]
        self.batches = [batch for batch in batches for _ in batch.files[table_number]]
        self.paths = uploader.gather([file.path.result() for file in files]) if files else []
        self.rows = sum(file.rows for file in files)
        self.would_be_misread = any(file.would_be_misread for file in files)


@dataclass
class Load(Job):
    loader: Loader
    method: LoadMethod
    spec: LoadSpec
    batches: list[Batch]
    positions: Sequence[int] = ()

    def __post_init__(self) -> None:
        self.size = sum(batch.size for batch in self.batches)

    def absorb(self, following: Job) -> bool:
        if not isinstance(following, Load) or following.spec != self.spec:
            return False
        batches = self.batches + following.batches
        if sum(max(map(len, batch.files)) for batch in batches) > MAX_FILES:
            return False
        self.batches, self.positions, self.size = (
            batches,
            [*self.positions, *following.positions],
            self.size + following.size,
        )
        return True

    def run(self, connection: RetryingConnection) -> None:
        self.loader.load(connection, self.method, self.spec, self.batches)

    def preview(self, connection: RetryingConnection) -> None:
        for file in (file for batch in self.batches for files in batch.files for file in files):
            file.path.result().unlink()


@dataclass
class Task(Job):
    """Any other work on a table, which a dry run leaves out."""

    work: Callable[[RetryingConnection], object]
    positions: Sequence[int] = ()

    def run(self, connection: RetryingConnection) -> None:
        self.work(connection)
