"""Taking in chunks: converted side by side in workers, and accepted strictly in order.

Workers assume that no plan changes. When a chunk changes one after all, the main process steps through that chunk
itself, and sends the later ones out again.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import NamedTuple

from target_snowflake.errors import InputError
from target_snowflake.pipeline.conversion import Context, Converted, Known, ReplanError, Segment, Stamped, convert, scan
from target_snowflake.pipeline.dispatch import Dispatch
from target_snowflake.pipeline.refreshes import Refreshes
from target_snowflake.pipeline.site import Site
from target_snowflake.pipeline.streams import Streams
from target_snowflake.pipeline.warehouses import is_trial
from target_snowflake.pipeline.workers import Workers
from target_snowflake.sources.batch_files import batch_files, read_batch_file
from target_snowflake.sources.chunks import CHUNK_BYTES, Chunk
from target_snowflake.sources.messages import ACTIVATE_VERSION, BATCH, SCHEMA, STATE, Message, Messages, decode_messages

logger = logging.getLogger(__name__)

# A small chunk is not worth the trip, and a huge one would be in memory twice.
_WORKER_CHUNK_BYTES = range(CHUNK_BYTES // 16, CHUNK_BYTES * 3)
_QUEUED_BYTES = 1 << 30
_QUEUED_JOBS = 20_000


class Sample(NamedTuple):
    """Records as Python values, sent ahead of their JSON, which cannot tell a date from text."""

    stream: str
    records: list[object]
    line: str


class Intake:
    def __init__(
        self, site: Site, streams: Streams, workers: Workers, context: Context, attend: Callable[[float], None]
    ) -> None:
        """`attend` keeps the run going, and waits up to so many seconds for a load to end."""
        self._site = site
        self._streams = streams
        self._workers = workers
        self._context = context
        self._attend = attend
        self._refreshes = Refreshes(streams)
        self._dispatch = Dispatch(site, streams, self._refreshes)
        self._sent: deque[tuple[Chunk, Future[Converted | None]]] = deque()
        self._known: Mapping[str, Known] = {}
        self._batch_files: deque[tuple[int, Path]] = deque()
        self._position = 1
        self._microseconds = 0

    def take(self, item: Chunk | Sample | None) -> None:
        """None means that the source has nothing for now."""
        if isinstance(item, Chunk):
            self._send(item)
        else:
            self._accept_all()
        if isinstance(item, Sample):
            self._streams.observe(*item)
            self._known = dict(self._streams.known)
        self._dispatch.flush_due()
        self.remove_loaded_batch_files()

    def finish(self) -> None:
        self._accept_all()
        self._workers.close()
        self._dispatch.flush_all()
        self._refreshes.finish(self._position)

    def remove_loaded_batch_files(self) -> None:
        while self._batch_files and self._batch_files[0][0] <= self._site.ledger.committed_before:
            path = self._batch_files.popleft()[1]
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                logger.warning("The BATCH file %r is loaded, but cannot be deleted: %s.", str(path), error.strerror)

    def _send(self, chunk: Chunk) -> None:
        while self._site.queued_bytes > _QUEUED_BYTES or self._site.lanes.unfinished > _QUEUED_JOBS:
            self._attend(0.05)
        is_for_workers = bool(self._workers.count) and len(chunk.data) in _WORKER_CHUNK_BYTES
        if is_for_workers:
            self._workers.start()
        if not is_for_workers or not self._known:
            self._accept_all()
            self._step_through(chunk)
            return
        self._sent.append((chunk, self._workers.submit(self._stamp(chunk), self._known)))
        while self._sent and (self._sent[0][1].done() or len(self._sent) > self._workers.count):
            self._accept_next()

    def _accept_all(self) -> None:
        while self._sent:
            self._accept_next()

    def _accept_next(self) -> None:
        chunk, future = self._sent.popleft()
        while not wait([future], timeout=0.05).done:
            self._attend(0)
        if converted := future.result():
            self._dispatch.accept(converted)
            return
        later, self._sent = self._sent, deque()
        for _, outdated in later:
            outdated.cancel()
        self._step_through(chunk)
        for each, _ in later:
            self._send(each)

    def _stamp(self, chunk: Chunk) -> Stamped:
        stamped = Stamped(chunk, self._position, max(self._microseconds, time.time_ns() // 1000))
        self._position += chunk.lines
        self._microseconds = stamped.microseconds + chunk.lines
        return stamped

    def _step_through(self, chunk: Chunk) -> None:
        stamped, start = self._stamp(chunk), 0
        with self._site.report.timings.converting:
            messages = decode_messages(chunk)
        while start < len(messages.items):
            segment = scan(messages, start, self._streams.known, self._context)
            self._dispatch.accept(self._convert(messages, segment, stamped))
            if segment.end < len(messages.items):
                message, offset = messages.items[segment.end], int(messages.offsets[segment.end])
                self._act_on(
                    message, messages.line(segment.end), stamped.position + offset, stamped.microseconds + offset
                )
                # The rest of the chunk arrives after any records that the message has brought.
                stamped = self._stamp(chunk) if message.type.upper() == BATCH else stamped
                self._attend(0)
            start = segment.end + 1
        if self._known != self._streams.known:
            self._known = dict(self._streams.known)

    def _convert(self, messages: Messages, segment: Segment, stamped: Stamped) -> Converted:
        while True:
            try:
                with self._site.report.timings.converting:
                    return convert(messages, segment, stamped, self._streams.known, self._context)
            except ReplanError as news:
                for stream, (drift, line) in news.drift.items():
                    self._streams.learn(stream, drift, line)
                self._attend(0)

    def _act_on(self, message: Message, line: str, position: int, microseconds: int) -> None:
        kind = message.type.upper()
        if kind == SCHEMA:
            self._refreshes.see_schema(self._streams.declare(message, position, line).name, position)
        elif kind == ACTIVATE_VERSION:
            self._refreshes.see_version(message, position, line, microseconds)
        elif kind == BATCH:
            self._read_batch(message, line)
        elif kind == STATE:
            raise InputError(f"{line} is a STATE without a value.")
        else:
            raise InputError(f"{line} has the unknown message type {message.type[:40]!r}.")

    def _read_batch(self, message: Message, line: str) -> None:
        if message.stream not in self._streams.known:
            raise InputError(f"{line} is a BATCH of the stream {message.stream!r:.200}, before any SCHEMA for it.")
        self._known = dict(self._streams.known)
        config = self._site.config
        for file in batch_files(message, line):
            for chunk in read_batch_file(file):
                self._attend(0)
                self.take(chunk)
            self._accept_all()
            # A trial leaves the files for the real run.
            if config.clean_up_batch_files and not (self._site.is_dry_run or is_trial(config)):
                self._batch_files.append((self._position, file.path))
