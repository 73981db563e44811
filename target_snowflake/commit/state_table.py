"""`_SDC_STATE`: a row for each tap, with the STATE of its last checkpoint and the run that owns it.

A run that starts its own tap claims the row first. Each of its transactions then checks that it still owns the row,
so an older run commits nothing once a newer one has started.
"""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from operator import itemgetter
from typing import NamedTuple

from target_snowflake.commit.migrations import Migrator, is_refusal
from target_snowflake.config import Config
from target_snowflake.errors import ConfigError, TargetError, WarehouseError
from target_snowflake.identifiers import TableName
from target_snowflake.schema.names import LOADS_TABLE, STATE_TABLE
from target_snowflake.warehouse.catalog import Catalog, Query
from target_snowflake.warehouse.connection import RetryingConnection, StartOverError
from target_snowflake.warehouse.session import Row
from target_snowflake.warehouse.sql import loads, states
from target_snowflake.warehouse.sql.text import Value

logger = logging.getLogger(__name__)


class StoredState(NamedTuple):
    value: str | None = None
    """As the tap sent it."""
    open_versions: Mapping[str, int] = {}
    """By stream, an activated version whose older rows are still to be deleted, by the run that resumes from here."""
    streams: Sequence[str] = ()
    """Those that the tap had declared by then."""


class StateTable:
    """One thread uses it at a time, except for `require_ownership`."""

    def __init__(self, config: Config, load_id: str, catalog: Catalog, migrator: Migrator) -> None:
        self._config = config
        self._load_id = load_id
        self._catalog = catalog
        self._migrator = migrator
        self._is_enabled = not config.is_trial
        self._table: TableName | None = None
        self._is_claimed = self._is_read_back = False
        self.former_owners: list[str] = []
        """The load id of the run that this one took over from, if there was one."""

    @property
    def is_writable(self) -> bool:
        return self._table is not None

    def claim(self, connection: RetryingConnection) -> None:
        """Its lock waits for any checkpoint that is being committed, so the STATE that is read afterwards is final."""
        table, tap_id = TableName(self._config.schemas[0], STATE_TABLE), self._config.tap_id

        def take_over() -> list[str]:
            owners = [row["LOAD_ID"] for row in connection.execute(states.read(table, tap_id))]
            connection.execute(states.store(table, tap_id, {"LOAD_ID": self._load_id}))
            if not connection.execute(states.find_owner(table, tap_id, self._load_id)):
                raise ConfigError(
                    f"A policy hides the values in {table} from the role. Set role to one that it exempts."
                )
            return owners

        try:
            self._migrator.own_table(connection, table, states.COLUMNS)
            self.former_owners = connection.transaction(lambda: take_over, is_idempotent=True)
        except WarehouseError as error:
            if not is_refusal(error):
                raise
            raise ConfigError(
                f"run keeps the tap's STATE in {table}, which the role may not make or write. "
                f"Grant it SELECT, INSERT and UPDATE on that table, or CREATE TABLE in the schema. {error}"
            ) from None
        self._table, self._is_claimed = table, True
        # The former owner may have changed tables until now.
        self._catalog.forget()

    def read(self, connection: RetryingConnection, *, despite_resets: bool) -> StoredState:
        """A config's first schema may have changed, so this looks in all."""
        catalog = Catalog(connection.query)
        candidates = (
            TableName(schema, table) for schema in self._config.schemas for table in (STATE_TABLE, LOADS_TABLE)
        )
        return read_state(
            connection.query,
            list(filter(catalog.has_table, candidates)),
            self._config.tap_id,
            despite_resets=despite_resets,
        )

    def prepare(self, connection: RetryingConnection, state: StoredState) -> None:
        """Make the table outside a transaction, in a schema that exists anyway."""
        if self._table or state.value is None or not self._is_enabled:
            return
        in_use = {name.schema for name in list(self._migrator.tables)}
        catalog = self._catalog.using(connection.query)
        if schema := next((each for each in self._config.schemas if each in in_use or catalog.has_schema(each)), None):
            try:
                self._migrator.own_table(connection, TableName(schema, STATE_TABLE), states.COLUMNS)
                self._table = TableName(schema, STATE_TABLE)
            except WarehouseError as error:
                self._give_up(error)

    def write(self, connection: RetryingConnection, state: StoredState) -> None:
        """Within a checkpoint's transaction."""
        if not self._table:
            return
        values = state_values(state) | {"LOAD_ID": self._load_id}
        if self._is_claimed:
            (counted,) = connection.execute(states.update(self._table, self._config.tap_id, values, self._load_id))
            if not counted["number of rows updated"]:
                raise self._taken_over()
        elif state.value is not None:
            self._store_if_allowed(connection, self._table, values)

    def require_ownership(self, connection: RetryingConnection) -> None:
        """For a transaction that holds its table's lock: a newer run can then only write after it, and not before."""
        if self._is_claimed and self._table:
            owned = connection.execute(states.find_owner(self._table, self._config.tap_id, self._load_id))
            if not owned:
                raise self._taken_over()

    def _store_if_allowed(self, connection: RetryingConnection, table: TableName, values: states.Values) -> None:
        try:
            connection.execute(states.store(table, self._config.tap_id, values))
            if self._is_read_back or connection.execute(states.find_owner(table, self._config.tap_id, self._load_id)):
                self._is_read_back = True
                return
            logger.warning("No STATE is stored in %s, since a policy hides its rows from the role.", table)
            self._table, self._is_enabled = None, False
        except WarehouseError as error:
            self._give_up(error)
        raise StartOverError

    def _give_up(self, error: WarehouseError) -> None:
        if not is_refusal(error):
            raise error
        self._table, self._is_enabled = None, False
        logger.warning("No STATE is stored in %s, which the role may not write. %s", STATE_TABLE, error)

    def _taken_over(self) -> TargetError:
        return TargetError(
            f"Another run or a reset has taken over the tap_id {self._config.tap_id!r}, so this run commits no more."
        )


def state_values(state: StoredState) -> dict[str, Value]:
    """The columns to set. Without a new STATE, the stored one stays."""
    values: dict[str, Value] = {"OPEN_VERSIONS": json.dumps(state.open_versions), "STREAMS": json.dumps(state.streams)}
    return values if state.value is None else values | {"STATE": state.value, "STORED_AT": datetime.now(UTC)}


class StaleStateError(TargetError):
    """The stored STATE may have bookmarks for rows that a reset has removed."""


def read_state(
    query: Query, tables: Collection[TableName], tap_id: str | None, *, despite_resets: bool = False
) -> StoredState:
    """The newest STATE of a tap in any of these tables. Without a `tap_id`, only runs that had none count."""
    audited = [name for name in tables if name.table == LOADS_TABLE]
    rows = [row for name in tables if name.table == STATE_TABLE for row in query(states.read(name, tap_id))]
    stored = [row for row in rows if row["STATE"] is not None] or _state_of_format_1(query, audited, tap_id)
    if not stored:
        return StoredState()
    newest = max(stored, key=itemgetter("STORED_AT"))
    reset = [
        TableName(table.schema, row["TABLE_NAME"])
        for table in ([] if despite_resets else audited)
        for row in query(loads.reset_since(table, tap_id, newest["STORED_AT"]))
    ]
    if reset:
        raise StaleStateError(
            f"The last STATE is older than the reset of {', '.join(map(str, reset))}, so with it the tap would skip "
            "the rows that are gone. Start the tap without a state, as run --full-refresh does; or print the STATE "
            "with state --force, remove those bookmarks, and give it to the tap or to run --state."
        )
    return StoredState(
        newest["STATE"], json.loads(newest.get("OPEN_VERSIONS") or "{}"), json.loads(newest.get("STREAMS") or "[]")
    )


def _state_of_format_1(query: Query, tables: Collection[TableName], tap_id: str | None) -> list[Row]:
    """Release 0.1.0 kept a STATE in `_SDC_LOADS` alone, and counted no checkpoints."""
    found = [row for table in tables for row in query(loads.last_state(table, tap_id))]
    last = max(found, key=itemgetter("FINISHED_AT"), default=None)
    return [last | {"STORED_AT": last["FINISHED_AT"]}] if last and last.get("CHECKPOINTS") is None else []
