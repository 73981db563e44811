"""`_SDC_COMMITS`: a row for each load that must not run twice, written in that load's transaction.

When the reply to a COMMIT is lost, the row's presence tells whether the load landed.
"""

import logging
import threading
from itertools import count

from target_snowflake import sql_types
from target_snowflake.commit.migrations import Migrator
from target_snowflake.errors import WarehouseError
from target_snowflake.identifiers import TableName, literal
from target_snowflake.schema import names
from target_snowflake.schema.tables import Column
from target_snowflake.warehouse.connection import Receipt, RetryingConnection
from target_snowflake.warehouse.session import NOT_ALLOWED

logger = logging.getLogger(__name__)

_COLUMNS = (Column("LOAD_ID", sql_types.TEXT), Column("COMMIT_NUMBER", sql_types.INTEGER))


class CommitLog:
    """Any load worker may use it."""

    def __init__(self, load_id: str, migrator: Migrator) -> None:
        self._load_id = load_id
        self._migrator = migrator
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._tables: dict[str, TableName | None] = {}

    def new_receipt(self, connection: RetryingConnection, schema: str) -> Receipt | None:
        """None if the role may not have such a table. Call this outside a transaction, since it may run DDL."""
        with self._lock:
            if schema not in self._tables:
                self._tables[schema] = self._make_table(connection, schema)
            table, number = self._tables[schema], next(self._numbers)
        return table and receipt(table, self._load_id, number)

    def _make_table(self, connection: RetryingConnection, schema: str) -> TableName | None:
        try:
            return self._migrator.own_table(connection, TableName(schema, names.COMMITS_TABLE), _COLUMNS)
        except WarehouseError as error:
            if error.code not in NOT_ALLOWED:
                raise
            logger.warning("Without %s, a lost reply to a COMMIT will stop the run: %s", names.COMMITS_TABLE, error)
            return None


def receipt(table: TableName, load_id: str, number: int) -> Receipt:
    return Receipt(
        write=f'INSERT INTO {table.sql} ("LOAD_ID", "COMMIT_NUMBER") VALUES ({literal(load_id)}, {number})',
        find=f'SELECT 1 FROM {table.sql} WHERE "LOAD_ID" = {literal(load_id)} AND "COMMIT_NUMBER" = {number}',
    )
