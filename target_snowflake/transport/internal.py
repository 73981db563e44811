"""Staging with nothing to set up: PUT to a temporary stage, which needs no privilege and ends with its session."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from target_snowflake.errors import WarehouseError
from target_snowflake.transport.copy import StagedFiles
from target_snowflake.transport.stage import Provenance
from target_snowflake.warehouse.session import Session
from target_snowflake.warehouse.sql import stages as sql

logger = logging.getLogger(__name__)

# Driver 5 gives up on a file after this long, and has no option to change that.
_UPLOAD_LIMIT_SECONDS = 300.0


class InternalStage:
    def __init__(self, run_id: str) -> None:
        self._name = f"_SDC_STAGE_{run_id.upper()}"
        self._lock = threading.Lock()
        self._schemas_with_stage: WeakKeyDictionary[Session, set[str]] = WeakKeyDictionary()
        self._is_line_slow = False
        self._one_upload = threading.Lock()

    def send_ahead(self, file: Path) -> None:
        """PUT needs a connection, so nothing can go ahead."""

    def offer(self, session: Session, schema: str, files: Sequence[Path]) -> StagedFiles:
        stage = (schema, self._name)
        with self._lock:
            schemas = self._schemas_with_stage.setdefault(session, set())
        if schema not in schemas:
            session.execute(sql.create_temporary_stage(stage))
            schemas.add(schema)
        self._upload(session, files[0].parent.absolute(), stage)
        return StagedFiles(sql.location(stage, ""), tuple(file.name for file in files), purge=True)

    def archive(self, file: Path, provenance: Provenance) -> None:
        """Archives are kept in S3 only."""

    def discard(self, files: Sequence[Path]) -> None:
        """COPY has purged the files that it loaded. Any others go when their session ends."""

    def close(self) -> None:
        """Each session drops its own stage."""

    def _upload(self, session: Session, folder: Path, stage: Sequence[str]) -> None:
        """Files that share a slow line may all run out of time, so after that happens each has the line to itself."""
        if self._is_line_slow:
            with self._one_upload:
                session.execute(sql.put_folder(folder, stage, one_at_a_time=True))
            return
        started = time.monotonic()
        try:
            session.execute(sql.put_folder(folder, stage))
        except WarehouseError as error:
            if error.transient and time.monotonic() - started >= _UPLOAD_LIMIT_SECONDS:
                self._is_line_slow = True
                logger.warning("An upload ran out of time, so files are now uploaded one at a time.")
            raise
