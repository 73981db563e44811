"""What waits for a checkpoint, and when one is due. It only keeps count: the Coordinator acts."""

import time
from dataclasses import dataclass, field

from target_snowflake.commit.table_writer import TableWriter
from target_snowflake.config import StreamSettings


@dataclass
class Waiting:
    """The steps that one table has ready for a checkpoint, or those in its tail."""

    position: int
    """Of the first. No STATE after it is safe yet."""
    last_position: int
    settings: StreamSettings
    size: int = 0
    since: float = field(default_factory=time.monotonic)

    def share_of_limit(self, now: float) -> float:
        return (now - self.since) / self.settings.batch_wait_limit_seconds


class WaitingTables(dict[TableWriter, Waiting]):
    def share_of_limits(self, most_bytes: int) -> float:
        """1 once the oldest step has waited long enough, or the files together are large enough."""
        now = time.monotonic()
        return max([self.size / most_bytes, *(each.share_of_limit(now) for each in self.values())])

    @property
    def size(self) -> int:
        return sum(each.size for each in self.values())

    def add(self, writer: TableWriter, later: Waiting) -> int | None:
        """If the table had steps here, the two now share the lower position. Returns the other."""
        earlier = self.setdefault(writer, later)
        if earlier is later:
            return None
        earlier.last_position = max(earlier.last_position, later.last_position)
        earlier.size += later.size
        earlier.position, other = sorted((earlier.position, later.position))
        return other
