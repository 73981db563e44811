"""From a chunk's messages to pieces of files. Nothing here does I/O, so a worker process can run all of it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from target_snowflake.convert.bad_values import RejectionCount, find_bad_values, set_aside
from target_snowflake.convert.batch_stats import BatchStats, bookmark_range
from target_snowflake.convert.column_groups import ColumnGroups
from target_snowflake.convert.drift import SchemaDrift
from target_snowflake.convert.extraction import Extraction
from target_snowflake.convert.record_batches import Arrival, BatchBuilder, RecordBatch
from target_snowflake.convert.undeclared import shown
from target_snowflake.convert.validation import validate
from target_snowflake.errors import InputError
from target_snowflake.identifiers import TableName
from target_snowflake.schema.plan import Plan
from target_snowflake.schema.tables import Path
from target_snowflake.sources.chunks import Chunk
from target_snowflake.sources.messages import ACTIVATE_VERSION, RECORD, SCHEMA, STATE, Messages, original_text
from target_snowflake.transport.file_format import EncodedBlock, FileFormat


class Known(NamedTuple):
    """A stream whose SCHEMA has been read."""

    fingerprint: bytes
    plan: Plan | None
    """None until records have shown what its columns are."""


class Context(NamedTuple):
    """What holds for a whole run."""

    file_format: FileFormat
    load_id: str
    needs_completion: bool


class Stamped(NamedTuple):
    chunk: Chunk
    position: int
    """Of its first line."""
    microseconds: int


class ConvertedRows(NamedTuple):
    """The rows that one stream's records in a chunk have become."""

    stream: str
    first_position: int
    last_position: int
    records: int
    blocks: list[EncodedBlock]
    """One for each part of the stream's layout."""
    stats: BatchStats
    bookmarks: tuple[Any, Any] | None = None
    rejected: EncodedBlock | None = None
    set_aside: Mapping[tuple[TableName, str], RejectionCount] = {}
    undeclared: tuple[Path, ...] = ()


class Converted(NamedTuple):
    parcels: list[ConvertedRows]
    states: list[tuple[int, str]]
    repeated_schemas: dict[str, int]
    """The position of each stream's last."""


class ReplanError(Exception):
    """The records cannot be converted until the plans of these streams have taken in what they show."""

    def __init__(self, drift: Mapping[str, tuple[SchemaDrift, str]]) -> None:
        """By stream, its drift and the first line that shows it."""
        super().__init__()
        self.drift = drift


@dataclass
class Segment:
    """A run of messages that change no plan, by their indices."""

    end: int
    records: dict[str | None, list[int]] = field(default_factory=lambda: defaultdict(list))
    states: list[int] = field(default_factory=list)
    repeated_schemas: dict[str, int] = field(default_factory=dict)
    """The last of each stream."""


def scan(messages: Messages, start: int, known: Mapping[str, Known], context: Context) -> Segment:
    """Go on until a message that the main process has to act on."""
    items = messages.items
    segment = Segment(len(items))
    records = segment.records
    for index in range(start, len(items)):
        message = items[index]
        if message.type == RECORD or (kind := message.type.upper()) == RECORD:
            records[message.stream].append(index)
        elif kind == STATE and message.value:
            segment.states += [] if bytes(message.value) == b"null" else [index]
        elif kind == SCHEMA and (seen := known.get(message.stream or "")) and seen.fingerprint == message.fingerprint:
            segment.repeated_schemas[message.stream or ""] = index
        elif kind != ACTIVATE_VERSION or context.needs_completion:
            segment.end = index
            break
    return segment


def convert(
    messages: Messages, segment: Segment, stamped: Stamped, known: Mapping[str, Known], context: Context
) -> Converted:
    groups = ColumnGroups()
    streams = [_StreamWork(messages, name, indices, known, groups) for name, indices in segment.records.items()]
    for each in groups.values():
        each.convert(has_placeholders=messages.has_placeholders)
    if drift := {stream.name: found for stream in streams if (found := stream.drift())}:
        raise ReplanError(drift)
    record_batches = [stream.arrange(stamped, context) for stream in streams]
    blocks = iter(context.file_format.encode([record_batch for some in record_batches for record_batch in some]))
    parcels = [
        stream.parcel([next(blocks) for _ in some]) for stream, some in zip(streams, record_batches, strict=True)
    ]
    positions = messages.offsets[: segment.end] + stamped.position
    states = [(int(positions[at]), original_text(messages.items[at].value)) for at in segment.states]
    return Converted(parcels, states, {stream: int(positions[at]) for stream, at in segment.repeated_schemas.items()})


class _StreamWork:
    def __init__(
        self,
        messages: Messages,
        stream: str | None,
        indices: list[int],
        known: Mapping[str, Known],
        groups: ColumnGroups,
    ) -> None:
        self._messages = messages
        self._indices = indices
        if stream is None:
            raise InputError(f"{self._line(0)} is a RECORD that names no stream.")
        if stream not in known:
            raise InputError(f"{self._line(0)} is a RECORD of the stream {stream[:200]!r}, before any SCHEMA for it.")
        self.name = stream
        records = list(map(messages.items.__getitem__, indices))
        self._drift = SchemaDrift()
        if (plan := known[stream].plan) is None:
            self._drift.add_values((), (bytes(message.record) for message in records), 0)
            return
        self._extraction = Extraction(plan, records, groups)
        self._drift = self._extraction.drift
        if self._extraction.undeclared and plan.settings.undeclared_properties == "fail":
            path, record = min(self._extraction.undeclared.items(), key=itemgetter(1))
            raise InputError(
                f"Stream {stream!r}, {self._line(record)}: its schema does not declare {shown(path)}. "
                "Set undeclared_properties to add to load it, or to ignore to leave it out."
            )
        if plan.schema is not None:
            validate(plan, [message.record for message in records], self._line)

    def drift(self) -> tuple[SchemaDrift, str] | None:
        """Call this once the bins are converted."""
        if hasattr(self, "_extraction"):
            self._bad_values = find_bad_values(self._extraction)
        return (self._drift, self._line(self._drift.record or 0)) if self._drift else None

    def arrange(self, stamped: Stamped, context: Context) -> list[RecordBatch]:
        """The sheet of each part, and last that of the values set aside, if there are any."""
        self._rejected = set_aside(self._extraction, self._bad_values, self._line, context.load_id)
        offsets = self._messages.offsets.take(np.fromiter(self._indices, np.intp, len(self._indices)))
        self._positions = offsets + stamped.position
        arrival = Arrival(self._positions, stamped.microseconds, offsets, context.load_id)
        self._arrangement = BatchBuilder(self._extraction, arrival)
        return self._arrangement.record_batches() + ([self._rejected.record_batch] if self._rejected else [])

    def parcel(self, blocks: list[EncodedBlock]) -> ConvertedRows:
        bookmark = self._extraction.root.spans.get((self._extraction.plan.bookmark or "").upper())
        return ConvertedRows(
            self.name,
            first_position=int(self._positions[0]),
            last_position=int(self._positions[-1]),
            records=len(self._indices),
            blocks=blocks[:-1] if self._rejected else blocks,
            stats=self._arrangement.stats,
            bookmarks=bookmark_range(bookmark.texts, bookmark.cells.kind) if bookmark else None,
            rejected=blocks[-1] if self._rejected else None,
            set_aside=self._rejected.counts_by_column if self._rejected else {},
            undeclared=tuple(self._extraction.undeclared),
        )

    def _line(self, record: int) -> str:
        return self._messages.line(self._indices[record])
