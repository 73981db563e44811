"""`append`: every record is a row."""

from datetime import datetime

from target_snowflake.commit.methods import LoadMethod, is_older_than
from target_snowflake.commit.staged_rows import StagedRows, Statement
from target_snowflake.schema.desired import MethodRules
from target_snowflake.schema.load_spec import LoadSpec
from target_snowflake.warehouse.sql.text import insert_all


class Append(LoadMethod):
    rules = MethodRules(matches_keys=False)
    is_idempotent = False
    inserts_every_row = True

    def statements(self, staged: StagedRows) -> list[Statement]:
        return [
            Statement(table.name, insert_all(table.name, table.names, staged.sources[table.name]), count)
            for table in staged.spec.tables
            if (count := staged.counts[table.name])
        ]

    def retire_versions(self, spec: LoadSpec, active_version: int, now: datetime) -> list[Statement]:
        """Appended parents may share a key, so child rows carry a version of their own."""
        is_older = is_older_than(active_version)
        return [Statement(table.name, f"DELETE FROM {table.name.sql} AS p WHERE {is_older}") for table in spec.tables]
