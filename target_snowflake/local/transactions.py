"""Snowflake's transactions on top of DuckDB's.

Snowflake makes a second writer to a table wait, where DuckDB would fail it, so writers take a lock first.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum

from target_snowflake.local.connection import Connection
from target_snowflake.local.faults import Code, fault

_SECONDS_BETWEEN_CANCELLATION_CHECKS = 0.05


class State(StrEnum):
    RUNNING = "running"
    COMMITTED = "committed"
    ROLLED_BACK = "rolled back"


class Locks:
    """The locks that connections hold, and when each locked object last changed. The clock counts transactions."""

    def __init__(self) -> None:
        self.clock = 0
        self.changed_at: dict[Hashable, int] = {}
        self._holders: dict[Hashable, Connection] = {}
        self._waiting_for: dict[Connection, Hashable] = {}
        self._released = threading.Condition()

    def acquire(self, thing: Hashable, connection: Connection) -> None:
        with self._released:
            try:
                while self._holders.setdefault(thing, connection) is not connection:
                    if self._would_deadlock(thing, connection):
                        raise fault(Code.LOCK_CONFLICT, f"Deadlock detected while waiting for {thing}.")
                    self._waiting_for[connection] = thing
                    self._released.wait(_SECONDS_BETWEEN_CANCELLATION_CHECKS)
                    connection.raise_if_cancelled()
            finally:
                self._waiting_for.pop(connection, None)

    def release_all(self, connection: Connection, *, committed: bool) -> None:
        with self._released:
            self.clock += 1
            for thing in [thing for thing, holder in self._holders.items() if holder is connection]:
                del self._holders[thing]
                if committed:
                    self.changed_at[thing] = self.clock
            self._released.notify_all()

    def _would_deadlock(self, thing: Hashable, connection: Connection) -> bool:
        holder = self._holders.get(thing)
        while holder is not connection and holder in self._waiting_for:
            holder = self._holders.get(self._waiting_for[holder])
        return holder is connection


class Transaction:
    """DuckDB's transaction starts only at the first write, so that until then each statement sees the latest data."""

    def __init__(self, connection: Connection, locks: Locks) -> None:
        self.id: int | None = None
        """Only one that BEGIN started has an id."""
        self.state = State.RUNNING
        self.started_on = datetime.now(UTC)
        self.ended_on: datetime | None = None
        self.has_changes = False
        self.on_commit: list[Callable[[], object]] = []
        self._connection = connection
        self._locks = locks
        self._begun = False
        self._snapshot_at: int | None = None

    def lock(self, thing: Hashable) -> None:
        self._locks.acquire(thing, self._connection)

    def start_writing(self) -> None:
        if not self._begun:
            self._begun = True
            self._connection.run("BEGIN")

    def note_use_of_file(self) -> None:
        """DuckDB takes its snapshot of the file when a transaction first uses it."""
        if self._begun and self._snapshot_at is None:
            self._snapshot_at = self._locks.clock

    def require_latest(self, thing: Hashable) -> None:
        """Fail if another session changed this after the snapshot, or a MERGE would insert its rows again."""
        if self._snapshot_at is not None and self._locks.changed_at.get(thing, 0) > self._snapshot_at:
            raise fault(Code.LOCK_CONFLICT, f"Another session changed {thing} during this transaction.")

    @contextmanager
    def all_or_nothing(self, *, earlier_parts: bool) -> Iterator[None]:
        """Guard one part of a statement. DuckDB has no savepoints, so earlier parts cannot be undone alone."""
        try:
            yield
        except Exception:
            if earlier_parts:
                self._discard_work()
            raise

    def recover(self) -> None:
        """After a failed statement, stay open unless DuckDB has thrown away the work of earlier ones."""
        if self._begun and not self._connection.transaction_survived():
            self._discard_work()

    def _discard_work(self) -> None:
        if self.has_changes:
            self.roll_back()
        else:
            self._connection.roll_back()
            self._begun, self._snapshot_at = False, None

    def commit(self) -> None:
        try:
            if self._begun:
                self._connection.commit()
        except BaseException:
            self.roll_back()
            raise
        for effect in self.on_commit:
            effect()
        self._end(State.COMMITTED)

    def roll_back(self) -> None:
        if self.state is State.RUNNING:
            if self._begun:
                self._connection.roll_back()
            self._end(State.ROLLED_BACK)

    def _end(self, state: State) -> None:
        self.state, self.ended_on, self._begun = state, datetime.now(UTC), False
        self.on_commit.clear()
        self._locks.release_all(self._connection, committed=state is State.COMMITTED)
