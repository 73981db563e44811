"""A batch: rows of one table and its child tables that share a LoadSpec. They wait on disk, not in memory."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from target_snowflake.convert.conversion import ConvertedRows
from target_snowflake.schema.load_spec import LoadSpec
from target_snowflake.transport import Provenance
from target_snowflake.transport.spool import Spool
from target_snowflake.transport.uploader import Uploader


class File(NamedTuple):
    path: Future[Path]
    """Ready once the file is finished and sent ahead."""
    rows: int
    would_be_misread: bool


class Batch:
    def __init__(self, spec: LoadSpec, first: ConvertedRows, uploader: Uploader, file_bytes: int) -> None:
        self._uploader = uploader
        self._file_bytes = file_bytes
        self._spools: dict[int, Spool] = {}
        self._provenance = Provenance(first.stream, first.bookmark)
        self._bookmarks: list[Any] = []
        self.spec = spec
        self.files: list[list[File]] = [[] for _ in spec.tables]
        """For each table of the spec."""
        self.stats = first.stats
        self.is_empty = True
        self.size = 0

    def add(self, rows: ConvertedRows) -> None:
        self.stats = rows.stats if self.is_empty else self.stats.then(rows.stats)
        self.is_empty = False
        if rows.bookmark_range and rows.stream == self._provenance.stream:
            seen = [*self._bookmarks, *rows.bookmark_range]
            self._bookmarks = [min(seen), max(seen)]
        for number, block in enumerate(rows.blocks):
            if not block.rows:
                continue
            if number not in self._spools:
                self._spools[number] = self._uploader.new_spool()
            self._spools[number].append(block)
            self.size += len(block.data)
            if self._spools[number].size >= self._file_bytes:
                self._finish_file(number)

    def seal(self) -> None:
        for number in list(self._spools):
            self._finish_file(number)

    @property
    def provenance(self) -> Provenance:
        lowest, highest = map(str, self._bookmarks) if self._bookmarks else (None, None)
        return self._provenance._replace(lowest=lowest, highest=highest)

    def _finish_file(self, number: int) -> None:
        spool = self._spools.pop(number)
        self.files[number].append(File(self._uploader.send_ahead(spool), spool.rows, spool.would_be_misread))
