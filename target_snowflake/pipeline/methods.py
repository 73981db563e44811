"""The statements that take staged files to committed rows, for each load method."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from target_snowflake import sql_types
from target_snowflake.errors import WarehouseError
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.report import Counts, TableReport, counted
from target_snowflake.pipeline.site import Site
from target_snowflake.schema.desired import Method
from target_snowflake.schema.load_spec import TableSpec
from target_snowflake.schema.tables import Column
from target_snowflake.sql_types import SEMI_STRUCTURED
from target_snowflake.transport.copy import copy_into
from target_snowflake.warehouse.session import Row
from target_snowflake.warehouse.sql import ddl, extra, history, tables, upsert
from target_snowflake.warehouse.sql.events import Events

_Step = Callable[[], Counts]
_INVALID_JSON = 100069


class Cargo(NamedTuple):
    """The files of one COPY, in a folder of their own so that one PUT can take them all."""

    paths: list[Path]
    rows: int
    would_be_misread: bool


class Statements:
    """Each try starts from the files, since a new session has lost the work tables."""

    def __init__(self, site: Site, link: Link, events: Events, cargo: Sequence[Cargo], report: TableReport) -> None:
        self._site = site
        self._report = report
        self._link = link
        self._events = events
        self._spec = events.spec
        self._cargo = {part.table: each for part, each in zip(events.spec.parts, cargo, strict=True)}
        self._merges = upsert.upsert(events) if events.spec.method is Method.UPSERT else []

    def run(self) -> Counts:
        try:
            return self._run()
        except WarehouseError as error:
            # Looking for a repeated key in every JSON object would double the cost of reading them.
            if error.code != _INVALID_JSON or self._root_table in self._site.tables_with_repeated_keys:
                raise
        self._site.tables_with_repeated_keys.add(self._root_table)
        return self._run()

    def _run(self) -> Counts:
        # One statement that gives the same table when it runs twice needs no transaction.
        if len(self._merges) == 1 and not self._spec.children:
            return self._link.retrying(lambda: self._prepare()())
        return self._link.exactly_once(self._prepare)

    @property
    def _root_table(self) -> TableName:
        return self._spec.root.table

    def _parses_json(self, part: TableSpec) -> bool:
        has_json = any(column.type.kind in SEMI_STRUCTURED for column in part.columns)
        return has_json and self._root_table in self._site.tables_with_repeated_keys

    def _prepare(self) -> _Step:
        """Stage the files and fill the work tables. What this returns changes the user's tables."""
        steps = self._appends() if self._spec.method is Method.APPEND else self._changes()

        def apply() -> Counts:
            counts: Counts = Counter()
            for step in steps:
                counts.update(step())
            return counts

        return apply

    def _appends(self) -> list[_Step]:
        steps = []
        for part in self._spec.parts:
            if not self._rows(part):
                continue
            if self._spec.file_columns(part) == part.columns and not self._parses_json(part):
                steps.append(self._offer(part, part.table, part.columns))
            else:
                self._fill_work_table(part)
                steps.append(
                    self._step(part, tables.insert_all(part.table, self._events.work_tables[part.table], part.names))
                )
        return steps

    def _changes(self) -> list[_Step]:
        events, root, is_history = self._events, self._spec.root, self._spec.method is Method.HISTORY
        for part in self._spec.parts:
            if self._rows(part) or is_history:
                self._fill_work_table(part)
        if events.stats.patches_extra:
            self._execute(extra.complete_extra_properties(events))
        if is_history:
            children = [
                self._step(child, history.record_child_versions(events, child)) for child in self._spec.children
            ]
            return [*children, self._step(root, history.record_versions(events))]
        children = [
            self._step(child, sql)
            for child in self._spec.children
            for sql in upsert.replace_children(events, child, has_rows=bool(self._rows(child)))
        ]
        return [*children, self._merge]

    def _merge(self) -> Counts:
        root, stats = self._spec.root, self._events.stats
        first, *further = self._merges
        counts = counted(root.table, self._execute(first))
        # A table with ERROR_LOGGING diverts the rows that it cannot take, and reports success.
        is_one_to_one = stats.has_distinct_keys and not stats.has_deletes and not stats.absence
        if is_one_to_one and len(root.columns) > len(root.keys) and counts.total() < self._rows(root):
            raise WarehouseError(f"{root.table} took {counts.total()} of {self._rows(root)} rows in a MERGE.")
        for sql in further:
            self._execute(sql)
        return counts

    def _fill_work_table(self, part: TableSpec) -> None:
        work = self._events.work_tables[part.table]
        columns = self._spec.file_columns(part)
        self._execute(ddl.create_work_table(work, columns))
        if self._rows(part) and self._parses_json(part):
            as_text = [
                each._replace(type=sql_types.TEXT) if each.type.kind in SEMI_STRUCTURED else each for each in columns
            ]
            text_table = work._replace(table=f"{work.table}_TEXT")
            self._execute(ddl.create_work_table(text_table, as_text))
            self._offer(part, text_table, as_text)()
            self._execute(tables.insert_parsing_json(work, text_table, columns))
        elif self._rows(part):
            self._offer(part, work, columns)()

    def _offer(self, part: TableSpec, target: TableName, columns: Sequence[Column]) -> _Step:
        """Stage a part's files now, and return the COPY."""
        self._report.activity = "uploading"
        with self._site.report.timings.uploading:
            staged = self._site.stage.offer(self._link.session, part.table.schema, self._cargo[part.table].paths)
        inline = self._cargo[part.table].would_be_misread
        sql = copy_into(target, columns, staged, self._site.file_format, inline=inline)

        def copy() -> Counts:
            loaded = sum(int(row.get("rows_loaded") or 0) for row in self._execute(sql))
            if loaded != self._rows(part):
                raise WarehouseError(
                    f"COPY loaded {loaded} rows for {part.table}, but its files hold {self._rows(part)}."
                )
            return Counter({(part.table, "inserted"): loaded})

        return copy

    def _step(self, part: TableSpec, sql: str) -> _Step:
        return lambda: counted(part.table, self._execute(sql))

    def _execute(self, sql: str) -> list[Row]:
        self._report.activity = "loading"
        with self._site.report.timings.in_warehouse:
            return self._link.execute(sql)

    def _rows(self, part: TableSpec) -> int:
        return self._cargo[part.table].rows
