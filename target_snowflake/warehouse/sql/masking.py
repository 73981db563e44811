"""Statements that find out whether a masking policy hides values from the loader."""

from collections.abc import Sequence

from target_snowflake.identifiers import TableName, literal, quote
from target_snowflake.schema.tables import Column
from target_snowflake.sql_types import TIMESTAMPS, Kind, SqlType
from target_snowflake.warehouse.sql.conversion import count_where
from target_snowflake.warehouse.sql.text import column_list, lines

# Some policies mask only what looks like an address or a card number.
_TEXT = "Sample7@example.com 4111111111111111"
_SAMPLES = {
    Kind.BINARY: "TO_BINARY('7A', 'HEX')",
    Kind.BOOLEAN: "TRUE",
    Kind.FLOAT: "7.25",
    Kind.DATE: "'1987-06-17'",
    Kind.TIME: "'13:27:43'",
    Kind.UUID: "'7a7a7a7a-7a7a-4a7a-8a7a-7a7a7a7a7a7a'",
    Kind.ARRAY: f"""PARSE_JSON('["{_TEXT}"]')""",
    **dict.fromkeys((Kind.OBJECT, Kind.VARIANT), f"""PARSE_JSON('{{"email": "{_TEXT}"}}')"""),
    **dict.fromkeys(TIMESTAMPS, "'1987-06-17 13:27:43'"),
}


def describe(table: TableName) -> str:
    return f"DESCRIBE TABLE {table.sql}"


def tags(table: TableName) -> str:
    references = f"INFORMATION_SCHEMA.TAG_REFERENCES_ALL_COLUMNS({literal(table.sql)}, 'TABLE')"
    return f'SELECT DISTINCT "COLUMN_NAME", "LEVEL" FROM TABLE({references})'


def count_rows(table: TableName) -> str:
    return f'SELECT COUNT(*) AS "ROW_COUNT" FROM {table.sql}'


def insert_samples(table: TableName, columns: Sequence[Column]) -> str:
    return lines(
        f"INSERT INTO {table.sql} ({column_list(column.name for column in columns)})",
        f"SELECT {', '.join(_sample(column.type) for column in columns)}",
    )


def create_with_samples(table: TableName, columns: Sequence[Column]) -> str:
    samples = ", ".join(f"{_sample(column.type)} AS {quote(column.name)}" for column in columns)
    return f"CREATE OR REPLACE TEMPORARY TABLE {table.sql} AS SELECT {samples}"


def count_samples(table: TableName, columns: Sequence[Column]) -> str:
    return count_where(table.sql, [f"{quote(column.name)} = {_sample(column.type)}" for column in columns])


def _sample(column_type: SqlType) -> str:
    if column_type.kind is Kind.VARCHAR:
        return literal(_TEXT[: column_type.size])
    if column_type.kind is Kind.NUMBER:
        return f"{7 if column_type.size > column_type.scale else 0.7}::{column_type}"
    return f"{_SAMPLES[column_type.kind]}::{column_type}"
