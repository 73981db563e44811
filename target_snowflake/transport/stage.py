"""What the pipeline needs from the place where files wait for COPY."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from target_snowflake.transport.copy import StagedFiles
from target_snowflake.warehouse.session import Session


class Provenance(NamedTuple):
    """What an archived file's metadata says about it."""

    stream: str
    incremental_key: str | None = None
    lowest: str | None = None
    highest: str | None = None


class Stage(Protocol):
    """Files are known by their names, which are unique to the run and need no escaping; they may change folder.

    Every method may be called from several threads at once, and again after a transient WarehouseError.
    """

    def send_ahead(self, file: Path) -> None:
        """Do as much of the upload as needs no connection, while the warehouse is busy with other work."""

    def offer(self, session: Session, schema: str, files: Sequence[Path]) -> StagedFiles:
        """Make files, all sent ahead and all in one folder of their own, visible to `session`.

        This may run DDL, so it must not be called inside a transaction.
        """

    def archive(self, file: Path, provenance: Provenance) -> None:
        """Keep a copy of a loaded file, if the settings ask for that."""

    def discard(self, files: Sequence[Path]) -> None:
        """Remove files from the stage. It never raises or waits long, since their rows may be committed already."""

    def close(self) -> None:
        """Remove whatever is left, uploads under way included. It is quick, and never raises."""
