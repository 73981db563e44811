"""Staging in the user's S3 bucket, which Snowflake reads through an external stage."""

import logging
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from target_snowflake.config import Config
from target_snowflake.errors import WarehouseError
from target_snowflake.transport.archive import archive_key, archive_metadata
from target_snowflake.transport.bucket import Bucket
from target_snowflake.transport.copy import StagedFiles
from target_snowflake.transport.encryption import encrypt
from target_snowflake.transport.external import RunFolder
from target_snowflake.transport.stage import Provenance
from target_snowflake.warehouse.background import BackgroundPool, in_background
from target_snowflake.warehouse.catalog import Query

logger = logging.getLogger(__name__)

_UPLOADS_AT_ONCE = 4
_DISCARD_SECONDS = 10.0
_CLOSE_SECONDS = 2.0


class S3Stage:
    def __init__(self, config: Config, bucket: Bucket, folder: RunFolder) -> None:
        self._config = config
        self._bucket = bucket
        self._folder = folder
        self._pool = BackgroundPool(_UPLOADS_AT_ONCE)
        self._changed = threading.Condition()
        self._closed = self._has_warned = False
        self._uploading: set[IO[bytes]] = set()
        self._maybe_stored: set[str] = set()
        """Keys to remove. An upload that failed may have arrived all the same."""
        self._stored: dict[str, Mapping[str, str]] = {}
        """The metadata of each key that is known to have arrived."""

    def upload(self, query: Query, files: Sequence[Path]) -> None:
        with self._changed:
            self._refuse_if_closed()
            missing = (file for file in files if self._key(file.name) not in self._stored)
            uploads = [self._pool.submit(partial(self._put, file)) for file in missing]
        wait(uploads)
        for upload in uploads:
            upload.result()

    def locate(self, names: Sequence[str]) -> StagedFiles:
        return self._folder.staged(names)

    def archive(self, name: str, provenance: Provenance) -> None:
        if self._config.archive_load_files:
            key = self._key(name)
            self._bucket.copy(
                key,
                self._config.archive_load_files_s3_bucket or self._bucket.name,
                archive_key(self._config, provenance, name),
                {**self._stored[key], **archive_metadata(self._config, provenance)},
            )

    def discard(self, query: Query, names: Sequence[str]) -> None:
        # `close` tries again for whatever is left, so only a refusal is worth a warning now.
        error = _failure_of(lambda: self._remove(list(map(self._key, names))), _DISCARD_SECONDS)
        if error and not error.transient:
            self._warn_of_leftovers(error)

    def close(self, query: Query, dead_runs: Collection[str] = ()) -> None:
        """The role may have no right to list the bucket, so other runs' files are left to a lifecycle rule."""
        if error := _failure_of(self._remove_everything, _CLOSE_SECONDS):
            self._warn_of_leftovers(error)
        self._pool.close(0)

    def _put(self, file: Path) -> None:
        key = self._key(file.name)
        with self._contents(file) as (body, metadata), self._under_way(key, body):
            self._bucket.put(key, body, metadata)
            self._stored[key] = metadata

    def _warn_of_leftovers(self, error: WarehouseError) -> None:
        with self._changed:
            has_warned, self._has_warned = self._has_warned, True
        if not has_warned:
            logger.warning(
                "Staged files may be left in s3://%s/%s. %s", self._bucket.name, self._folder.key_prefix, error
            )

    def _key(self, name: str) -> str:
        return self._folder.key_prefix + name

    @contextmanager
    def _contents(self, file: Path) -> Iterator[tuple[IO[bytes], Mapping[str, str]]]:
        """What to upload, and its metadata."""
        master_key = self._config.client_side_encryption_master_key
        with file.open("rb") as plain:
            if master_key is None:
                yield plain, {}
                return
            # On disk, because boto3 reads a body again to sign it and to retry.
            with tempfile.TemporaryFile(dir=file.parent) as encrypted:
                metadata = encrypt(plain, encrypted, master_key)
                encrypted.seek(0)
                yield encrypted, metadata

    @contextmanager
    def _under_way(self, key: str, body: IO[bytes]) -> Iterator[None]:
        with self._changed:
            self._refuse_if_closed()
            self._uploading.add(body)
            self._maybe_stored.add(key)
        try:
            yield
        except Exception:
            self._refuse_if_closed()
            raise
        finally:
            with self._changed:
                self._uploading.remove(body)
                self._changed.notify_all()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise WarehouseError("The upload was given up, because the run is ending.") from None

    def _remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._stored.pop(key, None)
        self._bucket.delete(keys)
        with self._changed:
            self._maybe_stored.difference_update(keys)

    def _remove_everything(self) -> None:
        with self._changed:
            self._closed = True
            for body in self._uploading:
                body.close()  # Its upload fails at the next read.
            keys, uploads_may_land = sorted(self._maybe_stored), bool(self._uploading)
        self._remove(keys)
        if uploads_may_land:
            with self._changed:
                self._changed.wait_for(lambda: not self._uploading, _CLOSE_SECONDS)
            self._remove(keys)


def _failure_of(removal: Callable[[], None], seconds: float) -> WarehouseError | None:
    """Run `removal`, and return why it did not succeed within `seconds`."""
    outcome = in_background(removal)
    if not wait([outcome], seconds).done:
        return WarehouseError("S3 did not answer in time.", transient=True)
    error = outcome.exception()
    if error is None or isinstance(error, WarehouseError):
        return error
    return WarehouseError(f"Unexpected {type(error).__name__}.")
