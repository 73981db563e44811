"""The rows of `_SDC_LOADS`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from target_snowflake import sql_types
from target_snowflake.identifiers import TableName, literal
from target_snowflake.schema import names
from target_snowflake.schema.tables import Column
from target_snowflake.warehouse.sql.text import column_list, lines, timestamp

Value = str | int | datetime | None

SUCCEEDED = "succeeded"
RESET = "reset"
"""The OUTCOME of a row that records no run, but that its table was emptied or dropped."""

_COLUMNS = {
    "LOAD_ID": sql_types.TEXT,
    "TAP_ID": sql_types.TEXT,
    "TABLE_NAME": sql_types.TEXT,
    "STARTED_AT": sql_types.TIMESTAMP,
    "FINISHED_AT": sql_types.TIMESTAMP,
    "OUTCOME": sql_types.TEXT,
    "RECORDS": sql_types.INTEGER,
    "ROWS_INSERTED": sql_types.INTEGER,
    "ROWS_UPDATED": sql_types.INTEGER,
    "ROWS_DELETED": sql_types.INTEGER,
    "VALUES_SET_ASIDE": sql_types.INTEGER,
    "SCHEMA_CHANGES": sql_types.TEXT,
    "STATE": sql_types.TEXT,
}


LOADS_COLUMNS = tuple(Column(name, column_type) for name, column_type in _COLUMNS.items())


def record_loads(name: TableName, shared: Mapping[str, Value], rows: Sequence[Mapping[str, Value]]) -> str:
    """What all rows share is written once, since a STATE can be long. Rows that are there already are left alone."""
    own = list(rows[0])
    selected = [*map(_literal, shared.values()), column_list(own, "v")]
    values = ",\n".join(f"({', '.join(map(_literal, row.values()))})" for row in rows)
    table = name.sql
    recorded = f'SELECT "TABLE_NAME" FROM {table} WHERE "LOAD_ID" = {_literal(shared["LOAD_ID"])}'
    return lines(
        f"INSERT INTO {table} ({column_list([*shared, *own])})",
        f"SELECT {', '.join(selected)}",
        f"FROM (VALUES\n{values}\n) AS v ({column_list(own)})",
        f'WHERE v."TABLE_NAME" NOT IN ({recorded})',
    )


def last_loads(schema: str) -> str:
    return lines(
        'SELECT "TABLE_NAME", MAX("FINISHED_AT") AS "FINISHED_AT"',
        f"FROM {_table(schema)}",
        f'WHERE "OUTCOME" = {literal(SUCCEEDED)}',
        'GROUP BY "TABLE_NAME"',
    )


def recent_runs(schema: str, most: int) -> str:
    shared = column_list(["LOAD_ID", "TAP_ID", "STARTED_AT", "FINISHED_AT", "OUTCOME"])
    return lines(
        f'SELECT {shared}, COUNT(*) AS "TABLE_COUNT", SUM("RECORDS") AS "RECORD_COUNT"',
        f"FROM {_table(schema)}",
        f"GROUP BY {shared}",
        f'ORDER BY "FINISHED_AT" DESC LIMIT {most}',
    )


def last_state(schema: str, tap_id: str | None) -> str:
    return lines(
        'SELECT "STATE", "FINISHED_AT"',
        f"FROM {_table(schema)}",
        f'WHERE "STATE" IS NOT NULL AND {_is_of_tap(tap_id)}',
        'ORDER BY "FINISHED_AT" DESC LIMIT 1',
    )


def reset_since(schema: str, tap_id: str | None, moment: datetime) -> str:
    """Among the tables that the tap has loaded."""
    is_reset = f'"OUTCOME" = {literal(RESET)}'
    loaded = f'SELECT "TABLE_NAME" FROM {_table(schema)} WHERE NOT {is_reset} AND {_is_of_tap(tap_id)}'
    return lines(
        'SELECT DISTINCT "TABLE_NAME"',
        f"FROM {_table(schema)}",
        f'WHERE {is_reset} AND "FINISHED_AT" >= {_literal(moment)}',
        f'AND "TABLE_NAME" IN ({loaded})',
        "ORDER BY 1",
    )


def _table(schema: str) -> str:
    return TableName(schema, names.LOADS_TABLE).sql


def _is_of_tap(tap_id: str | None) -> str:
    return '"TAP_ID" IS NULL' if tap_id is None else f'"TAP_ID" = {literal(tap_id)}'


def _literal(value: Value) -> str:
    if isinstance(value, datetime):
        return timestamp(value)
    return "NULL" if value is None else literal(value) if isinstance(value, str) else str(value)
