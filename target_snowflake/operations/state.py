"""The last STATE that a run recorded in `_SDC_LOADS`."""

from operator import itemgetter

from target_snowflake.config import Config
from target_snowflake.errors import ConfigError, TargetError
from target_snowflake.identifiers import TableName
from target_snowflake.operations.access import connected, stored_tables
from target_snowflake.schema.names import LOADS_TABLE
from target_snowflake.warehouse.sql import audit


def last_state(config: Config, *, despite_resets: bool = False) -> str | None:
    """The last STATE recorded for the config's `tap_id`. Without a `tap_id`, only runs that had none count."""
    with connected(config, read_only=True) as connection:
        audited = [name.schema for name in stored_tables(config, connection) if name.table == LOADS_TABLE]
        if not (audited or config.audit or config.local_path):
            raise ConfigError("No run is recorded, so no STATE is. Set audit to true, and load again.")
        found = [row for schema in audited for row in connection.query(audit.last_state(schema, config.tap_id))]
        if not found:
            return None
        last = max(found, key=itemgetter("FINISHED_AT"))
        reset = [
            TableName(schema, row["TABLE_NAME"])
            for schema in ([] if despite_resets else audited)
            for row in connection.query(audit.reset_since(schema, config.tap_id, last["FINISHED_AT"]))
        ]
    if reset:
        raise TargetError(
            f"The last STATE is older than the reset of {', '.join(map(str, reset))}, so with it the tap would skip "
            "the rows that are gone. Run the tap without a state; or print it with --force, and remove those bookmarks."
        )
    return str(last["STATE"])
