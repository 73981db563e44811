"""What a run has done so far."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from target_snowflake.identifiers import TableName
from target_snowflake.warehouse.session import Row

Counts = Counter[tuple[TableName, str]]
"""Rows by table and by what happened to them: `inserted`, `updated` or `deleted`."""


def counted(table: TableName, result: Sequence[Row]) -> Counts:
    words = ("inserted", "updated", "deleted")
    return Counter({(table, word): int(row.get(f"number of rows {word}", 0)) for row in result for word in words})


class Stopwatch:
    """Counts the seconds in which at least one thread is inside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._since = 0.0
        self.seconds = 0.0

    def __enter__(self) -> None:
        with self._lock:
            self._since = self._since if self._inside else time.monotonic()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            self.seconds += 0 if self._inside else time.monotonic() - self._since

    def __repr__(self) -> str:
        return f"{self.seconds:.2f} s"


@dataclass
class TableReport:
    records: int = 0
    """The records that were read for it; for a child table, their items."""
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    set_aside: int = 0
    """Values, not rows."""
    first_set_aside: dict[str, str] = field(default_factory=dict)
    """By column: the line of the first value that was set aside, and why. Never the value."""
    other_versions: int = 0
    """The rows that activate_version left, because they have no version or a higher one."""
    schema_changes: list[str] = field(default_factory=list)
    activity: str = ""
    """What the warehouse is doing for it, or what it waits for there. Empty while it only waits for the tap."""


@dataclass
class Timings:
    """These overlap, since reading goes on while batches load."""

    waiting_for_tap: Stopwatch = field(default_factory=Stopwatch)
    converting: Stopwatch = field(default_factory=Stopwatch)
    uploading: Stopwatch = field(default_factory=Stopwatch)
    in_warehouse: Stopwatch = field(default_factory=Stopwatch)


@dataclass
class Report:
    load_id: str
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    tables: dict[TableName, TableReport] = field(default_factory=dict)
    timings: Timings = field(default_factory=Timings)
    state: str | None = None
    """The last STATE whose records are all committed."""
    skipped_ddl: list[str] = field(default_factory=list)
    """In a dry run, the statements that would have changed the warehouse's schemas and tables."""

    def of(self, table: TableName) -> TableReport:
        return self.tables.setdefault(table, TableReport())

    def add(self, counts: Counts) -> None:
        for (table, word), rows in counts.items():
            setattr(self.of(table), word, getattr(self.of(table), word) + rows)
