"""The results of statements, and the status messages that Snowflake gives."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from target_snowflake import sql_types
from target_snowflake.sql_types import SqlType
from target_snowflake.warehouse.session import Row


class Result(NamedTuple):
    columns: list[tuple[str, SqlType]]
    rows: list[tuple[Any, ...]]

    def as_dicts(self) -> list[Row]:
        names = [name for name, _ in self.columns]
        return [dict(zip(names, row, strict=True)) for row in self.rows]


def listing(names: str, rows: Iterable[tuple[Any, ...]]) -> Result:
    """A result under these space-separated column names, of integers and text."""
    listed = list(rows)
    columns = [
        (name, sql_types.INTEGER if any(isinstance(row[index], int) for row in listed) else sql_types.TEXT)
        for index, name in enumerate(names.split())
    ]
    return Result(columns, listed)


def counts(by_column: Mapping[str, int]) -> Result:
    return Result([(name, sql_types.INTEGER) for name in by_column], [tuple(by_column.values())])


def status(text: str = "Statement executed successfully.") -> Result:
    return listing("status", [(text,)])


def created(kind: str, name: str) -> Result:
    return status(f"{kind} {name} successfully created.")


def left_as_it_is(name: str) -> Result:
    return status(f"{name} already exists, statement succeeded.")


def dropped(name: str) -> Result:
    return status(f"{name} successfully dropped.")


def already_dropped(name: str) -> Result:
    return status(f"Drop statement executed successfully ({name} already dropped).")
