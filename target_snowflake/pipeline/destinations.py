"""A destination: a table with its child tables, kept in step with the streams that load into it."""

import logging
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from target_snowflake.config import StreamSettings
from target_snowflake.errors import InputError
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.column_types import Source, TypeChooser, open_choices, pinned
from target_snowflake.pipeline.conversion import ConvertedRows
from target_snowflake.pipeline.feeds import Feed
from target_snowflake.pipeline.lanes import Task
from target_snowflake.pipeline.migrations import Migration
from target_snowflake.pipeline.overwrites import Overwrite
from target_snowflake.pipeline.site import Site
from target_snowflake.schema import names
from target_snowflake.schema.desired import DesiredSchema, Method, with_parent_keys
from target_snowflake.schema.evolution import Evolution, evolve
from target_snowflake.schema.load_spec import LoadSpec, load_spec
from target_snowflake.schema.plan import keeps_wall_clock
from target_snowflake.schema.remembered import former_children, is_child_of, with_inferred_columns
from target_snowflake.schema.replacement import undo_unfinished
from target_snowflake.schema.tables import DesiredTable, Table, as_it_is
from target_snowflake.sql_types import Kind
from target_snowflake.warehouse.sql import tables as sql

logger = logging.getLogger(__name__)


class Destination:
    def __init__(self, site: Site, name: TableName, settings: StreamSettings, position: int) -> None:
        self._site = site
        self._settings = settings
        self._created: set[TableName] = set()
        self._wall_clocks: set[tuple[TableName, str]] = set()
        self._has_flagged_rows = settings.hard_delete and settings.load_method != "overwrite"
        self.name = name
        self.desired_schemas: dict[str, DesiredSchema] = {}
        self.tables: dict[TableName, Table] = {}
        """As they will be once the queued changes are made."""
        self.feed = Feed(site, name, settings)
        self.overwrite = Overwrite(site, name, position) if settings.load_method == "overwrite" else None
        self.feed.overwrite = self.overwrite
        site.report.of(name)

    def follow(
        self, stream: str, desired_schema: DesiredSchema, settings: StreamSettings, *, is_inference: bool
    ) -> None:
        """Queue whatever changes the stream's outline calls for, behind the rows that came before it."""
        self._require_agreement(stream, desired_schema)
        now = datetime.now(UTC)
        children = self._stored_children() if settings.child_tables else []
        former = former_children(desired_schema, children)
        if desired_schema.infers:
            tables = {
                name: with_inferred_columns(each, self._table(name)) for name, each in desired_schema.tables.items()
            }
            desired_schema = replace(desired_schema, tables=tables | former)
        planned: dict[TableName, tuple[DesiredTable, Evolution]] = {}
        for name, desired in [*desired_schema.tables.items(), *former.items()]:
            if name != self.name:
                desired = with_parent_keys(desired, desired_schema.root.keys, planned[self.name][1].table)
            if name not in planned:
                planned[name] = self._plan(desired, settings, now, is_inference=is_inference)
        for name, (desired, evolution) in planned.items():
            self._require_agreement_on_types(stream, evolution)
            self._note_wall_clocks(desired, evolution.table, settings)
            self.tables[name] = evolution.table
        self.desired_schemas[stream] = desired_schema
        spec = self._load_spec(desired_schema, children)
        if spec != self.feed.spec or any(evolution.changes for _, evolution in planned.values()):
            self.feed.flush()
        self.feed.spec = spec
        for name, (desired, evolution) in planned.items():
            if name in desired_schema.tables or evolution.replacements:
                self.feed.migrate(Migration(self._site, desired, evolution, settings, now))

    def frozen(self, settings: StreamSettings) -> frozenset[TableName]:
        """A table that this run has made goes on following its values."""
        return frozenset(self.tables.keys() - self._created if settings.schema_changes == "freeze" else ())

    def _plan(
        self, desired: DesiredTable, settings: StreamSettings, now: datetime, *, is_inference: bool
    ) -> tuple[DesiredTable, Evolution]:
        """The wanted table, with the types that its stored values leave it, and the changes that it needs."""
        stored = self._table(desired.name)
        if stored is None:
            self._created.add(desired.name)
            return desired, evolve(None, desired, settings, now)
        undoing, stored = undo_unfinished(stored)
        if undoing and not self._site.is_dry_run:
            logger.info("%s: undo the conversion that an earlier run left unfinished", stored.name)
            self.feed.submit(
                Migration(self._site, as_it_is(stored), Evolution((), stored), StreamSettings(schema=""), now)
            )
        if not (is_inference and desired.name in self._created):
            self._require_permission(evolve(stored, desired, settings, now), settings)
        if open_choices(stored, desired):
            self.feed.flush()
            chooser, sources = TypeChooser(stored, desired, settings, now), self._sources(stored, desired)
            choose = partial(chooser.choose, sources=sources, may_write=not self._site.is_dry_run)
            desired = pinned(
                desired, self._site.call(self.name, lambda link: link.retrying(lambda: choose(link.execute)))
            )
        return desired, evolve(stored, desired, settings, now)

    def _sources(self, stored: Table, desired: DesiredTable) -> list[Source]:
        keys = desired.keys if stored.name == self.name and desired.primary_key else ()
        overwrite, original = self.feed.overwrite, self._site.catalog.table(stored.name)
        if self._site.is_dry_run:
            return [Source(original, () if overwrite else keys)] if original else []
        if overwrite is None:
            return [Source(stored, keys)]
        # The table's own changes wait for the end of the stream, so it still has the columns that it started with.
        sources = [Source(undo_unfinished(original)[1], ())] if original else []
        return [*sources, Source(side, keys)] if (side := overwrite.sides.get(stored.name)) else sources

    def add(self, parcel: ConvertedRows, bookmark: str | None) -> None:
        spec = self.feed.spec
        # Not before there are records: a stream without any must not wake the warehouse.
        if self._has_flagged_rows and spec and spec.method is not Method.HISTORY and self.name not in self._created:
            self.feed.change_rows(sql.delete_flagged(spec), parcel.first_position)
        self._has_flagged_rows = False
        self.feed.add(parcel, bookmark)

    def publish(self) -> None:
        """End an overwrite. Any later rows go to the tables themselves."""
        if overwrite := self.feed.overwrite:
            self.feed.flush()
            self.feed.overwrite = None
            stored = [self.name, *(child.name for child in self._stored_children())]
            overwrite.publish(stored if self._table(self.name) else [])

    def activate(self, version: int, position: int, now: datetime) -> None:
        if self.feed.spec and not self.feed.overwrite:
            self.feed.change_rows(sql.retire_versions(self.feed.spec, version, now), position)
            report, count = self._site.report.of(self.name), sql.count_other_versions(self.feed.spec, version)
            if not self._site.is_dry_run:
                self.feed.submit(
                    Task(lambda link: setattr(report, "other_versions", link.query(count)[0]["ROW_COUNT"]))
                )

    def _load_spec(self, desired_schema: DesiredSchema, stored_children: list[Table]) -> LoadSpec:
        if desired_schema.method is Method.APPEND:
            stored_children = []
        elif self.feed.overwrite:
            stored_children = [child for child in stored_children if child.name in self.feed.overwrite.side_tables]
        former = former_children(desired_schema, stored_children).values()
        tables = {child.name: child for child in stored_children} | self.tables
        return load_spec(
            list(self.desired_schemas.values()), former, tables, self.feed.spec, hard_delete=self._settings.hard_delete
        )

    def _table(self, name: TableName) -> Table | None:
        return self.tables.get(name) or self._site.catalog.table(name)

    def _stored_children(self) -> list[Table]:
        candidates = self._site.catalog.tables_starting(self.name._replace(table=self.name.table + names.SEPARATOR))
        tables = filter(None, map(self._table, dict.fromkeys([*candidates, *self.tables])))
        return [table for table in tables if is_child_of(self.name, table)]

    def _require_agreement(self, stream: str, desired_schema: DesiredSchema) -> None:
        for other, theirs in self.desired_schemas.items():
            if other != stream and (theirs.root.keys, theirs.method) != (
                desired_schema.root.keys,
                desired_schema.method,
            ):
                raise InputError(f"it shares {self.name} with the stream {other!r}, whose key or load method differs")

    def _require_permission(self, evolution: Evolution, settings: StreamSettings) -> None:
        if evolution.changes and settings.schema_changes == "freeze":
            needed = "; ".join(map(str, evolution.changes))
            raise InputError(
                f"schema_changes is freeze, and {evolution.table.name} would have to change: {needed}. "
                "Set schema_changes to evolve to allow it"
            )

    def _require_agreement_on_types(self, stream: str, evolution: Evolution) -> None:
        """Streams that share a table must not take turns at converting a column."""
        table = evolution.table
        for other, theirs in self.desired_schemas.items() if evolution.replacements else ():
            if other != stream and table.name in theirs.tables:
                for name in open_choices(table, theirs.tables[table.name]):
                    raise InputError(
                        f"it shares {table.name} with the stream {other!r}, whose column {name!r} has another type. "
                        "Give both the same one with column_types"
                    )

    def _note_wall_clocks(self, desired: DesiredTable, table: Table, settings: StreamSettings) -> None:
        columns = [table.columns[name] for name, each in desired.columns.items() if each.path and name in table.columns]
        found = [
            column.name
            for column in columns
            if column.type.kind is Kind.TIMESTAMP_NTZ
            and keeps_wall_clock(column, settings)
            and (table.name, column.name) not in self._wall_clocks
        ]
        self._wall_clocks.update((table.name, name) for name in found)
        if found and not settings.timestamp_offsets:
            logger.info(
                "%s: offsets are dropped in %s, which another loader made and which therefore hold wall-clock time. "
                "Set timestamp_offsets to utc to convert them from now on.",
                table.name,
                ", ".join(found),
            )
