"""Whether the loader's role reads back what it writes. A value that it reads as a mask must never be stored."""

from collections.abc import Sequence
from typing import NamedTuple

from target_snowflake.errors import WarehouseError
from target_snowflake.identifiers import TableName
from target_snowflake.schema.tables import Column, Table
from target_snowflake.sql_types import SEMI_STRUCTURED, Kind, parse_type
from target_snowflake.warehouse.catalog import Catalog, Query
from target_snowflake.warehouse.sql import masking as sql
from target_snowflake.warehouse.sql import transactions

_COMMON_KINDS = [kind for kind in Kind if kind not in (Kind.ARRAY, Kind.OBJECT, Kind.UUID, Kind.OTHER)]


class Protection(NamedTuple):
    own: dict[str, str]
    """By column, what is set on the column itself, and would not pass to a copy: `a masking policy` or `a tag`."""
    has_inherited_tags: bool
    """Any of them may carry a masking policy, which only a role with rights on that policy can find out."""


def read_protection(query: Query, table: TableName) -> Protection:
    tags = query(sql.tags(table))
    own = {row["COLUMN_NAME"]: "a tag" for row in tags if row["LEVEL"] == "COLUMN"}
    own |= {row["name"]: "a masking policy" for row in query(sql.describe(table)) if row.get("policy name")}
    return Protection(own, any(row["LEVEL"] != "COLUMN" for row in tags))


def masked_columns(query: Query, table: Table) -> set[str]:
    """Insert a row of samples, see which columns hide theirs, and roll back. `query` must keep to one session."""
    columns = [column for column in table.columns.values() if column.type.kind is not Kind.OTHER]
    query(transactions.BEGIN)
    try:
        query(sql.insert_samples(table.name, columns))
        masked = _without_samples(query, table.name, columns)
    except WarehouseError as error:
        if not error.transient:
            query(transactions.ROLLBACK)
        raise
    query(transactions.ROLLBACK)
    return masked


def masked_kinds(query: Query, scratch: TableName) -> frozenset[Kind]:
    """The types that do not read back from a new temporary table, which has the tags of its schema and database."""
    columns = [Column(f"A_{kind}", parse_type(kind)) for kind in _COMMON_KINDS]
    query(sql.create_with_samples(scratch, columns))
    hidden = _without_samples(query, scratch, columns)
    masked = frozenset(column.type.kind for column in columns if column.name in hidden)
    return masked | SEMI_STRUCTURED if Kind.VARIANT in masked else masked


def has_hidden_rows(query: Query, table: TableName) -> bool:
    """The catalog counts the rows that a row access policy hides."""
    listed = Catalog(query, by_schema=False).row_count(table)
    return bool(listed and query(sql.count_rows(table))[0]["ROW_COUNT"] < listed)


def _without_samples(query: Query, table: TableName, columns: Sequence[Column]) -> set[str]:
    (counts,) = query(sql.count_samples(table, columns))
    return {column.name for column, count in zip(columns, counts.values(), strict=True) if not count}
