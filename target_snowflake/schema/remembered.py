"""What earlier runs left in the warehouse that still belongs to a stream: inferred columns, and child tables."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from target_snowflake.identifiers import TableName
from target_snowflake.schema import comments, names
from target_snowflake.schema.outline import Outline, child_table
from target_snowflake.schema.replacement import is_retired
from target_snowflake.schema.tables import Table, WantedColumn, WantedTable
from target_snowflake.schema.tree import Branch


def is_child_of(root: TableName, table: Table) -> bool:
    first_level = table.columns.get(names.level_id(0))
    return first_level is not None and first_level.comment == comments.position_in(root)


def with_inferred_columns(wanted: WantedTable, stored: Table | None) -> WantedTable:
    """What was inferred once stays part of the stream's schema.

    Otherwise a record that lacks a property would clear the stored value only if some other record had happened to
    bring that property first.
    """
    remembered = {
        name: WantedColumn(name, column.type, is_inferred=True, is_optional=True)
        for name, column in (stored.columns.items() if stored else ())
        if comments.INFERRED in column.comment and not is_retired(name) and name not in wanted.columns
    }
    return replace(wanted, columns={**wanted.columns, **remembered})


def former_children(outline: Outline, stored_children: Iterable[Table]) -> dict[TableName, WantedTable]:
    """The child tables of arrays that the outline lacks, where their rows can still be found by the parent's key."""
    found = {}
    for stored in stored_children:
        depth = next(level for level in count() if names.level_id(level) not in stored.columns)
        wanted = child_table(outline.root, Branch(stored.name, depth, ()), outline.method)
        if stored.name not in outline.tables and stored.columns.keys() >= {*wanted.keys, *wanted.primary_key}:
            found[stored.name] = wanted
    return found
