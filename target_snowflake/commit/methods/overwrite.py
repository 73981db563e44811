"""`overwrite`: the run's rows collect in shadow tables, and replace the tables' rows once their stream is complete."""

from collections.abc import Collection
from datetime import datetime

from target_snowflake.commit.methods import LoadMethod
from target_snowflake.commit.methods.append import Append
from target_snowflake.commit.methods.upsert import Upsert
from target_snowflake.commit.staged_rows import StagedRows, Statement
from target_snowflake.convert.batch_stats import BatchStats
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.schema.names import SHADOW_PREFIX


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
