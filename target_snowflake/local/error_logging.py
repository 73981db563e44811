"""ERROR_LOGGING, under which DML leaves out a row that does not fit instead of failing. No error table is kept."""

from target_snowflake import sql_types
from target_snowflake.local import conversions, parameters
from target_snowflake.local.column_types import storage_type
from target_snowflake.local.context import Context
from target_snowflake.local.objects import Column, Table
from target_snowflake.sql_types import Kind


def is_on(context: Context, table: Table) -> bool:
    levels = parameters.session_levels(context.account.catalog, context.parameters)
    return table.error_logging and not parameters.value_of("OPT_OUT_ERROR_LOGGING", levels)


def row_fits(table: Table, values: dict[str, str], *, is_new: bool) -> str:
    """A DuckDB condition on a row's values, which are given by column name and are not yet converted."""
    if is_new:
        values = {column.name: "NULL" for column in table.columns} | values
    return " AND ".join(_fits(f"({value})", table.column(name)) for name, value in values.items())


def _fits(value: str, column: Column) -> str:
    target, text = column.type, conversions.cast(value, None, sql_types.TEXT)
    if target.kind is Kind.VARCHAR:
        converts = f"{conversions.try_cast(text, target)} IS NOT NULL"
    elif target.kind is Kind.NUMBER:
        converts = f"TRY_CAST({value} AS {storage_type(target)}) IS NOT NULL"
    else:
        converts = f"typeof({value}) <> 'VARCHAR' OR {conversions.try_parse(text, target)} IS NOT NULL"
    return f"CASE WHEN {value} IS NULL THEN {column.nullable} ELSE {converts} END"
