"""Recording runs and resets in `_SDC_LOADS`, a row for each table."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from itertools import groupby

from target_snowflake.config import Config, StreamSettings
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.migrations import grant_if_allowed
from target_snowflake.pipeline.report import Report, TableReport
from target_snowflake.pipeline.warehouses import is_trial
from target_snowflake.schema.evolution import evolve
from target_snowflake.schema.names import REJECTED_TABLE
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.sql import audit, ddl

CHECK_PREFIX = "_SDC_CHECK_"
"""Starts the name of whatever `check` makes. Loads into such a table leave no record."""

_ROWS_PER_STATEMENT = 1000


def record_run(
    link: Link, config: Config, report: Report, outcome: str, grantees: Mapping[str, Collection[str]]
) -> None:
    """`grantees` are the roles that may read the tables of each schema."""
    shared: dict[str, audit.Value] = {
        "LOAD_ID": report.load_id,
        "TAP_ID": config.tap_id,
        "STARTED_AT": report.started_at,
        "OUTCOME": outcome,
        # The `state` command would hand a trial's STATE to the real tap.
        "STATE": None if is_trial(config) else report.state,
    }
    tables = {
        name: table
        for name, table in report.tables.items()
        if name.table != REJECTED_TABLE and not name.table.startswith(CHECK_PREFIX)
    }
    _record(link, shared, tables, grantees)


def record_reset(link: Link, tables: Iterable[TableName]) -> None:
    shared: dict[str, audit.Value] = {
        "LOAD_ID": f"reset_{secrets.token_hex(6)}",
        "STARTED_AT": datetime.now(UTC),
        "OUTCOME": audit.RESET,
    }
    _record(link, shared, dict.fromkeys(tables, TableReport()), {})


def _record(
    link: Link,
    shared: Mapping[str, audit.Value],
    tables: Mapping[TableName, TableReport],
    grantees: Mapping[str, Collection[str]],
) -> None:
    now = datetime.now(UTC)
    shared = {**shared, "FINISHED_AT": now}
    catalog = Catalog(link.query, by_schema=False)
    for schema, some in groupby(sorted(tables), lambda table: table.schema):
        if not catalog.has_schema(schema):
            continue
        desired = audit.loads_table(schema)
        evolution = evolve(catalog.table(desired.name), desired, StreamSettings(schema=schema), now)
        for change in ddl.by_hand(evolution.table, evolution.changes):
            link.query(change)
        for role in grantees.get(schema, ()):
            grant_if_allowed(link, desired.name, role)
        rows = [_row(table, tables[table]) for table in some]
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            link.query(audit.record_loads(schema, shared, rows[start : start + _ROWS_PER_STATEMENT]))


def _row(table: TableName, report: TableReport) -> dict[str, audit.Value]:
    return {
        "TABLE_NAME": table.table,
        "RECORDS": report.records,
        "ROWS_INSERTED": report.inserted,
        "ROWS_UPDATED": report.updated,
        "ROWS_DELETED": report.deleted,
        "VALUES_SET_ASIDE": report.set_aside,
        "SCHEMA_CHANGES": "; ".join(report.schema_changes),
    }
