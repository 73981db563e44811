"""What the subcommands ask about a session and its tables."""

from collections.abc import Iterable

from target_snowflake.identifiers import TableName, quote
from target_snowflake.warehouse.sql.text import column_list, lines

CURRENT_LOGIN = 'SELECT CURRENT_USER() AS "USER_NAME", CURRENT_ROLE() AS "ROLE_NAME"'
CURRENT_WAREHOUSE = 'SELECT CURRENT_WAREHOUSE() AS "WAREHOUSE_NAME"'
SHOW_SCHEMAS = "SHOW SCHEMAS IN DATABASE"
ROLLBACK = "ROLLBACK"

SAMPLE_PREFIX = "A_"
_SAMPLES = {
    "VARCHAR": "'a.b@example.com'",
    "NUMBER": "1234567",
    "FLOAT": "1234.5::FLOAT",
    "BOOLEAN": "TRUE",
    "TIMESTAMP_NTZ": "'2024-02-29 12:34:56'::TIMESTAMP_NTZ",
    "DATE": "'2024-02-29'::DATE",
    "TIME": "'12:34:56'::TIME",
    "BINARY": "TO_BINARY('00FF', 'HEX')",
    "VARIANT": "PARSE_JSON('[1]')",
}
SELECT_SAMPLES = "SELECT " + ", ".join(f"{value} AS {quote(SAMPLE_PREFIX + kind)}" for kind, value in _SAMPLES.items())


def create_samples(table: TableName) -> list[str]:
    """A temporary table with the one row of SELECT_SAMPLES, which has a value of each type."""
    columns = ", ".join(f"{quote(SAMPLE_PREFIX + kind)} {kind}" for kind in _SAMPLES)
    return [f"CREATE TEMPORARY TABLE {table.sql} ({columns})", f"INSERT INTO {table.sql} {SELECT_SAMPLES}"]


def show_default_collation(schema: str) -> str:
    return f"SHOW PARAMETERS LIKE 'DEFAULT_DDL_COLLATION' IN SCHEMA {quote(schema)}"


def use_schema(schema: str) -> str:
    return f"USE SCHEMA {quote(schema)}"


def select_all(table: TableName, columns: Iterable[str]) -> str:
    return f"SELECT {column_list(columns)} FROM {table.sql}"


def count_set_aside(rejected: TableName) -> str:
    groups = column_list(["TABLE_NAME", "COLUMN_NAME", "REASON"])
    return lines(
        f'SELECT {groups}, COUNT(*) AS "COUNT"', f"FROM {rejected.sql}", f"GROUP BY {groups}", "ORDER BY 1, 2, 3"
    )
