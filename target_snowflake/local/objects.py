"""Schemas, tables and columns, as Snowflake would describe them. They are immutable: a change makes a copy."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from target_snowflake.identifiers import TableName, qualified
from target_snowflake.local.faults import invalid_identifier
from target_snowflake.sql_types import Kind, SqlType

# The file is attached under a name of our own, because a file named like a schema would make names ambiguous.
ATTACHED_AS = "local warehouse"


Parameters = dict[str, str | int | bool]


class Grant(NamedTuple):
    privilege: str
    role: str


class Tag(NamedTuple):
    """A tag as it is set on an object."""

    name: TableName
    value: str


class PolicyKind(StrEnum):
    MASKING = "MASKING POLICY"
    ROW_ACCESS = "ROW ACCESS POLICY"


class Policy(NamedTuple):
    kind: PolicyKind
    arguments: dict[str, Kind]
    body: str
    owner: str | None


class RowAccess(NamedTuple):
    policy: TableName
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Database:
    """The only database, and what is set on the account above it."""

    tags: tuple[Tag, ...] = ()
    parameters: Parameters = field(default_factory=dict)
    account_parameters: Parameters = field(default_factory=dict)
    account_grants: tuple[Grant, ...] = ()
    roles: tuple[str, ...] = ()
    """The roles that CREATE ROLE made. Privileges are checked for these only."""


@dataclass(frozen=True)
class Schema:
    name: str
    grants: tuple[Grant, ...] = ()
    tags: tuple[Tag, ...] = ()
    policies: dict[str, Policy] = field(default_factory=dict)
    defined_tags: dict[str, tuple[TableName, ...]] = field(default_factory=dict)
    """The tags that were created in this schema, each with its masking policies."""
    parameters: Parameters = field(default_factory=dict)
    owner: str | None = None
    managed_access: bool = False


class Column(NamedTuple):
    name: str
    type: SqlType
    nullable: bool = True
    comment: str = ""
    collation: str = ""
    masking_policy: TableName | None = None
    tags: tuple[Tag, ...] = ()

    @property
    def spelled_type(self) -> str:
        return f"{self.type} COLLATE '{self.collation}'" if self.collation else str(self.type)


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: tuple[Column, ...]
    kind: str = "TABLE"
    """TABLE, TRANSIENT, TEMPORARY or VIEW."""
    primary_key: tuple[str, ...] = ()
    cluster_by: tuple[str, ...] = ()
    comment: str = ""
    iceberg_version: int = 0
    grants: tuple[Grant, ...] = ()
    tags: tuple[Tag, ...] = ()
    row_access: RowAccess | None = None
    parameters: Parameters = field(default_factory=dict)
    error_logging: bool = False
    owner: str | None = None
    loaded_files: dict[str, str] = field(default_factory=dict)
    """COPY's load history, as checksums by file. Every version of the table shares it."""

    @property
    def temporary(self) -> bool:
        return self.kind == "TEMPORARY"

    @property
    def storage(self) -> str:
        """The table's name in DuckDB, which keeps all temporary tables of a connection in one schema."""
        return qualified("temp", "main", str(self.name)) if self.temporary else qualified(ATTACHED_AS, *self.name)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        if name not in self.by_name:
            raise invalid_identifier(name)
        return self.by_name[name]


def fold_case(name: str) -> str:
    """The spelling by which DuckDB compares names: it ignores the case of ASCII letters only."""
    return name.encode().upper().decode()
