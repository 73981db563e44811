"""The parameters that the local warehouse obeys. The most specific level wins, such as a table over its schema."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from target_snowflake.local.catalog import Catalog
from target_snowflake.local.collation import duckdb_collation
from target_snowflake.local.faults import Code, fault
from target_snowflake.local.objects import Parameters, Table

Levels = dict[str, Parameters]
"""The parameters that are set at each level, most specific first."""


class Definition(NamedTuple):
    default: str | int | bool
    levels: tuple[str, ...]
    choices: tuple[str | int | bool, ...] = ()
    """Without choices, the value is any text."""


_ABOVE_TABLES = ("ACCOUNT", "DATABASE", "SCHEMA")
DEFINITIONS = {
    "CATALOG": Definition("", _ABOVE_TABLES, ("SNOWFLAKE",)),
    "DEFAULT_DDL_COLLATION": Definition("", (*_ABOVE_TABLES, "TABLE")),
    "DEFAULT_METADATA_WRITE_FORMAT": Definition("SNOWFLAKE", _ABOVE_TABLES, ("SNOWFLAKE", "ICEBERG")),
    "EXTERNAL_VOLUME": Definition("", _ABOVE_TABLES),
    "ICEBERG_DEFAULT_DDL_COLLATION": Definition("", (*_ABOVE_TABLES, "TABLE")),
    "ICEBERG_VERSION_DEFAULT": Definition(2, _ABOVE_TABLES, (2, 3)),
    "OPT_OUT_ERROR_LOGGING": Definition(False, ("ACCOUNT", "SESSION"), (False, True)),
}


def names_at(level: str) -> list[str]:
    return [name for name, definition in DEFINITIONS.items() if level in definition.levels]


def chosen(given: Mapping[str, Any], level: str) -> Parameters:
    """Pick out the parameters that can be set at this level, and check their values."""
    by_name = {name.upper(): value for name, value in given.items()}
    return {name: _checked(name, by_name[name]) for name in names_at(level) if name in by_name}


def session_levels(catalog: Catalog, own: Parameters) -> Levels:
    return {"SESSION": own, "ACCOUNT": catalog.database.account_parameters}


def database_levels(catalog: Catalog) -> Levels:
    return {"DATABASE": catalog.database.parameters, "ACCOUNT": catalog.database.account_parameters}


def schema_levels(catalog: Catalog, schema: str) -> Levels:
    return {"SCHEMA": catalog.schemas[schema].parameters} | database_levels(catalog)


def table_levels(catalog: Catalog, table: Table) -> Levels:
    return {"TABLE": table.parameters} | schema_levels(catalog, table.name.schema)


def value_of(name: str, levels: Levels) -> Any:
    return next((values[name] for values in levels.values() if name in values), DEFINITIONS[name].default)


def default_collation(catalog: Catalog, table: Table) -> str:
    name = "ICEBERG_DEFAULT_DDL_COLLATION" if table.iceberg_version else "DEFAULT_DDL_COLLATION"
    return str(value_of(name, table_levels(catalog, table)))


def defaults_to_iceberg(catalog: Catalog, schema: str) -> bool:
    return bool(value_of("DEFAULT_METADATA_WRITE_FORMAT", schema_levels(catalog, schema)) == "ICEBERG")


def require_catalog_for_iceberg(own: Parameters, of_database: Parameters) -> None:
    if own.get("DEFAULT_METADATA_WRITE_FORMAT") == "ICEBERG" and "CATALOG" not in of_database:
        raise fault(Code.INVALID_OPTION, "The write format ICEBERG needs CATALOG = 'SNOWFLAKE' on the database.")


def _checked(name: str, value: Any) -> str | int | bool:
    choices = DEFINITIONS[name].choices
    for choice in choices:
        if str(choice).upper() == str(value).upper():
            return choice
    if choices or not isinstance(value, str):
        raise fault(Code.INVALID_OPTION, f"invalid value [{value}] for parameter '{name}'")
    if name.endswith("COLLATION"):
        duckdb_collation(value)
    return value
