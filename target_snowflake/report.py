"""What a run has done so far: its events, added up, and logged where they are news."""

import logging
import secrets
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from target_snowflake import events
from target_snowflake.events import Activity, Event, Phase
from target_snowflake.identifiers import TableName
from target_snowflake.schema.names import is_own_table

logger = logging.getLogger(__name__)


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
    """By column."""
    other_versions: int = 0
    schema_changes: list[str] = field(default_factory=list)
    activity: Activity | None = None


class Report:
    def __init__(self) -> None:
        self.started_at = datetime.now(UTC)
        self.load_id = f"{self.started_at:%Y%m%d%H%M%S}_{secrets.token_hex(6)}"
        self.tables: dict[TableName, TableReport] = {}
        """The tables of streams, and not the target's own."""
        self.seconds = dict.fromkeys(Phase, 0.0)
        """The time during which at least one thread was in each phase."""
        self.state: str | None = None
        """The last STATE whose records are all committed."""
        self.skipped_ddl: list[str] = []
        self._threads_in: Counter[Phase] = Counter()
        self._entered_at: dict[Phase, float] = {}

    def add(self, event: Event) -> None:
        match event:
            case events.PhaseChanged():
                self._time(event)
            case events.StateCommitted(state):
                self.state = state
            case events.StatementSkipped(sql):
                self.skipped_ddl.append(sql)
            case events.ChunkConverted():
                pass
            case _ if not is_own_table(event.table.table):
                _add_to_table(self.tables.get(event.table) or self.tables.setdefault(event.table, TableReport()), event)

    def _time(self, event: events.PhaseChanged) -> None:
        phase, has_started, now = event
        if has_started and not self._threads_in[phase]:
            self._entered_at[phase] = now
        self._threads_in[phase] += 1 if has_started else -1
        if not self._threads_in[phase]:
            self.seconds[phase] += now - self._entered_at[phase]


def _add_to_table(table: TableReport, event: Event) -> None:
    match event:
        case events.RecordsRead():
            table.records += event.records
        case events.RowsChanged():
            table.inserted += event.inserted
            table.updated += event.updated
            table.deleted += event.deleted
        case events.ValuesSetAside():
            table.set_aside += event.values
            table.first_set_aside.setdefault(event.column, event.first)
        case events.OtherVersionsLeft():
            table.other_versions = event.rows
        case events.SchemaChanged():
            table.schema_changes.append(event.change)
        case events.ActivityChanged():
            # A batch that joins the queue does not hide the one that is under way.
            table.activity = (table.activity or event.activity) if event.activity is Activity.QUEUED else event.activity


def log_event(event: Event) -> None:
    if isinstance(event, events.SchemaChanged):
        logger.info("%s: %s", event.table, event.change)
    elif isinstance(event, events.RowsChanged):
        logger.debug("%s: %d rows inserted, %d updated and %d deleted", *event)
    elif isinstance(event, events.ChunkConverted):
        logger.debug("Converted %d lines in %s", event.lines, "a worker" if event.by_worker else "the main process")
