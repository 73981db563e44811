"""Statements that read the catalog. SHOW needs no running warehouse.

Whatever the documentation says, SHOW COLUMNS and SHOW PRIMARY KEYS refuse a schema that is named without its database.
"""

from target_snowflake.identifiers import TableName, literal, qualified, quote

MAX_ROWS = 10_000
"""Past this, SHOW fails or leaves rows out without saying so."""

CURRENT_DATABASE = 'SELECT CURRENT_DATABASE() AS "NAME"'

Scope = str | TableName
"""A schema, or one table."""


def tables(scope: Scope) -> str:
    """Given a table, this lists every name that starts with the table's, which includes its child tables."""
    return f"SHOW TABLES{_starting_with(scope)} IN SCHEMA {quote(_schema(scope))}"


def iceberg_tables(database: str, scope: Scope) -> str:
    return f"SHOW ICEBERG TABLES{_starting_with(scope)} IN SCHEMA {qualified(database, _schema(scope))}"


def columns(database: str, scope: Scope) -> str:
    return f"SHOW COLUMNS IN {_in_full(database, scope)}"


def columns_of(table: TableName) -> str:
    return f"SHOW COLUMNS IN TABLE {table.sql}"


def primary_keys(database: str, scope: Scope) -> str:
    return f"SHOW PRIMARY KEYS IN {_in_full(database, scope)}"


def default_table_format(schema: str | None) -> str:
    """Shows whether new tables are Iceberg tables, in a schema or, given None, in the session's database."""
    scope = f"SCHEMA {quote(schema)}" if schema else "DATABASE"
    return f"SHOW PARAMETERS LIKE 'DEFAULT_METADATA_WRITE_FORMAT' IN {scope}"


def file_formats(name: tuple[str, ...]) -> str:
    """Searches the whole database unless the name has three parts. By default SHOW searches the current schema only."""
    scope = f"SCHEMA {qualified(*name[:2])}" if len(name) == 3 else "DATABASE"
    return f"SHOW FILE FORMATS LIKE {literal(_pattern(name[-1]))} IN {scope}"


def _schema(scope: Scope) -> str:
    return scope.schema if isinstance(scope, TableName) else scope


def _in_full(database: str, scope: Scope) -> str:
    if isinstance(scope, TableName):
        return f"TABLE {qualified(database, *scope)}"
    return f"SCHEMA {qualified(database, scope)}"


def _starting_with(scope: Scope) -> str:
    return f" LIKE {literal(_pattern(scope.table) + '%')}" if isinstance(scope, TableName) else ""


def _pattern(name: str) -> str:
    """A LIKE pattern that matches at least this name, so the caller must still compare names.

    A backslash would act as an escape and miss the name, so it becomes a wildcard.
    """
    return name.replace("\\", "_")
