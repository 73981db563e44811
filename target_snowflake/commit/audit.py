"""Recording runs and resets in `_SDC_LOADS`, a row for each table."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

from target_snowflake.commit.migrations import Migrator
from target_snowflake.config import Config
from target_snowflake.events import EventQueue
from target_snowflake.identifiers import TableName
from target_snowflake.report import Report, TableReport
from target_snowflake.schema.names import LOADS_TABLE
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.connection import RetryingConnection
from target_snowflake.warehouse.sql import audit

CHECK_PREFIX = "_SDC_CHECK_"
"""Starts the name of whatever `check` makes. Loads into such a table leave no record."""

_ROWS_PER_STATEMENT = 1000


def record_run(
    connection: RetryingConnection,
    config: Config,
    report: Report,
    outcome: str,
    grantees: Mapping[str, Sequence[str]],
) -> None:
    """`grantees` are the roles that may read the tables of each schema."""
    shared: dict[str, audit.Value] = {
        "LOAD_ID": report.load_id,
        "TAP_ID": config.tap_id,
        "STARTED_AT": report.started_at,
        "OUTCOME": outcome,
        # The `state` command would hand a trial's STATE to the real tap.
        "STATE": None if config.is_trial else report.state,
    }
    tables = {name: table for name, table in report.tables.items() if not name.table.startswith(CHECK_PREFIX)}
    _record(connection, shared, tables, grantees)


def record_reset(connection: RetryingConnection, tables: Iterable[TableName]) -> None:
    shared: dict[str, audit.Value] = {
        "LOAD_ID": f"reset_{secrets.token_hex(6)}",
        "STARTED_AT": datetime.now(UTC),
        "OUTCOME": audit.RESET,
    }
    _record(connection, shared, dict.fromkeys(tables, TableReport()), {})


def _record(
    connection: RetryingConnection,
    shared: Mapping[str, audit.Value],
    tables: Mapping[TableName, TableReport],
    grantees: Mapping[str, Sequence[str]],
) -> None:
    shared = {**shared, "FINISHED_AT": datetime.now(UTC)}
    # The report is being written down, so making this table is no event of the run.
    catalog, migrator = Catalog(connection.query, by_schema=False), Migrator(EventQueue())
    for schema, some in groupby(sorted(tables), lambda table: table.schema):
        if not catalog.has_schema(schema):
            continue
        loads = migrator.own_table(
            connection, TableName(schema, LOADS_TABLE), audit.LOADS_COLUMNS, grantees.get(schema, ())
        )
        rows = [_row(table, tables[table]) for table in some]
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            connection.query(audit.record_loads(loads, shared, rows[start : start + _ROWS_PER_STATEMENT]))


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
