"""What `load` returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from target_snowflake.report import Report

_COUNTS = ("records", "inserted", "updated", "deleted", "set_aside")


@dataclass(frozen=True, kw_only=True)
class TableCounts:
    records: int
    """The rows that were read; for a child table, the items of their arrays."""
    inserted: int
    updated: int
    deleted: int
    set_aside: int
    """The values that loaded as NULL or rounded, and are kept exactly in `_SDC_REJECTED`."""
    schema_changes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class LoadReport(TableCounts):
    """Its own counts are totals over `tables`, and its own schema changes name their table."""

    schema: str
    """As the warehouse spells it, with the suffix of `dev_mode`."""
    table: str
    load_id: str
    tables: Mapping[str, TableCounts]
    """The table and its child tables, by name."""


def summarise(report: Report) -> LoadReport:
    ours = sorted(report.tables)
    tables = {
        name.table: TableCounts(
            **{count: getattr(report.tables[name], count) for count in _COUNTS},
            schema_changes=tuple(report.tables[name].schema_changes),
        )
        for name in ours
    }
    return LoadReport(
        **{count: sum(getattr(each, count) for each in tables.values()) for count in _COUNTS},
        schema_changes=tuple(f"{name}: {change}" for name, each in tables.items() for change in each.schema_changes),
        # A child table's name starts with its parent's, so the parent sorts first.
        schema=ours[0].schema,
        table=ours[0].table,
        load_id=report.load_id,
        tables=tables,
    )
