"""Which columns the run's role reads masked. It is found out once for each table, by the load worker of that table."""

import threading

from target_snowflake.errors import ConfigError
from target_snowflake.identifiers import TableName
from target_snowflake.schema.tables import Table
from target_snowflake.sql_types import Kind
from target_snowflake.warehouse import masking
from target_snowflake.warehouse.catalog import Query


class Masks:
    def __init__(self, probe_name: str) -> None:
        self._probe_name = probe_name
        self._probing = threading.Lock()
        self._kinds: dict[str, frozenset[Kind]] = {}
        self._tables: dict[TableName, tuple[Table, frozenset[str]]] = {}
        self.existing: set[TableName] = set()
        """The tables that were there before the run, and so may have policies and tags of their own."""

    def kinds(self, query: Query, schema: str) -> frozenset[Kind]:
        """The types that a tag on the schema or database masks in every new table, staging tables included."""
        with self._probing:
            if schema not in self._kinds:
                self._kinds[schema] = masking.masked_kinds(query, TableName(schema, self._probe_name))
            return self._kinds[schema]

    def columns(self, query: Query, table: Table) -> frozenset[str]:
        name = table.name
        if name not in self.existing:
            kinds = self.kinds(query, name.schema)
            return frozenset(each.name for each in table.columns.values() if each.type.kind in kinds)
        if name not in self._tables or self._tables[name][0] != table:
            protection = masking.read_protection(query, name)
            if not protection.has_inherited_tags:
                self._kinds.setdefault(name.schema, frozenset())
            is_protected = protection.own or protection.has_inherited_tags
            self._tables[name] = table, frozenset(masking.masked_columns(query, table) if is_protected else ())
        return self._tables[name][1]


def masked_error(table: TableName, column: str) -> ConfigError:
    return ConfigError(
        f"The load has to read the column {column!r} of {table}, but a masking policy hides its values from the role. "
        "Set role to one that the policy exempts, or schema to one without masking tags, or load_method to append."
    )
