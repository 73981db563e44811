"""A TableWriter collects the rows of one table into batches, and turns them into jobs when it is asked to."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from target_snowflake.commit.batch import Batch
from target_snowflake.commit.column_types import Choices, StoredValues
from target_snowflake.commit.load import Load, Loader, Task
from target_snowflake.commit.methods import LoadMethod
from target_snowflake.commit.migrations import Grants, Migration, Migrator, TablePlan
from target_snowflake.commit.scheduler import Job
from target_snowflake.convert.conversion import ConvertedRows
from target_snowflake.events import EventQueue, OtherVersionsLeft
from target_snowflake.identifiers import TableName
from target_snowflake.schema import names
from target_snowflake.schema.load_spec import LoadSpec
from target_snowflake.schema.replacement import undo_unfinished
from target_snowflake.schema.tables import Table
from target_snowflake.schema.widening import holds_numbers_of_length
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.connection import RetryingConnection
from target_snowflake.warehouse.sql import ddl

logger = logging.getLogger(__name__)

NewBatch = Callable[[LoadSpec, ConvertedRows], Batch]


class TableWriter:
    """Its methods run on the main thread, and the jobs that they return on the table's load worker, in order."""

    def __init__(
        self,
        name: TableName,
        method: LoadMethod,
        load_id: str,
        catalog: Catalog,
        migrator: Migrator,
        loader: Loader,
        new_batch: NewBatch,
    ) -> None:
        self._load_id = load_id
        self._catalog = catalog
        self._migrator = migrator
        self._loader = loader
        self._new_batch = new_batch
        self._spec: LoadSpec | None = None
        self._plans: Mapping[TableName, TablePlan] = {}
        self._migrated: dict[TableName, Table | None] = {}
        """Each table, and each shadow table, as the jobs that were handed out leave it."""
        self._batches: list[Batch] = []
        self._has_loaded = False
        self.name = name
        self.method = method
        self.is_in_shadow = method.uses_shadow_tables
        self.shadows: dict[TableName, Table] = {}
        """By table. They may exist until `drop_shadows` has run."""
        self.records = self.size = 0
        """Of the rows that wait."""
        self.first_position = 0
        self.waiting_since = 0.0

    def follow(self, method: LoadMethod, spec: LoadSpec, plans: Mapping[TableName, TablePlan]) -> None:
        """Later rows have this spec. Those that wait are text, which loads into a widened column as well."""
        self.method, self._plans, self._spec = method, dict(plans), spec
        for batch in self._batches:
            batch.spec = batch.spec.with_types({name: plan.table for name, plan in plans.items()})

    def waiting_rows_fit(self, table: Table, choices: Choices) -> bool:
        """Whether the rows that wait are known to fit whichever types are chosen, so that they need not load first."""
        batches = [batch for batch in self._batches if any(each.name == table.name for each in batch.spec.tables)]
        longest = max((batch.stats.longest_number for batch in batches), default=0)
        keys = {key for batch in batches for each in batch.spec.tables for key in each.keys}
        return not batches or all(
            name not in keys and holds_numbers_of_length(table.columns[name].type, each, longest)
            for name, types in choices.items()
            for each in types
        )

    def sources(self, table: TableName, keys: Sequence[str]) -> list[StoredValues]:
        """The tables that hold a table's values. Call this on its load worker, which has made all earlier changes."""
        wanted = [(table, () if self.is_in_shadow else keys)]
        wanted += [(self.shadows[table].name, keys)] if self.is_in_shadow and table in self.shadows else []
        return [
            StoredValues(self._migrator.tables[name], some) for name, some in wanted if name in self._migrator.tables
        ]

    def add(self, rows: ConvertedRows) -> None:
        assert self._spec
        if not self._batches:
            self.first_position, self.waiting_since = rows.first_position, time.monotonic()
        if not self._batches or self._batches[-1].spec != self._spec:
            self._batches.append(self._new_batch(self._spec, rows))
        self._batches[-1].add(rows)
        self.records += rows.records
        self.size += sum(len(block.data) for block in rows.blocks)

    def note_stored(self, name: TableName) -> list[Job]:
        """Tell the Migrator of a table before any job needs it. An unfinished conversion is undone at once."""
        if name in self._migrated:
            return []
        stored = self._migrated[name] = self._catalog.table(name)
        if stored is None:
            return []
        self._migrator.tables[name] = stored
        self._loader.masks.existing.add(name)
        undoing, self._migrated[name] = undo_unfinished(stored)
        undone = self._migrated[name]
        return [Migration(self._migrator, undone, TablePlan(undone))] if undoing and undone else []

    def migrations(self) -> list[Job]:
        """While rows go to shadow tables, readers see no change in a table that exists."""
        jobs: list[Job] = []
        for name, plan in self._plans.items():
            jobs += self.note_stored(name)
            if not (self.is_in_shadow and self._migrated[name]):
                jobs += self._migration(plan)
            if self.is_in_shadow:
                jobs += self._shadow_migration(plan)
        return jobs

    def flush(self) -> list[Job]:
        """The last job releases the hold at `first_position`."""
        jobs, batches = self.migrations(), self._batches
        if batches and not self._has_loaded:
            self._has_loaded = True
            jobs += self._before_first_rows(batches[0].spec)
        for batch in batches:
            batch.seal()
            spec = (
                batch.spec.redirected({name: each.name for name, each in self.shadows.items()})
                if self.is_in_shadow
                else batch.spec
            )
            jobs.append(
                Load(self._loader, self.method, spec, [batch], [self.first_position] if batch is batches[-1] else [])
            )
        self._batches, self.records, self.size = [], 0, 0
        return jobs

    def publish(self, stored: Sequence[TableName], position: int) -> list[Job]:
        """Replace the rows of the `stored` tables, once the waiting rows are flushed. Later rows go to them."""
        self.is_in_shadow = False
        statements = self.method.publish(dict(self.shadows), stored)

        def replace_rows(connection: RetryingConnection) -> None:
            self._loader.change(connection, statements, {})
            logger.info("%s: replaced its rows", self.name)
            self.drop_shadows(connection)

        return [*self.migrations(), Task(replace_rows, [position])]

    def drop_shadows(self, connection: RetryingConnection) -> None:
        for name, shadow in list(self.shadows.items()):
            connection.query(ddl.drop_table(shadow.name))
            del self.shadows[name]

    def retire_versions(self, version: int, now: datetime, position: int, events: EventQueue) -> Job:
        spec, method = self._spec, self.method
        assert spec

        def retire(connection: RetryingConnection) -> None:
            self._loader.change(
                connection, method.retire_versions(spec, version, now), {self.name: [names.TABLE_VERSION]}
            )
            (counted,) = connection.query(method.count_other_versions(spec, version))
            events.emit(OtherVersionsLeft(self.name, counted["ROW_COUNT"]))

        return Task(retire, [position])

    def _migration(self, plan: TablePlan) -> list[Job]:
        name, planned = plan.table.name, plan.table
        before = self._migrated.get(name)
        after = replace(planned, columns={**(before.columns if before else {}), **planned.columns})
        self._migrated[name] = after
        return [] if after == before else [Migration(self._migrator, before, plan)]

    def _shadow_migration(self, plan: TablePlan) -> list[Job]:
        name, jobs = plan.table.name, list[Job]()
        if name not in self.shadows:
            found = self._catalog.tables_starting(name._replace(table=names.SHADOW_PREFIX))
            for abandoned in self.method.abandoned_shadows(name, found, datetime.now(UTC)):
                jobs.append(Task(partial(RetryingConnection.query, sql=ddl.drop_table(abandoned))))
        # Such a schema makes every table an Iceberg table, whatever the statement says.
        version = self._catalog.default_iceberg_version(name.schema)
        self.shadows[name] = replace(self.method.shadow_of(plan.table, self._load_id), iceberg_version=version)
        return [*jobs, *self._migration(TablePlan(self.shadows[name], json_columns=plan.json_columns))]

    def _before_first_rows(self, spec: LoadSpec) -> list[Job]:
        """These wait for rows, since a stream without any must not wake the warehouse."""
        stored = {name: table for name in self._plans if (table := self._catalog.table(name))}
        jobs: list[Job] = [
            Grants(name, self._plans[name].grantees)
            for name, table in stored.items()
            if table.is_empty and self._plans[name].grantees
        ]
        if (
            spec.hard_delete
            and self.name in stored
            and not stored[self.name].is_empty
            and (statements := self.method.delete_flagged(spec))
        ):

            def delete_flagged(connection: RetryingConnection) -> None:
                # Under a mask every row would seem to be flagged.
                if self._loader.is_masked(connection, self.name, names.DELETED_AT):
                    logger.warning("%s: rows that were flagged as deleted stay, since their flag is masked.", self.name)
                else:
                    self._loader.change(
                        connection, statements, {each.name: each.keys for each in spec.tables if spec.children}
                    )

            jobs.append(Task(delete_flagged))
        return jobs
