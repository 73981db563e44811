"""A feed collects the parcels of one table into batches, and hands those to the table's lane in order."""

import time

from target_snowflake.config import StreamSettings
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.batches import Batch
from target_snowflake.pipeline.conversion import ConvertedRows
from target_snowflake.pipeline.lanes import Job, Task
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.loads import Load
from target_snowflake.pipeline.migrations import Migration
from target_snowflake.pipeline.overwrites import Overwrite
from target_snowflake.pipeline.report import Counts, counted
from target_snowflake.pipeline.site import Site
from target_snowflake.schema.load_spec import LoadSpec

_LOCAL_BATCH_BYTES = 64 << 20


class Feed:
    def __init__(self, site: Site, table: TableName, settings: StreamSettings) -> None:
        self._site = site
        self._settings = settings
        self.table = table
        self.spec: LoadSpec | None = None
        self.batch: Batch | None = None
        self.overwrite: Overwrite | None = None
        """Set while the rows go to side tables."""
        self._maybe_ungranted: dict[TableName, Migration | None] = {}
        """None once the table has been seen to."""

    @property
    def is_full(self) -> bool:
        if self.batch is None:
            return False
        # A local load costs no warehouse time, and a smaller one fits in DuckDB's memory.
        is_enough_locally = bool(self._site.config.local_path) and self.batch.size >= _LOCAL_BATCH_BYTES
        return self.batch.records >= self._settings.batch_size_rows or is_enough_locally

    @property
    def is_overdue(self) -> bool:
        limit = self._settings.batch_wait_limit_seconds
        return self.batch is not None and time.monotonic() - self.batch.opened_at >= limit

    def migrate(self, migration: Migration) -> None:
        """Queue the changes, if there are any, behind the rows that have arrived so far."""
        if self.overwrite:
            self.overwrite.follow(migration)
        elif migration.planned.changes:
            self.submit(migration)
        if migration.planned.table.is_empty and migration.settings.grantees:
            self._maybe_ungranted.setdefault(migration.desired.name, migration)

    def add(self, parcel: ConvertedRows, bookmark: str | None = None) -> None:
        assert self.spec
        self.batch = self.batch or Batch(self._site, self.spec, parcel, bookmark)
        self.batch.add(parcel)
        self._site.report.of(self.table).records += parcel.records
        for child, block in zip(self.spec.children, parcel.blocks[1:], strict=True):
            self._site.report.of(child.table).records += block.rows

    def flush(self) -> None:
        batch, self.batch = self.batch, None
        if batch:
            batch.seal()
            for migration in filter(None, self._maybe_ungranted.values()):
                self._site.lanes.submit(self.table, Task(migration.grant_again))
            self._maybe_ungranted = dict.fromkeys(self._maybe_ungranted)
            self._site.queued_bytes += batch.size
            report = self._site.report.of(self.table)
            report.activity = report.activity or "waiting for a connection"
            self._site.lanes.submit(
                self.table, Load(self._site, batch, self.overwrite.side_tables if self.overwrite else {})
            )

    def submit(self, job: Job) -> None:
        """Queue a job behind the rows that have arrived so far."""
        self.flush()
        self._site.lanes.submit(self.table, job)

    def change_rows(self, statements: list[tuple[TableName, str]], position: int) -> None:
        """Queue statements as one transaction. A STATE after `position` waits for it."""
        site, counts = self._site, Counts()

        def run(link: Link) -> None:
            with site.report.timings.in_warehouse:
                results = link.change_together([sql for _, sql in statements])
            for (table, _), result in zip(statements, results, strict=True):
                counts.update(counted(table, result))

        def settle() -> None:
            site.report.add(counts)
            site.ledger.release(position)

        if not site.is_dry_run:
            site.ledger.hold(position)
            self.submit(Task(run, settle))
