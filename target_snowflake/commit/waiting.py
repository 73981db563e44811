"""What waits for a checkpoint, and when one is due. It only keeps count: the Coordinator acts."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from target_snowflake.commit.writer import TableWriter
from target_snowflake.config import StreamSettings


@dataclass
class Waiting:
    """The steps that one table has on one side of the last STATE."""

    position: int
    """Of the first. No STATE after it is safe yet."""
    last_position: int
    settings: StreamSettings
    since: float
    size: int = 0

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

    def join(self, later: "WaitingTables", writers: list[TableWriter]) -> Iterator[int]:
        """Move these tables' steps here from `later`. Yields each position that an earlier one now stands for."""
        for writer in writers:
            waiting = later.pop(writer)
            writer.cover()
            if (earlier := self.setdefault(writer, waiting)) is not waiting:
                earlier.last_position, earlier.size = waiting.last_position, earlier.size + waiting.size
                earlier.position, later_position = sorted((earlier.position, waiting.position))
                yield later_position
