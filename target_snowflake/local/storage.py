"""Where a stage's files are."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from isal import isal_zlib

from target_snowflake.local.file_formats import FileFormat


class StoredFile(NamedTuple):
    url: str
    size: int
    md5: str
    last_modified: datetime


class Storage(Protocol):
    """Files by URL. A failure is a WarehouseError."""

    def list(self, prefix: str) -> list[StoredFile]: ...

    def open(self, url: str, master_key: str | None) -> BinaryIO:
        """The file's content, decrypted if it was encrypted."""

    def delete(self, url: str) -> None: ...


class InternalStorage:
    """Files get names of our own on disk, so that no stage path can lead out of the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, tuple[StoredFile, Path]] = {}

    def put(self, url: str, content: BinaryIO) -> StoredFile:
        path = self._folder / uuid.uuid4().hex
        size = checksum = 0
        with path.open("wb") as copy:
            while block := content.read(1 << 20):
                size += copy.write(block)
                checksum = isal_zlib.crc32(block, checksum)
        # Snowflake's MD5 is of the file as it is stored, encrypted, so it too only tells one content from another.
        stored = StoredFile(url, size, f"{size:024x}{checksum:08x}", datetime.now(UTC))
        self.delete(url)
        self._files[url] = stored, path
        return stored

    def list(self, prefix: str) -> list[StoredFile]:
        return sorted(stored for stored, _ in list(self._files.values()) if stored.url.startswith(prefix))

    def open(self, url: str, master_key: str | None) -> BinaryIO:
        return self._files[url][1].open("rb")

    def delete(self, url: str) -> None:
        if entry := self._files.pop(url, None):
            entry[1].unlink(missing_ok=True)

    def clear(self) -> None:
        for url in list(self._files):
            self.delete(url)


@dataclass(frozen=True)
class Stage:
    url: str
    """What the URL of each of its files starts with."""
    storage: Storage
    file_format: FileFormat = field(default_factory=FileFormat.default)
    master_key: str | None = field(default=None, repr=False)
    has_credentials: bool = False
    temporary: bool = False

    @property
    def internal(self) -> bool:
        return isinstance(self.storage, InternalStorage)

    def discard_files(self) -> None:
        """Dropping a stage removes internal files only."""
        if isinstance(self.storage, InternalStorage):
            self.storage.clear()
