"""A batch: the rows of one table, and of its child tables, that load together. They wait on disk, not in memory."""

import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from target_snowflake.pipeline.conversion import ConvertedRows
from target_snowflake.pipeline.retries import with_retries
from target_snowflake.pipeline.site import Site
from target_snowflake.schema.load_spec import LoadSpec
from target_snowflake.transport import Provenance
from target_snowflake.transport.spool import Spool

# Each file has to be uploaded within the driver's 300 seconds, which at this size takes 0.5 Mbit/s. Snowflake advises
# larger files, but a COPY reads each file on one thread, so that one large file would leave most of a warehouse idle.
_FILE_BYTES = 16 << 20


class File(NamedTuple):
    path: Future[Path]
    """Ready once the file is finished and sent ahead."""
    rows: int
    would_be_misread: bool


class Batch:
    def __init__(self, site: Site, spec: LoadSpec, first: ConvertedRows, bookmark: str | None) -> None:
        self._site = site
        self._spools: dict[int, Spool] = {}
        self._source = Provenance(first.stream, bookmark)
        self._bookmarks: list[Any] = []
        self.spec = spec
        self.position = first.first_position
        self.opened_at = time.monotonic()
        self.files: list[list[File]] = [[] for _ in spec.parts]
        self.stats = first.stats
        self.records = self.size = 0
        site.ledger.hold(self.position)

    def add(self, parcel: ConvertedRows) -> None:
        self.stats = self.stats.then(parcel.stats) if self.records else parcel.stats
        self.records += parcel.records
        if parcel.bookmarks and parcel.stream == self._source.stream:
            seen = [*self._bookmarks, *parcel.bookmarks]
            self._bookmarks = [min(seen), max(seen)]
        for part, block in enumerate(parcel.blocks):
            if not block.rows:
                continue
            if part not in self._spools:
                self._spools[part] = Spool(self._site.new_path(), self._site.file_format)
            self._spools[part].append(block)
            self.size += len(block.data)
            if self._spools[part].size >= _FILE_BYTES:
                self._finish_file(part)

    def seal(self) -> None:
        for part in list(self._spools):
            self._finish_file(part)

    @property
    def provenance(self) -> Provenance:
        lowest, highest = map(str, self._bookmarks) if self._bookmarks else (None, None)
        return self._source._replace(lowest=lowest, highest=highest)

    def _finish_file(self, part: int) -> None:
        spool = self._spools.pop(part)
        path = self._site.uploads.submit(lambda: self._send(spool))
        # Its load may be a long way off, behind a batch that is not full or a lane that is busy.
        self._site.lanes.watch(path)
        self.files[part].append(File(path, spool.rows, spool.would_be_misread))

    def _send(self, spool: Spool) -> Path:
        site, path = self._site, spool.finish()
        if not site.is_dry_run:
            with site.report.timings.uploading:
                with_retries(lambda: site.stage.send_ahead(path), site.stopping)
        return path
