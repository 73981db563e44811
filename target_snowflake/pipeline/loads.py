"""A load: batches of one table, taken from their files to committed rows."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping
from functools import partial, reduce
from pathlib import Path

from target_snowflake.convert.batch_stats import BatchStats
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.batches import Batch
from target_snowflake.pipeline.lanes import Job
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.methods import Cargo, Statements
from target_snowflake.pipeline.report import Counts
from target_snowflake.pipeline.retries import with_retries
from target_snowflake.pipeline.site import Site
from target_snowflake.schema.names import WORK_PREFIX
from target_snowflake.transport.copy import MAX_FILES
from target_snowflake.warehouse.sql.events import Events

logger = logging.getLogger(__name__)


class Load(Job):
    def __init__(self, site: Site, batch: Batch, side_tables: Mapping[TableName, TableName]) -> None:
        """`side_tables` take the rows in place of the tables themselves, during an overwrite."""
        self._site = site
        self._batches = [batch]
        self._side_tables = side_tables
        self._spec = batch.spec
        self._report = site.report.of(batch.spec.root.table)
        self._counts: Counts = Counter()

    def absorb(self, following: Job) -> bool:
        if not isinstance(following, Load) or (following._spec, following._side_tables) != (
            self._spec,
            self._side_tables,
        ):
            return False
        batches = self._batches + following._batches
        if sum(max(map(len, batch.files)) for batch in batches) > MAX_FILES:
            return False
        self._batches = batches
        return True

    def run(self, link: Link) -> None:
        self._report.activity = "uploading"
        folders = [self._site.new_path() for _ in self._spec.parts]
        cargo = [self._gather(part, folder) for part, folder in enumerate(folders)]
        if cargo[0].rows and not self._site.is_dry_run:
            counts = Statements(self._site, link, self._events(), cargo, self._report).run()
            own_names = {side: table for table, side in self._side_tables.items()}
            self._counts = Counter(
                {(own_names.get(table, table), word): rows for (table, word), rows in counts.items()}
            )
            self._clear_stage([path for each in cargo for path in each.paths])
        for folder in folders:
            shutil.rmtree(folder)
        self._report.activity = ""

    def settle(self) -> None:
        self._site.report.add(self._counts)
        for batch in self._batches:
            self._site.ledger.release(batch.position)
            self._site.queued_bytes -= batch.size
        logger.debug("Loaded %d records into %s", sum(each.records for each in self._batches), self._spec.root.table)

    def _events(self) -> Events:
        spec = self._spec.redirected(self._side_tables) if self._side_tables else self._spec
        # A temporary table hides any other of its name, so it has one that no stream can have.
        prefix = f"{WORK_PREFIX}{self._site.report.load_id}".upper()
        work = {part.table: part.table._replace(table=f"{prefix}_{number}") for number, part in enumerate(spec.parts)}
        return Events(spec, reduce(BatchStats.then, (batch.stats for batch in self._batches)), work)

    def _clear_stage(self, paths: list[Path]) -> None:
        stage = self._site.stage
        for batch in self._batches:
            for file in (file for files in batch.files for file in files):
                with_retries(partial(stage.archive, file.path.result(), batch.provenance), self._site.stopping)
        with_retries(partial(stage.discard, paths), self._site.stopping)

    def _gather(self, part: int, folder: Path) -> Cargo:
        files = [file for batch in self._batches for file in batch.files[part]]
        folder.mkdir()
        paths = [path.rename(folder / path.name) for path in (file.path.result() for file in files)]
        return Cargo(paths, sum(file.rows for file in files), any(file.would_be_misread for file in files))
