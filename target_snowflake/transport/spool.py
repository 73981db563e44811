"""A file in the making."""

from pathlib import Path

from isal import isal_zlib

from target_snowflake.convert.record_batches import EncodedBlock
from target_snowflake.transport.file_format import FileFormat


class Spool:
    def __init__(self, path: Path, file_format: FileFormat) -> None:
        self._path = path
        self._format = file_format
        self._plain_size = self._checksum = 0
        self.rows = self.size = 0
        self.would_be_misread = False
        self.append(file_format.opening)

    def append(self, block: EncodedBlock) -> None:
        # Opened for each piece, since a run may have more tables than a process may have open files.
        with self._path.open("ab") as file:
            file.write(block.data)
        self._checksum = isal_zlib.crc32_combine(self._checksum, block.checksum, block.plain_size)
        self._plain_size += block.plain_size
        self.rows += block.rows
        self.size += len(block.data)
        self.would_be_misread |= block.would_be_misread

    def finish(self) -> Path:
        file = self._path.with_name(f"{self._path.name}-{self.rows}{self._format.suffix}")
        self._format.finish(self._path, file, self._plain_size, self._checksum)
        return file
