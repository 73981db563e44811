"""The permanent objects, and how what DuckDB cannot hold about them is kept in the file.

The file has one JSON note for the database, and for each schema and table. DuckDB's own catalog says what exists, and
a note counts only as far as it agrees, so a user may change the file with any tool.
"""

import json
from collections import defaultdict
from typing import Any

import msgspec

from target_snowflake.errors import WarehouseError
from target_snowflake.identifiers import TableName, qualified
from target_snowflake.local.column_types import storage_type, type_of_stored
from target_snowflake.local.connection import Connection
from target_snowflake.local.faults import duckdb_literal
from target_snowflake.local.objects import (
    ATTACHED_AS,
    Column,
    Database,
    Grant,
    RowAccess,
    Schema,
    Table,
    Tag,
    fold_case,
)
from target_snowflake.sql_types import Kind, parse_type

NOTE_VERSION = 1
NOTES_SCHEMA = "_snowflake"
DEFAULT_SCHEMA = "PUBLIC"

_NOTES = qualified(ATTACHED_AS, NOTES_SCHEMA, "notes")
_IN_FILE = f"database_name = {duckdb_literal(ATTACHED_AS)}"
_Note = dict[str, Any]


class Catalog:
    """The file's schemas and tables. They are read once, since no other process can write while the file is open."""

    def __init__(self, connection: Connection, read_only: bool) -> None:
        self.schemas: dict[str, Schema] = {}
        self.tables: dict[TableName, Table] = {}
        stored = [name for (name,) in connection.run(f"SELECT schema_name FROM duckdb_schemas() WHERE {_IN_FILE}")]
        if NOTES_SCHEMA in stored:
            stored.remove(NOTES_SCHEMA)
            self._read(connection, stored, _read_notes(connection))
        elif read_only:
            self._read(connection, stored, {})
        else:
            _prepare_file(connection)
            self._read(connection, [*stored, DEFAULT_SCHEMA], {})

    def _read(self, connection: Connection, schemas: list[str], notes: dict[tuple[str, str], _Note]) -> None:
        self.database = msgspec.convert(notes.get(("", ""), {}), Database)
        # A name without a note was made in DuckDB, where case does not matter: it reads as if it were unquoted.
        spellings = {name: name if (name, "") in notes else fold_case(name) for name in schemas}
        views = set(connection.run(f"SELECT schema_name, view_name FROM duckdb_views() WHERE {_IN_FILE}"))
        columns = defaultdict(list)
        for schema, table, *column in connection.run(
            "SELECT schema_name, table_name, column_name, data_type, is_nullable "
            f"FROM duckdb_columns() WHERE {_IN_FILE} AND schema_name <> '{NOTES_SCHEMA}' ORDER BY column_index"
        ):
            columns[schema, table].append(column)
        keys = {
            (schema, table): list(map(fold_case, key))
            for schema, table, key in connection.run(
                "SELECT schema_name, table_name, constraint_column_names "
                f"FROM duckdb_constraints() WHERE {_IN_FILE} AND constraint_type = 'PRIMARY KEY'"
            )
        }
        for (schema, table), stored_columns in columns.items():
            note = notes.get((spellings[schema], table)) or notes.get((spellings[schema], fold_case(table)), {})
            note = {"primary_key": keys.get((schema, table), ())} | note
            name = TableName(spellings[schema], note.get("name", fold_case(table)))
            self.tables[name] = _table(name, stored_columns, {"kind": "VIEW"} if (schema, table) in views else note)
        in_use = {name.schema for name in self.tables}
        for stored, schema in spellings.items():
            if stored != "main" or schema in in_use or (schema, "") in notes:
                self.schemas[schema] = msgspec.convert(notes.get((schema, ""), {}) | {"name": schema}, Schema)


def write_table_note(connection: Connection, table: Table) -> None:
    note = {
        "name": table.name.table,
        "kind": table.kind,
        "columns": {column.name: [str(column.type), column.comment] for column in table.columns},
        "collations": {column.name: column.collation for column in table.columns if column.collation},
        "masking_policies": {column.name: column.masking_policy for column in table.columns if column.masking_policy},
        "column_tags": {column.name: column.tags for column in table.columns if column.tags},
        "primary_key": table.primary_key,
        "cluster_by": table.cluster_by,
        "comment": table.comment,
        "iceberg_version": table.iceberg_version,
        "grants": table.grants,
        "tags": table.tags,
        "row_access": table.row_access,
        "parameters": table.parameters,
        "error_logging": table.error_logging,
        "owner": table.owner,
    }
    _write_note(connection, *table.name, note)


def write_schema_note(connection: Connection, schema: Schema) -> None:
    _write_note(connection, schema.name, "", msgspec.to_builtins(schema))


def write_database_note(connection: Connection, database: Database) -> None:
    _write_note(connection, "", "", msgspec.to_builtins(database))


def delete_notes(connection: Connection, schema: str, table: str | None = None) -> None:
    of_table = "" if table is None else f" AND table_name = {duckdb_literal(table)}"
    connection.run(f"DELETE FROM {_NOTES} WHERE schema_name = {duckdb_literal(schema)}{of_table}")


def _write_note(connection: Connection, schema: str, table: str, note: _Note) -> None:
    delete_notes(connection, schema, table)
    values = ", ".join(map(duckdb_literal, (schema, table, json.dumps(note))))
    connection.run(f"INSERT INTO {_NOTES} (schema_name, table_name, note, version) VALUES ({values}, {NOTE_VERSION})")


def _prepare_file(connection: Connection) -> None:
    connection.run(f"""
        BEGIN;
        CREATE SCHEMA IF NOT EXISTS {qualified(ATTACHED_AS, DEFAULT_SCHEMA)};
        CREATE SCHEMA {qualified(ATTACHED_AS, NOTES_SCHEMA)};
        CREATE TABLE {_NOTES} (schema_name VARCHAR, table_name VARCHAR, version INTEGER, note JSON);
        COMMIT""")


def _read_notes(connection: Connection) -> dict[tuple[str, str], _Note]:
    rows = connection.run(f"SELECT schema_name, table_name, version, note FROM {_NOTES}")
    if any(version > NOTE_VERSION for _, _, version, _ in rows):
        raise WarehouseError("it was written by a later release of target-snowflake")
    return {(schema, table): json.loads(note) for schema, table, _, note in rows}


def _table(name: TableName, stored_columns: list[list[Any]], note: _Note) -> Table:
    columns = tuple(_column(stored, storage, nullable, note) for stored, storage, nullable in stored_columns)
    names = {column.name for column in columns}
    key = tuple(note.get("primary_key", ()))
    row_access = msgspec.convert(note.get("row_access"), RowAccess | None)
    return Table(
        name,
        columns,
        kind=note.get("kind", "TABLE"),
        primary_key=key if set(key) <= names else (),
        cluster_by=tuple(note.get("cluster_by", ())),
        comment=note.get("comment", ""),
        iceberg_version=note.get("iceberg_version", 0),
        grants=tuple(Grant(*grant) for grant in note.get("grants", ())),
        tags=_tags(note.get("tags", ())),
        row_access=row_access if row_access and set(row_access.columns) <= names else None,
        parameters=note.get("parameters", {}),
        error_logging=note.get("error_logging", False),
        owner=note.get("owner"),
    )


def _column(stored_name: str, storage: str, nullable: bool, note: _Note) -> Column:
    noted = note.get("columns", {})
    name = stored_name if stored_name in noted else fold_case(stored_name)
    spelling, comment = noted.get(name, (Kind.OTHER, ""))
    if spelling == Kind.OTHER or storage_type(declared := parse_type(spelling)) != storage:
        return Column(name, type_of_stored(storage), nullable, comment)
    collation = note.get("collations", {}).get(name, "")
    policy = note.get("masking_policies", {}).get(name)
    tags = _tags(note.get("column_tags", {}).get(name, ()))
    return Column(name, declared, nullable, comment, collation, policy and TableName(*policy), tags)


def _tags(noted: list[Any]) -> tuple[Tag, ...]:
    return tuple(Tag(TableName(*name), value) for name, value in noted)
