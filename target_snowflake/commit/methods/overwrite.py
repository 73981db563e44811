"""`overwrite`: the run's rows collect in shadow tables, and replace the tables' rows once their stream is complete."""

import hashlib
from collections.abc import Collection
from datetime import datetime, timedelta

from target_snowflake.commit.methods import LoadMethod
from target_snowflake.commit.methods.append import Append
from target_snowflake.commit.methods.upsert import Upsert
from target_snowflake.commit.staged_rows import StagedRows, Statement
from target_snowflake.convert.batch_stats import BatchStats
from target_snowflake.identifiers import TableName
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.schema.names import SHADOW_PREFIX
from target_snowflake.schema.tables import Table
from target_snowflake.warehouse.sql.text import delete_all, insert_all

_ABANDONED_AFTER = timedelta(days=7)


class Overwrite(LoadMethod):
    uses_shadow_tables = True

    def __init__(self, *, has_key: bool) -> None:
        self._filling = (Upsert if has_key else Append)(has_key=has_key)
        self.rules = self._filling.rules
        self.is_idempotent = self._filling.is_idempotent
        self.inserts_every_row = self._filling.inserts_every_row

    def statements(self, staged: StagedRows) -> list[Statement]:
        return self._filling.statements(staged)

    def only_inserts_into_empty_table(self, spec: LoadSpec, stats: BatchStats) -> bool:
        return self._filling.only_inserts_into_empty_table(spec, stats)

    def columns_read(self, spec: LoadSpec, table: TableSpec) -> Collection[str]:
        """`publish` reads every column of a shadow table."""
        return table.names if table.name.table.startswith(SHADOW_PREFIX) else super().columns_read(spec, table)

    def delete_flagged(self, spec: LoadSpec) -> list[Statement]:
        return []

    def retire_versions(self, spec: LoadSpec, active_version: int, now: datetime) -> list[Statement]:
        return self._filling.retire_versions(spec, active_version, now)

    def shadow_of(self, table: Table, load_id: str) -> Table:
        """It is transient and not temporary, since it has to outlive a lost connection."""
        columns = {name: column._replace(nullable=True) for name, column in table.columns.items()}
        return Table(_shadow_name(table.name, load_id), columns, is_transient=True)

    def publish(self, shadows: dict[TableName, Table], stored: Collection[TableName]) -> list[Statement]:
        """INSERT OVERWRITE is transactional, and keeps the table itself with its grants, policies and streams."""
        emptied = [Statement(None, delete_all(name)) for name in stored if name not in shadows]
        return emptied + [
            Statement(name, insert_all(name, shadow.columns, shadow.name.sql, overwrite=True))
            for name, shadow in shadows.items()
        ]

    def abandoned_shadows(self, table: TableName, found: Collection[TableName], now: datetime) -> list[TableName]:
        """Those of runs that were killed. A load id starts with its time."""
        oldest_alive = _shadow_name(table, f"{now - _ABANDONED_AFTER:%Y%m%d}")
        return [name for name in found if _shadow_name(table, "") < name < oldest_alive]


def _shadow_name(table: TableName, load_id: str) -> TableName:
    digest = hashlib.blake2b(table.table.encode(), digest_size=8).hexdigest()
    return table._replace(table=f"{SHADOW_PREFIX}{digest}_{load_id}".upper())
