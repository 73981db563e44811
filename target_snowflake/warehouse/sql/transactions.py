"""Statements that bracket a transaction, and that put an end to those of a lost session."""

BEGIN = "BEGIN"
COMMIT = "COMMIT"
ROLLBACK = "ROLLBACK"
CURRENT = 'SELECT CURRENT_TRANSACTION() AS "ID"'


def abort(transaction: int) -> str:
    """The user who started a transaction needs no privilege for this."""
    return f"SELECT SYSTEM$ABORT_TRANSACTION({transaction})"


def end_session(session: int) -> list[str]:
    """These only tidy up, since Snowflake may refuse the second: no row changes without its transaction's COMMIT."""
    return [f"SELECT SYSTEM$CANCEL_ALL_QUERIES({session})", f"SELECT SYSTEM$ABORT_SESSION({session})"]
