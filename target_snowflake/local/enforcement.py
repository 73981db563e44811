"""Masking and row access policies, written into the statements that read a table."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from target_snowflake import sql_types
from target_snowflake.identifiers import quote
from target_snowflake.local.catalog import Catalog
from target_snowflake.local.objects import Policy, Table
from target_snowflake.local.protection import masks_of, policy_named
from target_snowflake.local.syntax import finished, is_assignment, parse
from target_snowflake.sql_types import Kind, SqlType


class Enforcement:
    """One table's policies as DuckDB expressions, which refer to the table by its alias in one statement."""

    def __init__(self, catalog: Catalog, table: Table, alias: str, translate: Callable[[exp.Expr, SqlType], str]):
        self._table, self._alias, self._translate = table, alias, translate
        self._masked: dict[str, str] = {}
        for name, mask in masks_of(catalog, table).items():
            declared = table.column(name).type
            # A mask may be longer than the column's values.
            result = sql_types.TEXT if declared.kind is Kind.VARCHAR else declared
            self._masked[name] = self._body(mask.policy, [name], result)
        self._visible = None
        if table.row_access and (policy := policy_named(catalog, table.row_access.policy)):
            self._visible = self._body(policy, table.row_access.columns, sql_types.BOOLEAN)

    def relation(self) -> str:
        """What a query selects from in place of the table."""
        if not self._masked and not self._visible:
            return self._table.storage
        names = [column.name for column in self._table.columns]
        values = ", ".join(f"{self._masked.get(name, quote(name))} AS {quote(name)}" for name in names)
        return f"(SELECT {values} FROM {self._table.storage} AS {quote(self._alias)} WHERE {self._visible or 'true'})"

    def restrict(self, statement: exp.Expr) -> None:
        """Apply the policies to the target of an UPDATE, DELETE or MERGE. Unassigned columns keep their real values."""
        for reference in list(statement.find_all(exp.Column)) if self._masked else ():
            if reference.name in self._masked and self._reads_target(reference):
                reference.replace(finished(self._masked[reference.name], self._table.column(reference.name).type))
        if self._visible and isinstance(statement, exp.Merge):
            statement.set("on", exp.and_(statement.args.get("on"), finished(self._visible), copy=False))
        elif self._visible and isinstance(statement, exp.Update | exp.Delete):
            statement.where(finished(self._visible), copy=False)

    def _reads_target(self, reference: exp.Column) -> bool:
        is_assigned = reference.arg_key == "this" and reference.parent and is_assignment(reference.parent)
        if is_assigned or reference.find_ancestor(exp.Insert):
            return False
        query = reference.parent_select
        if not reference.table or not query:
            return not query and reference.table in ("", self._alias)
        hiding = {source.alias_or_name for source in query.find_all(exp.Table, exp.Subquery)}
        return reference.table == self._alias and self._alias not in hiding

    def _body(self, policy: Policy, column_names: Sequence[str], result: SqlType) -> str:
        columns = dict(zip(policy.arguments, map(self._table.column, column_names), strict=True))
        body = exp.Paren(this=parse(policy.body))
        for reference in list(body.find_all(exp.Column)):
            if column := columns.get(reference.name):
                reference.replace(finished(f"{quote(self._alias)}.{quote(column.name)}", column.type))
        return f"({self._translate(body, result)})"
