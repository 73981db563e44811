"""What all the tables of a run share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from target_snowflake.config import Config
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.lanes import Lanes
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.report import Report
from target_snowflake.sources.states import StateLedger
from target_snowflake.transport import Stage
from target_snowflake.transport.file_format import FileFormat
from target_snowflake.warehouse.background import BackgroundPool
from target_snowflake.warehouse.catalog import Catalog


@dataclass
class Site:
    config: Config
    report: Report
    ledger: StateLedger
    lanes: Lanes
    catalog: Catalog
    file_format: FileFormat
    stage: Stage
    is_dry_run: bool
    folder: Path
    uploads: BackgroundPool
    stopping: threading.Event
    call: Callable[[TableName | None, Callable[[Link], Any]], Any]
    """Does some work behind a table's queued jobs, and waits for it."""
    tables_with_repeated_keys: set[TableName] = field(default_factory=set)
    queued_bytes: int = 0
    """The size on disk of the batches that wait for the warehouse."""
    _numbers: "count[int]" = field(default_factory=count)

    def new_path(self) -> Path:
        return self.folder / f"{self.report.load_id}-{next(self._numbers):06}"
