"""Takes a run's files from the local disk to its stage, and clears them away again."""

import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from itertools import count
from pathlib import Path

from target_snowflake.events import EventQueue, Phase
from target_snowflake.transport.copy import StagedFiles
from target_snowflake.transport.file_format import FileFormat
from target_snowflake.transport.spool import Spool
from target_snowflake.transport.stage import Provenance, Stage
from target_snowflake.warehouse.background import BackgroundPool, in_background
from target_snowflake.warehouse.retries import with_retries
from target_snowflake.warehouse.session import Session

_UPLOADS_AT_ONCE = 4
_SECONDS_FOR_UPLOADS = 1.0


class Uploader:
    def __init__(
        self, stage: Stage, file_format: FileFormat, prefix: Path, events: EventQueue, stopping: threading.Event
    ) -> None:
        """The path of every file and folder that it makes starts with `prefix`."""
        self.file_format = file_format
        self._stage = stage
        self._paths = (prefix.with_name(f"{prefix.name}-{number:06}") for number in count())
        self._paths_lock = threading.Lock()
        self._events = events
        self._stopping = stopping
        self._pool = BackgroundPool(_UPLOADS_AT_ONCE)
        self._failure: BaseException | None = None

    def new_spool(self) -> Spool:
        return Spool(self._new_path(), self.file_format)

    def send_ahead(self, spool: Spool) -> Future[Path]:
        """Finish a file in the background, and do as much of its upload as needs no connection."""
        sent = self._pool.submit(partial(self._send, spool))
        sent.add_done_callback(self._note_failure)
        return sent

    def raise_failure(self) -> None:
        """A file's load may be a long way off, and the run should not go on until then."""
        if self._failure:
            raise self._failure

    def gather(self, files: Sequence[Path]) -> list[Path]:
        """Move files into a folder of their own, so that one PUT can take them all."""
        folder = self._new_path()
        folder.mkdir()
        return [file.rename(folder / file.name) for file in files]

    def offer(self, session: Session, schema: str, gathered: Sequence[Path]) -> StagedFiles:
        with self._events.timing(Phase.UPLOADING):
            return self._stage.offer(session, schema, gathered)

    def archive(self, file: Path, provenance: Provenance) -> None:
        with_retries(partial(self._stage.archive, file, provenance), self._stopping)

    def clear_away(self, gathered: Sequence[Path]) -> None:
        """For files whose rows are committed."""
        self._stage.discard(gathered)
        for folder in {file.parent for file in gathered}:
            shutil.rmtree(folder)

    def close(self) -> list[Future[None]]:
        """Start to remove whatever is still staged. Wait for the result as long as there is time."""
        return [in_background(self._stage.close), in_background(partial(self._pool.close, _SECONDS_FOR_UPLOADS))]

    def _new_path(self) -> Path:
        with self._paths_lock:
            return next(self._paths)

    def _send(self, spool: Spool) -> Path:
        file = spool.finish()
        with self._events.timing(Phase.UPLOADING):
            with_retries(partial(self._stage.send_ahead, file), self._stopping)
        return file

    def _note_failure(self, sent: Future[Path]) -> None:
        self._failure = self._failure or (None if sent.cancelled() else sent.exception())
