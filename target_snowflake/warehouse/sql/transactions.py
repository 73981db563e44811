"""Statements that bracket a transaction, and that find out what became of one."""

BEGIN = "BEGIN"
COMMIT = "COMMIT"
ROLLBACK = "ROLLBACK"
CURRENT = 'SELECT CURRENT_TRANSACTION() AS "ID"'


def abort(transaction: int) -> str:
    return f"SELECT SYSTEM$ABORT_TRANSACTION({transaction})"


def describe(transaction: int) -> str:
    return f"DESCRIBE TRANSACTION {transaction}"
