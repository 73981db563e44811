"""Statements that begin and end a transaction, and that stop the work of a lost session."""

BEGIN = "BEGIN"
COMMIT = "COMMIT"
ROLLBACK = "ROLLBACK"
CURRENT = 'SELECT CURRENT_TRANSACTION() AS "ID"'


def abort(transaction: int) -> str:
    """The user who started a transaction needs no privilege for this."""
    return f"SELECT SYSTEM$ABORT_TRANSACTION({transaction})"


def end_session(session: int) -> list[str]:
    """Snowflake may refuse these. That is safe, because the lost session's changes need a COMMIT to take effect."""
    return [f"SELECT SYSTEM$CANCEL_ALL_QUERIES({session})", f"SELECT SYSTEM$ABORT_SESSION({session})"]
