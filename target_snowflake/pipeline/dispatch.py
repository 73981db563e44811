"""Where converted rows go, and when their batches load."""

from datetime import UTC, datetime

from target_snowflake.config import StreamSettings
from target_snowflake.convert.bad_values import REJECTED_COLUMNS, rejected_table
from target_snowflake.convert.batch_stats import BatchStats
from target_snowflake.pipeline.conversion import Converted, ConvertedRows
from target_snowflake.pipeline.feeds import Feed
from target_snowflake.pipeline.migrations import Migration
from target_snowflake.pipeline.refreshes import Refreshes
from target_snowflake.pipeline.site import Site
from target_snowflake.pipeline.streams import Stream, Streams
from target_snowflake.schema.desired import Method
from target_snowflake.schema.evolution import evolve
from target_snowflake.schema.load_spec import LoadSpec, TableSpec

_OPEN_BATCHES_BYTES = 1 << 30


class Dispatch:
    def __init__(self, site: Site, streams: Streams, refreshes: Refreshes) -> None:
        self._site = site
        self._streams = streams
        self._refreshes = refreshes
        self._open: dict[Feed, None] = {}
        """The feeds that may have a batch."""
        self._rejections: dict[str, Feed] = {}

    def accept(self, converted: Converted) -> None:
        touched = [feed for parcel in converted.parcels for feed in self._deliver(parcel)]
        self._open |= dict.fromkeys(touched)
        for stream, position in converted.repeated_schemas.items():
            self._refreshes.see_schema(stream, position)
        for position, state in converted.states:
            self._site.ledger.add(position, state)
            if self._site.config.needs_completion:
                self._refreshes.progress.see(position, state)
        # Only now, since streams that share a table have interleaved records, which have to load together.
        if full := [feed for feed in touched if feed.is_full]:
            self._flush(list(self._open) if self._site.config.flush_all_streams else full)

    def flush_due(self) -> None:
        self._open = {feed: None for feed in self._open if feed.batch}
        sizes = {feed: feed.batch.size for feed in self._open if feed.batch}
        due = [feed for feed in self._open if feed.is_overdue]
        if sum(sizes.values()) > _OPEN_BATCHES_BYTES:
            due.append(max(sizes, key=sizes.__getitem__))
        if due:
            self._flush(list(self._open) if self._site.config.flush_all_streams else due)

    def flush_all(self) -> None:
        """The largest first, so that the longest load does not start last."""
        self._flush(sorted(self._open, key=lambda feed: -feed.batch.size if feed.batch else 0))

    def _flush(self, feeds: list[Feed]) -> None:
        # A STATE waits for the values that were set aside before it, so these go whenever rows do.
        for feed in (*feeds, *self._rejections.values()):
            feed.flush()

    def _deliver(self, parcel: ConvertedRows) -> list[Feed]:
        stream = self._streams.by_name[parcel.stream]
        plan = self._streams.known[parcel.stream].plan
        stream.destination.add(parcel, plan.bookmark if plan else None)
        self._refreshes.see_records(stream.name, parcel.last_position)
        self._streams.report_undeclared(stream, parcel.undeclared)
        if parcel.rejected is None:
            return [stream.destination.feed]
        for (table, column), tally in parcel.set_aside.items():
            report = self._site.report.of(table)
            report.set_aside += tally.values
            report.first_set_aside.setdefault(column, tally.first)
        rejections = self._rejections_for(stream)
        rejections.add(
            parcel._replace(records=parcel.rejected.rows, blocks=[parcel.rejected], stats=BatchStats(), bookmarks=None)
        )
        return [stream.destination.feed, rejections]

    def _rejections_for(self, stream: Stream) -> Feed:
        schema = stream.destination.name.schema
        if schema not in self._rejections:
            desired, defaults = rejected_table(schema), StreamSettings(schema=schema)
            feed = self._rejections[schema] = Feed(self._site, desired.name, stream.settings)
            feed.spec = LoadSpec((TableSpec(desired.name, REJECTED_COLUMNS, ()),), Method.APPEND)
            evolution = evolve(self._site.catalog.table(desired.name), desired, defaults, now := datetime.now(UTC))
            if evolution.changes:
                feed.submit(Migration(self._site, desired, evolution, defaults, now))
        return self._rejections[schema]
