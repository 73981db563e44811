"""INSERT, UPDATE, DELETE and TRUNCATE."""

from collections.abc import Sequence
from typing import TypeVar

from sqlglot import exp

from target_snowflake.identifiers import quote
from target_snowflake.local.column_types import type_of_stored
from target_snowflake.local.context import Context
from target_snowflake.local.faults import Code, fault
from target_snowflake.local.objects import Column, Table
from target_snowflake.local.reader import Reader
from target_snowflake.local.results import Result, counts, status
from target_snowflake.local.syntax import finished, name_of, parse
from target_snowflake.local.translation import Translation, assignment

_Statement = TypeVar("_Statement", bound=exp.Expr)


def insert(context: Context, reader: Reader) -> Result:
    reader.expect("INTO", "OVERWRITE INTO")
    tree = parse_as(exp.Insert, reader.sql, "expression", "overwrite")
    target, names = (tree.this.this, tree.this.expressions) if isinstance(tree.this, exp.Schema) else (tree.this, [])
    overwrite = bool(tree.args.get("overwrite"))
    with context.writing(name_of(target), appends=not overwrite) as (table, transaction):
        columns = target_columns(table, [name.name for name in names])
        translation = Translation(context)
        rows = _converted_rows(context, translation, tree.expression, columns)
        reads_itself = overwrite and any(source.name == table.name for source in translation.tables)
        if reads_itself:
            context.connection.run(f"CREATE OR REPLACE TEMP TABLE new_rows AS {rows}")
            rows = "FROM temp.new_rows"
        if overwrite:
            context.connection.run(f"DELETE FROM {table.storage}")
        with transaction.all_or_nothing(earlier_parts=overwrite):
            listed = ", ".join(quote(column.name) for column in columns)
            inserted = context.connection.value(f"INSERT INTO {table.storage} ({listed}) {rows}")
        if reads_itself:
            context.connection.run("DROP TABLE temp.new_rows")
    return counts({"number of rows inserted": inserted})


def update(context: Context, reader: Reader) -> Result:
    tree = parse_as(exp.Update, reader.sql, "expressions", "from_", "where")
    with context.writing(name_of(tree.this)) as (table, _):
        translation = Translation(context)
        translation.rewrite(tree)
        values = updated_values(translation, table, tree.expressions)
        tree.set("expressions", [finished(f"{quote(name)} = {value}") for name, value in values.items()])
        updated = context.connection.value(translation.sql(tree))
    return counts({"number of rows updated": updated, "number of multi-joined rows updated": 0})


def delete(context: Context, reader: Reader) -> Result:
    reader.expect("FROM")
    tree = parse_as(exp.Delete, reader.sql, "using", "where")
    with context.writing(name_of(tree.this)):
        translation = Translation(context)
        translation.rewrite(tree)
        deleted = context.connection.value(translation.sql(tree))
    return counts({"number of rows deleted": deleted})


def truncate(context: Context, reader: Reader) -> Result:
    reader.accept("TABLE")
    if_exists = reader.accept("IF EXISTS")
    name = reader.name()
    reader.end()
    if not if_exists or context.resolve(name) in context.tables:
        with context.writing(name) as (table, transaction):
            context.connection.run(f"DELETE FROM {table.storage}")
            transaction.on_commit.append(table.loaded_files.clear)
    return status()


def parse_as(kind: type[_Statement], sql: str, *clauses: str) -> _Statement:
    """sqlglot also accepts the clauses of other dialects, such as RETURNING and ON CONFLICT."""
    tree = parse(sql)
    if not isinstance(tree, kind) or {name for name, value in tree.args.items() if value} - {"this", *clauses}:
        raise fault(Code.SYNTAX, f"syntax error: Snowflake has no such form of {kind.key.upper()}")
    return tree


def target_columns(table: Table, names: Sequence[str]) -> list[Column]:
    if len(set(names)) < len(names):
        raise fault(Code.DUPLICATE_COLUMN, "duplicate column name in the list of columns")
    return [table.column(name) for name in names] or list(table.columns)


def updated_values(translation: Translation, table: Table, assignments: list[exp.Expr]) -> dict[str, str]:
    if not assignments or not all(isinstance(each, exp.EQ) for each in assignments):
        raise fault(Code.SYNTAX, "syntax error: SET takes assignments to columns")
    columns = target_columns(table, [each.this.name for each in assignments])
    return inserted_values(translation, columns, [each.expression for each in assignments])


def inserted_values(translation: Translation, columns: list[Column], values: list[exp.Expr]) -> dict[str, str]:
    """DuckDB's text for each value, by column name."""
    _require_width(len(values), columns)
    return {column.name: translation.assigned(value, column) for column, value in zip(columns, values, strict=True)}


def _converted_rows(context: Context, translation: Translation, source: exp.Expr | None, columns: list[Column]) -> str:
    if source is None:
        raise fault(Code.SYNTAX, "syntax error: INSERT takes VALUES or a query")
    if isinstance(source, exp.Values) and source.find(exp.ParseJSON, exp.ToVariant, exp.Struct, exp.Array):
        raise fault(
            Code.SYNTAX, "Invalid expression in VALUES clause: use INSERT ... SELECT for semi-structured values"
        )
    translation.rewrite(source)
    if isinstance(source, exp.Values):
        rows = (inserted_values(translation, columns, row.expressions).values() for row in source.expressions)
        return "VALUES " + ", ".join(f"({', '.join(row)})" for row in rows)
    query = translation.sql(source)
    stored = [storage for _, storage in context.connection.columns_of(query)]
    _require_width(len(stored), columns)
    names = [f"v{position}" for position in range(len(stored))]
    values = map(assignment, names, map(type_of_stored, stored), columns)
    return f"SELECT {', '.join(values)} FROM ({query}) AS source ({', '.join(names)})"


def _require_width(found: int, columns: list[Column]) -> None:
    if found != len(columns):
        raise fault(
            Code.COLUMN_COUNT, f"Insert value list does not match column list expecting {len(columns)} but got {found}"
        )
