"""What a load needs from the place where files wait for COPY."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from target_snowflake.transport.copy import StagedFiles
from target_snowflake.warehouse.catalog import Query


class Provenance(NamedTuple):
    """What an archived file's metadata says about it."""

    stream: str
    incremental_key: str | None = None
    lowest: str | None = None
    highest: str | None = None


class Stage(Protocol):
    """Staged files outlive a connection. They are known by their names, which are unique and need no escaping.

    No method needs a running warehouse. Each may be called again after a transient WarehouseError.
    """

    def upload(self, query: Query, files: Sequence[Path]) -> None:
        """The files are all in one folder, which holds no others. They may be deleted afterwards."""

    def locate(self, names: Sequence[str]) -> StagedFiles: ...

    def archive(self, name: str, provenance: Provenance) -> None:
        """Keep a copy of a loaded file, if the settings ask for that."""

    def discard(self, query: Query, names: Sequence[str]) -> None:
        """Remove files from the stage. It never raises, since their rows are committed already."""

    def close(self, query: Query, dead_runs: Collection[str] = ()) -> None:
        """Remove whatever is left, and if it can, what the runs with these load ids have left. It never raises."""
