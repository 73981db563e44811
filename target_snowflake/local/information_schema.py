"""The table functions of INFORMATION_SCHEMA that list a table's policies and tags."""

import json
from collections.abc import Callable, Iterator

from sqlglot import exp

from target_snowflake.identifiers import TableName, quote
from target_snowflake.local.context import Context
from target_snowflake.local.faults import duckdb_literal, unsupported
from target_snowflake.local.objects import Grant, Policy, Table
from target_snowflake.local.protection import masks_of, policy_named, tags_on
from target_snowflake.local.reader import name_in
from target_snowflake.local.syntax import finished, function_name

_Row = tuple[str | None, ...]


def is_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.TableFromRows) and isinstance(node.this, exp.Dot)


def rows_of(node: exp.Expr, context: Context) -> exp.Expr:
    """The function's result, as a subquery of constants."""
    call = node.this.expression
    name = function_name(call) if isinstance(call, exp.Func) else call.name
    place = tuple(part.name for part in node.this.this.find_all(exp.Identifier, bfs=False))
    if context.schema_name(place) != "INFORMATION_SCHEMA" or name not in _FUNCTIONS:
        raise unsupported(f"the table function {name}")
    parameters, heading, list_rows = _FUNCTIONS[name]
    arguments = {
        given.name.upper() if isinstance(given, exp.Kwarg) else position: (given.expression or given)
        for position, given in enumerate(call.expressions)
    }
    constants = {key: value.name for key, value in arguments.items() if value.is_string}
    if not set(arguments) == set(constants) == set(parameters) or constants[parameters[1]].upper() != "TABLE":
        raise unsupported(f"{name} with other arguments than a table's name and the domain TABLE")
    rows = list(list_rows(context, context.table(name_in(constants[parameters[0]]))))
    names = [quote(column) for column in heading.split()]
    values = ", ".join(f"({', '.join(map(_text, row))})" for row in rows or [(None,) * len(names)])
    return finished(f"(FROM (VALUES {values}) LIMIT {len(rows)}) AS {quote(node.alias or name)} ({', '.join(names)})")


def _text(value: str | None) -> str:
    return "NULL::VARCHAR" if value is None else duckdb_literal(value)


def _policy_references(context: Context, table: Table) -> Iterator[_Row]:
    catalog, database = context.account.catalog, context.account.database

    def row(name: TableName, policy: Policy, *columns_and_tag: str | None) -> _Row:
        kind = policy.kind.replace(" ", "_")
        return database, *name, kind, database, *table.name, "TABLE", *columns_and_tag, "ACTIVE"

    for column, (name, policy, tag) in masks_of(catalog, table).items():
        if _may_apply(context, policy):
            yield row(name, policy, column, None, *((database, *tag) if tag else (None, None, None)))
    access = table.row_access
    if access and (row_policy := policy_named(catalog, access.policy)) and _may_apply(context, row_policy):
        yield row(access.policy, row_policy, None, json.dumps(access.columns), None, None, None)


def _may_apply(context: Context, policy: Policy) -> bool:
    """Whether the role owns the policy or may apply it. Snowflake lists it to no other, not even the table's owner."""
    privilege = Grant(f"APPLY {policy.kind}", str(context.login.role))
    return policy.owner == context.login.role or privilege in context.account.catalog.database.account_grants


def _tag_references(context: Context, table: Table) -> Iterator[_Row]:
    database = context.account.database
    for column in table.columns:
        for tag, level in tags_on(context.account.catalog, table, column):
            method = "MANUAL" if level == "COLUMN" else "INHERITED"
            yield database, *tag.name, tag.value, method, level, database, *table.name, "COLUMN", column.name


_FUNCTIONS: dict[str, tuple[tuple[str | int, ...], str, Callable[[Context, Table], Iterator[_Row]]]] = {
    "POLICY_REFERENCES": (
        ("REF_ENTITY_NAME", "REF_ENTITY_DOMAIN"),
        (
            "POLICY_DB POLICY_SCHEMA POLICY_NAME POLICY_KIND REF_DATABASE_NAME REF_SCHEMA_NAME REF_ENTITY_NAME "
            "REF_ENTITY_DOMAIN REF_COLUMN_NAME REF_ARG_COLUMN_NAMES TAG_DATABASE TAG_SCHEMA TAG_NAME POLICY_STATUS"
        ),
        _policy_references,
    ),
    "TAG_REFERENCES_ALL_COLUMNS": (
        (0, 1),
        (
            "TAG_DATABASE TAG_SCHEMA TAG_NAME TAG_VALUE APPLY_METHOD LEVEL OBJECT_DATABASE OBJECT_SCHEMA OBJECT_NAME "
            "DOMAIN COLUMN_NAME"
        ),
        _tag_references,
    ),
}
