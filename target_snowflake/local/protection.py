"""Which tags and policies apply to a column. Those that were dropped with their schema no longer apply."""

from typing import NamedTuple

from target_snowflake.identifiers import TableName
from target_snowflake.local.catalog import Catalog
from target_snowflake.local.faults import unsupported
from target_snowflake.local.objects import Column, Policy, Table, Tag


class Mask(NamedTuple):
    name: TableName
    policy: Policy
    tag: TableName | None = None


def policy_named(catalog: Catalog, name: TableName) -> Policy | None:
    schema = catalog.schemas.get(name.schema)
    return schema.policies.get(name.table) if schema else None


def policies_of_tag(catalog: Catalog, name: TableName) -> tuple[TableName, ...] | None:
    """The masking policies that are set on a tag. None if there is no such tag."""
    schema = catalog.schemas.get(name.schema)
    return schema.defined_tags.get(name.table) if schema else None


def tags_on(catalog: Catalog, table: Table, column: Column) -> list[tuple[Tag, str]]:
    """The column's own and inherited tags, each with the nearest level at which it is set."""
    levels = {
        "DATABASE": catalog.database.tags,
        "SCHEMA": catalog.schemas[table.name.schema].tags,
        "TABLE": table.tags,
        "COLUMN": column.tags,
    }
    nearest = {tag.name: (tag, level) for level, tags in levels.items() for tag in tags}
    return [found for name, found in nearest.items() if policies_of_tag(catalog, name) is not None]


def masks_of(catalog: Catalog, table: Table) -> dict[str, Mask]:
    """The mask of each masked column, by column name."""
    if not any(schema.policies for schema in list(catalog.schemas.values())):
        return {}
    return {column.name: mask for column in table.columns if (mask := _mask(catalog, table, column))}


def _mask(catalog: Catalog, table: Table, column: Column) -> Mask | None:
    """A policy on the column itself wins over those of its tags. A tag's policy applies only to its own data type."""
    if column.masking_policy and (policy := policy_named(catalog, column.masking_policy)):
        return Mask(column.masking_policy, policy)
    masks = {
        name: Mask(name, policy, tag.name)
        for tag, _ in tags_on(catalog, table, column)
        for name in policies_of_tag(catalog, tag.name) or ()
        if (policy := policy_named(catalog, name)) and column.type.kind in policy.arguments.values()
    }
    if len(masks) > 1:
        raise unsupported(f"tags that give the column {column.name} several masking policies")
    return next(iter(masks.values()), None)
