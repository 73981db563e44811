"""Statements that work on a table as a whole."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from target_snowflake.identifiers import TableName, literal, quote
from target_snowflake.schema import names
from target_snowflake.schema.desired import Method
from target_snowflake.schema.load_spec import LoadSpec
from target_snowflake.schema.tables import Column
from target_snowflake.sql_types import SEMI_STRUCTURED, Kind
from target_snowflake.warehouse.sql.text import all_equal, column_list, lines

TableChange = tuple[TableName, str]
"""A statement, after the table whose rows it changes."""


def insert_all(target: TableName, source: TableName, columns: Iterable[str], *, overwrite: bool = False) -> str:
    """INSERT OVERWRITE is transactional, and keeps the table itself with its grants, policies and streams."""
    listed = column_list(columns)
    return f"INSERT {'OVERWRITE ' if overwrite else ''}INTO {target.sql} ({listed})\nSELECT {listed} FROM {source.sql}"


def insert_parsing_json(target: TableName, source: TableName, columns: Sequence[Column]) -> str:
    """For a source that holds JSON as text. Of a key that is repeated in an object, the last counts."""
    values = (
        f"PARSE_JSON({quote(name)}, 'd')::{column_type}" if column_type.kind in SEMI_STRUCTURED else quote(name)
        for name, column_type, *_ in columns
    )
    listed = column_list(column.name for column in columns)
    return lines(f"INSERT INTO {target.sql} ({listed})", f"SELECT {', '.join(values)} FROM {source.sql}")


def delete_all(table: TableName) -> str:
    return f"DELETE FROM {table.sql}"


def delete_flagged(spec: LoadSpec) -> list[TableChange]:
    # Other loaders leave an empty flag as it is.
    test = "<> ''" if spec.root.by_name[names.DELETED_AT].type.kind is Kind.VARCHAR else "IS NOT NULL"
    return _delete_where(spec, f"p.{quote(names.DELETED_AT)} {test}")


def count_other_versions(spec: LoadSpec, active_version: int) -> str:
    """The rows that activating a version leaves alone: those without one, and those with a higher."""
    version = quote(names.TABLE_VERSION)
    is_current = f" AND {quote(names.VALID_TO)} IS NULL" if spec.method is Method.HISTORY else ""
    is_other = f"({version} IS NULL OR {version} > {active_version})"
    return f'SELECT COUNT(*) AS "ROW_COUNT" FROM {spec.root.table.sql} WHERE {is_other}{is_current}'


def retire_versions(spec: LoadSpec, active_version: int, now: datetime) -> list[TableChange]:
    is_older = f"p.{quote(names.TABLE_VERSION)} < {active_version}"
    if spec.method is Method.UPSERT:
        return _delete_where(spec, is_older)
    if spec.method is Method.APPEND:
        return [(part.table, f"DELETE FROM {part.table.sql} AS p WHERE {is_older}") for part in spec.parts]
    valid_to = quote(names.VALID_TO)
    close = f"SET {valid_to} = {literal(f'{now:%Y-%m-%d %H:%M:%S.%f}')}::TIMESTAMP_NTZ"
    is_retired = f"p.{valid_to} IS NULL AND {is_older}"
    children = [
        lines(
            f"UPDATE {child.table.sql} AS c {close}",
            f"FROM {spec.root.table.sql} AS p",
            f"WHERE {_is_child(spec)} AND c.{valid_to} IS NULL AND {is_retired}",
        )
        for child in spec.children
    ]
    return _children_first(spec, children, f"UPDATE {spec.root.table.sql} AS p {close} WHERE {is_retired}")


def _delete_where(spec: LoadSpec, condition: str) -> list[TableChange]:
    root = spec.root.table.sql
    children = [
        f"DELETE FROM {child.table.sql} AS c USING {root} AS p WHERE {_is_child(spec)} AND {condition}"
        for child in spec.children
    ]
    return _children_first(spec, children, f"DELETE FROM {root} AS p WHERE {condition}")


def _children_first(spec: LoadSpec, children: list[str], root: str) -> list[TableChange]:
    """Children are found through their parents, so those have to change last."""
    return [*zip((child.table for child in spec.children), children, strict=True), (spec.root.table, root)]


def _is_child(spec: LoadSpec) -> str:
    keys = spec.root.keys or (names.ROW_ID,)
    return all_equal("c", map(names.source_key, keys), "p", keys)
