"""Which STATE is safe to print.

Every message has a position, which grows in arrival order. Rows that are not yet committed keep a *hold* at the
position of the first of them. A STATE is safe when no hold lies before it. A failed load never releases its hold,
so no STATE after it can become safe.
"""

import math
import sys
from bisect import bisect_left, bisect_right, insort
from collections import deque


class StateLedger:
    def __init__(self) -> None:
        self._holds: list[int] = []
        self._waiting: deque[tuple[int, str]] = deque()
        self._skipped: str | None = None

    def hold(self, position: int) -> None:
        """Call this before `add` sees any STATE that follows `position`."""
        insort(self._holds, position)

    def release(self, position: int) -> None:
        del self._holds[bisect_left(self._holds, position)]

    @property
    def committed_before(self) -> float:
        """The position before which every record is committed."""
        return self._holds[0] if self._holds else math.inf

    @property
    def has_states(self) -> bool:
        return bool(self._waiting)

    def add(self, position: int, state: str) -> None:
        self._skipped = None
        # Two states with no hold between them become safe together, so only the later one is worth keeping.
        if self._waiting and bisect_right(self._holds, self._waiting[-1][0]) == bisect_right(self._holds, position):
            self._waiting.pop()
        self._waiting.append((position, state))

    def skip_after(self, position: int) -> None:
        """Give up the states that have followed `position`. If no later one comes, `end` brings back the last."""
        while self._waiting and self._waiting[-1][0] > position:
            _, state = self._waiting.pop()
            self._skipped = self._skipped or state

    def end(self) -> None:
        """At a clean end of input. The last STATE is never skipped, but it has to wait for every hold."""
        if self._skipped:
            self.add(sys.maxsize, self._skipped)

    def take_safe(self) -> str | None:
        """The newest safe STATE, if it has not been taken yet."""
        state = None
        while self._waiting and self._waiting[0][0] < self.committed_before:
            _, state = self._waiting.popleft()
        return state
