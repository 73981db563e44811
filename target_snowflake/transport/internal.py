"""Staging with nothing to set up: PUT to a folder in the user's own stage, which needs no privilege.

A temporary stage would clean up after itself, but it ends with its session, and files wait for minutes.
"""

import logging
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path

from target_snowflake.errors import TargetError, WarehouseError
from target_snowflake.transport.copy import MAX_FILES, StagedFiles
from target_snowflake.transport.stage import Provenance
from target_snowflake.warehouse.catalog import Query
from target_snowflake.warehouse.sql import stages as sql

logger = logging.getLogger(__name__)

_FOLDER = "target_snowflake/"
_LOAD_ID = re.compile(rf"{_FOLDER}(\d{{14}}_\w+)/")
# Rows wait for a week at most.
_ABANDONED_AFTER = timedelta(days=8)
# Driver 5 gives up on a file after this long, and has no option to change that.
_UPLOAD_LIMIT_SECONDS = 300.0


class InternalStage:
    def __init__(self, load_id: str) -> None:
        self._load_id = load_id
        self._location = _folder_of(load_id)
        self._is_used = self._is_line_slow = False
        self._maybe_stored: set[str] = set()

    def upload(self, query: Query, files: Sequence[Path]) -> None:
        """Files that share a slow line may all run out of time, so after that happens each has the line to itself."""
        self._is_used = True
        self._maybe_stored.update(file.name for file in files)
        started = time.monotonic()
        try:
            query(sql.put_folder(files[0].parent.absolute(), self._location, one_at_a_time=self._is_line_slow))
        except WarehouseError as error:
            if error.transient and not self._is_line_slow and time.monotonic() - started >= _UPLOAD_LIMIT_SECONDS:
                self._is_line_slow = True
                logger.warning("An upload ran out of time, so files are now uploaded one at a time.")
            raise
        # The driver takes any HTTP 200 for a stored file, even a proxy's web page.
        arrived = {row["name"].rpartition("/")[2] for row in query(sql.list_files(self._location))}
        if not arrived.issuperset(file.name for file in files):
            raise WarehouseError(
                "An upload did not arrive. Check that any proxy lets uploads reach the stage.", transient=True
            )

    def locate(self, names: Sequence[str]) -> StagedFiles:
        return StagedFiles(self._location, tuple(names))

    def archive(self, name: str, provenance: Provenance) -> None:
        """Archives are kept in S3 only."""

    def discard(self, query: Query, names: Sequence[str]) -> None:
        # `close` tries again for whatever is left.
        with suppress(TargetError):
            for start in range(0, len(names), MAX_FILES):
                query(sql.remove(self._location, names[start : start + MAX_FILES]))
            self._maybe_stored.difference_update(names)

    def close(self, query: Query, dead_runs: Collection[str] = ()) -> None:
        try:
            if self._maybe_stored:
                query(sql.remove(self._location))
                self._maybe_stored.clear()
            if self._is_used or dead_runs:
                self._remove_abandoned(query, dead_runs)
        except TargetError as error:
            logger.warning("Staged files may be left in %s. %s", sql.user_stage(_FOLDER), error)

    def _remove_abandoned(self, query: Query, dead_runs: Collection[str]) -> None:
        """A run that is killed leaves its folder. One that is alive may be old, but its files are not."""
        has_young_files: dict[str, bool] = {}
        for row in query(sql.list_files(sql.user_stage(_FOLDER))):
            if folder := _LOAD_ID.search(row["name"]):
                age = datetime.now(UTC) - parsedate_to_datetime(row["last_modified"])
                has_young_files[folder[1]] = has_young_files.get(folder[1]) or age < _ABANDONED_AFTER
        for load_id, is_alive in has_young_files.items():
            if load_id in dead_runs or not is_alive:
                query(sql.remove(_folder_of(load_id)))


def _folder_of(load_id: str) -> str:
    return sql.user_stage(f"{_FOLDER}{load_id}/")
