"""The caller's rows as a run's input: a SCHEMA, then chunks of records. A Sample precedes a chunk with new types."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from target_snowflake.api.frames import Frame, example_row, is_frame, open_frame
from target_snowflake.api.values import UnloadableError, copy_object, json_lines
from target_snowflake.config import StreamSettings
from target_snowflake.errors import ConfigError, InputError
from target_snowflake.identifiers import TableName
from target_snowflake.limits import CHUNK_BYTES, MAX_NESTING
from target_snowflake.run import Source
from target_snowflake.schema.desired import infers_columns
from target_snowflake.schema.observed import Observed, inference_depth
from target_snowflake.schema.resolver import Resolver
from target_snowflake.schema.tables import describe
from target_snowflake.sources.arrow_lines import arrow_chunks
from target_snowflake.sources.chunks import Chunk, Origin, Sample
from target_snowflake.sources.messages import SCHEMA

Row = Mapping[Any, Any]
Rows = Iterable[Row | Iterable[Row] | Frame] | Frame
_Items = Iterator[Chunk | Sample | None]

# Rows are encoded as JSON in groups, which are small enough to stay in the processor's cache.
_GROUP_BYTES = 64 << 10
_PATIENCE_SECONDS = 1.0
_NOT_PAGES = (str, bytes, bytearray, Mapping)


def read_rows(rows: Rows, stream: str, json_schema: Mapping[str, Any], settings: StreamSettings) -> Source:
    """Faults in the arguments are raised at once. No row is read until the source is."""
    if not is_frame(rows) and not _is_page(rows):
        raise InputError(f"rows must be an iterable of dicts, or a data frame, not of the type {type(rows).__name__}.")
    try:
        schema = copy_object(json_schema)
    except (UnloadableError, RecursionError):
        raise ConfigError("schema cannot be written as JSON.") from None
    return _Reader(stream, settings).read([rows] if is_frame(rows) else rows, schema)  # type: ignore[arg-type]


def _is_page(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, _NOT_PAGES)


class _Reader:
    def __init__(self, stream: str, settings: StreamSettings) -> None:
        self._stream = stream
        self._settings = settings
        self._observed: Observed | None = None
        self._rows_sent = self._rows_read = 0
        self._group: list[dict[str, Any]] = []
        self._group_size = 1
        self._lines = bytearray()
        self._sample_rows: list[object] = []
        self._deadline = 0.0

    def read(self, items: Iterable[Any], schema: dict[str, Any]) -> _Items:
        message = json_lines([{"type": SCHEMA, "stream": self._stream, "schema": schema}])
        yield Chunk(message, 1, Origin(label="before row"))
        table, keys = TableName(self._settings.schema, self._stream), self._settings.key_properties or ()
        if infers_columns(table, Resolver(schema), list(filter(None, keys)), self._settings):
            self._observed = Observed()
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        for item in items:
            if type(item) is dict or isinstance(item, Mapping):
                self._add(item)
            elif is_frame(item):
                yield from self._read_frame(item)
            else:
                for row in item if _is_page(item) else [item]:
                    self._add(row)
                    if self._is_due():
                        yield from self._send()
            if self._is_due():
                yield from self._send()
        yield from self._send()

    def _add(self, row: Any) -> None:
        if type(row) is not dict and not isinstance(row, Mapping):
            raise InputError(f"{self._place} is of the type {type(row).__name__}, not a dict.")
        try:
            self._group.append(copy_object(row))
        except UnloadableError as error:
            subject = f"the value of {describe(error.path)[:200]!r}" if error.path else "the row"
            raise InputError(f"{self._place}: {subject} {error.reason}.") from None
        except RecursionError:
            raise InputError(
                f"{self._place} contains itself, or goes past the limit of {MAX_NESTING} levels of nesting."
            ) from None
        self._rows_read += 1
        if len(self._group) >= self._group_size:
            self._write_group()

    def _write_group(self) -> None:
        group, self._group = self._group, []
        lines = json_lines(group)
        self._lines += lines
        self._group_size = min(2 * self._group_size, _GROUP_BYTES * len(group) // len(lines) + 1)
        self._observe(group)

    def _observe(self, rows: Sequence[object]) -> None:
        """A Sample makes the workers wait, so it holds only rows that have shown something new."""
        if self._observed and self._observed.add_at((), rows, inference_depth(self._settings)):
            self._sample_rows += rows

    def _is_due(self) -> bool:
        return len(self._lines) >= CHUNK_BYTES or time.monotonic() > self._deadline

    def _send(self) -> _Items:
        if self._group:
            self._write_group()
        if self._sample_rows:
            yield Sample(self._stream, self._sample_rows, f"from row {self._rows_sent + 1}")
        yield Chunk(self._lines, self._rows_read - self._rows_sent, self._origin) if self._lines else None
        self._lines, self._sample_rows, self._rows_sent = bytearray(), [], self._rows_read
        self._deadline = time.monotonic() + _PATIENCE_SECONDS

    def _read_frame(self, frame: Frame) -> _Items:
        reader = open_frame(frame, self._place)
        self._observe([example_row(reader.schema)])
        if self._rows_read > self._rows_sent or self._sample_rows:
            yield from self._send()
        for chunk in arrow_chunks(reader, self._origin):
            yield chunk
            self._rows_sent = self._rows_read = self._rows_read + chunk.lines
        self._deadline = time.monotonic() + _PATIENCE_SECONDS

    @property
    def _origin(self) -> Origin:
        return Origin(self._rows_sent + 1, "row", self._stream)

    @property
    def _place(self) -> str:
        return f"Stream {self._stream!r}, row {self._rows_read + 1}"
