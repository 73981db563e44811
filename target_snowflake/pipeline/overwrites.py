"""An overwrite fills side tables, and changes the user's tables only once its stream is complete."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.lanes import Task
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.migrations import Migration
from target_snowflake.pipeline.site import Site
from target_snowflake.schema.changes import ColumnChange, CreateTable
from target_snowflake.schema.evolution import Evolution
from target_snowflake.schema.tables import Table, as_it_is
from target_snowflake.warehouse.sql import ddl, tables

logger = logging.getLogger(__name__)

_ABANDONED_AFTER = timedelta(days=7)


class Overwrite:
    def __init__(self, site: Site, root: TableName, position: int) -> None:
        self._site = site
        self._root = root
        self._position = position
        self.sides: dict[TableName, Table] = {}
        self._deferred: list[Migration] = []
        self.leftovers: list[TableName] = []
        """The side tables that may exist."""
        site.ledger.hold(position)

    @property
    def side_tables(self) -> dict[TableName, TableName]:
        return {name: side.name for name, side in self.sides.items()}

    def follow(self, migration: Migration) -> None:
        """Give the side table the planned columns now. Readers of an existing table see no change before the end."""
        planned, name = migration.planned, migration.desired.name
        steps = planned.changes
        if steps and isinstance(steps[0], CreateTable):
            self._site.lanes.submit(self._root, migration)
        elif steps:
            self._deferred.append(migration)
        is_new = name not in self.sides
        written = {*migration.desired.columns, *(() if is_new else self.sides[name].columns)}
        # A column of the user's own may have a default, or a type that cannot be spelled from SHOW COLUMNS.
        columns = {key: each for key, each in planned.table.columns.items() if each.is_plain or key in written}
        side = self.sides[name] = Table(self._side_name(name, self._site.report.load_id), columns)
        if self._site.is_dry_run:
            return
        if is_new:
            self.leftovers.append(side.name)
            statements = [
                *map(ddl.drop_table, self._abandoned(name)),
                ddl.create_side_table(side.name, side.columns.values()),
            ]
            self._site.lanes.submit(self._root, Task(lambda link: list(map(link.query, statements))))
        elif column_steps := tuple(step for step in steps if isinstance(step, ColumnChange)):
            desired = as_it_is(
                replace(side, columns={key: columns[key] for key in migration.desired.columns if key in columns})
            )
            desired = replace(desired, keys=migration.desired.keys)
            settings = replace(migration.settings, target_table_format=None)
            self._site.lanes.submit(
                self._root,
                Migration(
                    self._site, desired, Evolution(column_steps, side), settings, migration.now, is_reported=False
                ),
            )

    def publish(self, emptied: Iterable[TableName]) -> None:
        """`emptied` are the stream's stored tables, of which those that got no side table are to hold no rows."""
        # A tap that resumed from one of these would send the end of the stream alone, to replace the whole table.
        self._site.ledger.skip_after(self._position)
        statements = [tables.delete_all(name) for name in emptied if name not in self.sides]
        statements += [
            tables.insert_all(name, side.name, side.columns, overwrite=True) for name, side in self.sides.items()
        ]
        for migration in self._deferred:
            self._site.lanes.submit(self._root, migration)

        def replace_rows(link: Link) -> None:
            if self._site.is_dry_run:
                return
            with self._site.report.timings.in_warehouse:
                link.change_together(statements)
            logger.info("%s: replaced its rows", self._root)
            self.drop_side_tables(link)

        self._site.lanes.submit(self._root, Task(replace_rows, lambda: self._site.ledger.release(self._position)))

    def drop_side_tables(self, link: Link) -> None:
        while self.leftovers:
            link.query(ddl.drop_table(self.leftovers[-1]))
            self.leftovers.pop()

    def _abandoned(self, table: TableName) -> list[TableName]:
        """The side tables of runs that were killed. A load id starts with its time."""
        oldest_alive = self._side_name(table, f"{self._site.report.started_at - _ABANDONED_AFTER:%Y%m%d}")
        return [side for side in self._site.catalog.tables_starting(self._side_name(table, "")) if side < oldest_alive]

    @staticmethod
    def _side_name(table: TableName, load_id: str) -> TableName:
        digest = hashlib.blake2b(table.table.encode(), digest_size=8).hexdigest()
        return table._replace(table=f"_SDC_NEXT_{digest}_{load_id}".upper())
