"""What a load writes: the columns of its files, and the rules by which their rows meet the table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from target_snowflake import sql_types
from target_snowflake.identifiers import TableName
from target_snowflake.schema import names
from target_snowflake.schema.desired import DesiredSchema, Method
from target_snowflake.schema.tables import Column, DesiredTable, Table

ARRIVAL = Column(f"{names.WORK_PREFIX}ARRIVAL", sql_types.INTEGER)
"""The position of the row's record in the input."""
DELETES = Column(f"{names.WORK_PREFIX}DELETES", sql_types.BOOLEAN)
ABSENT = Column(f"{names.WORK_PREFIX}ABSENT", sql_types.TEXT)
"""NULL for a whole record. Otherwise a character for each slot: 1 if the record leaves it as it is, else 0."""

Slot = str | TableName
"""What a record can leave as it is: a column of the stream's own table, or a child table."""


@dataclass(frozen=True)
class TableSpec:
    """One table of a layout."""

    table: TableName
    columns: tuple[Column, ...]
    keys: tuple[str, ...]
    others: tuple[str, ...] = ()
    """The table's other columns, where a row that is removed and inserted again has to lose their values."""

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.by_name)


@dataclass(frozen=True)
class LoadSpec:
    """Batches of the same layout can load together."""

    parts: tuple[TableSpec, ...]
    """The table itself, then its child tables."""
    method: Method
    hard_delete: bool = False
    extra_column: str | None = None
    """The column that holds the properties without one of their own, if the table has it."""

    @property
    def root(self) -> TableSpec:
        return self.parts[0]

    @property
    def children(self) -> tuple[TableSpec, ...]:
        return self.parts[1:]

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return (*self.root.names, *(child.table for child in self.children))

    @property
    def deletes_clear_rows(self) -> bool:
        """Whether a delete's values go unused, so that it can travel as a whole record of NULLs."""
        return self.hard_delete or self.method is Method.HISTORY

    def file_columns(self, part: TableSpec) -> tuple[Column, ...]:
        if self.method is Method.APPEND:
            # The only NULL of a row would be a blank line, which COPY refuses.
            return part.columns if len(part.columns) > 1 else (*part.columns, ARRIVAL)
        return (*part.columns, ARRIVAL, DELETES, ABSENT) if part is self.root else (*part.columns, ARRIVAL)

    def redirected(self, tables: Mapping[TableName, TableName]) -> "LoadSpec":
        return replace(self, parts=tuple(replace(part, table=tables[part.table]) for part in self.parts))


def load_spec(
    desired_schemas: Sequence[DesiredSchema],
    former: Iterable[DesiredTable],
    tables: Mapping[TableName, Table],
    previous: LoadSpec | None,
    *,
    hard_delete: bool,
) -> LoadSpec:
    """For all the streams that share a table. No record fills the `former` child tables, but deletes reach them."""
    method = desired_schemas[0].method
    written: dict[TableName, set[str]] = {}
    keys = {}
    for desired in chain(*(desired_schema.tables.values() for desired_schema in desired_schemas), former):
        keys[desired.name] = desired.keys
        written.setdefault(desired.name, set()).update(desired.columns)
    # A schema that drops a property keeps the layout, so that no batch has to end. A history would then copy the
    # property's value into each new version, which a later run would not.
    if previous and method is not Method.HISTORY and previous.root.keys == desired_schemas[0].root.keys:
        for kept in previous.parts:
            keys.setdefault(kept.table, kept.keys)
            written.setdefault(kept.table, set(kept.keys)).update(each.name for each in kept.columns if each.is_plain)

    def part(name: TableName) -> TableSpec:
        used = written[name] - ({names.VALID_TO} if method is Method.HISTORY else set())
        # In the table's order, so that the order of a schema's properties changes nothing.
        return TableSpec(
            name, tuple(column for column in tables[name].columns.values() if column.name in used), keys[name]
        )

    root, *children = map(part, written)
    if hard_delete and method is Method.UPSERT:
        plain = (column.name for column in tables[root.table].columns.values() if column.is_plain)
        root = replace(root, others=tuple(name for name in plain if name not in root.by_name))
    extra = next(
        (each.tree.other_properties for each in desired_schemas if each.tree.other_properties in root.by_name), None
    )
    return LoadSpec((root, *sorted(children, key=lambda child: child.table)), method, hard_delete, extra)
