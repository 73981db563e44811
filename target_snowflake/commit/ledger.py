"""Which STATE is safe.

Every message has a position, which grows in arrival order. Work that a STATE has to wait for keeps a *hold* at the
position of its first message. A STATE is safe when no hold lies before it.
"""

import math
import sys
from bisect import bisect_left, bisect_right, insort
from collections import deque
from typing import NamedTuple


class State(NamedTuple):
    position: int
    value: str
    is_as_sent: bool = True
    """One that is not may be stored, but is never printed."""


class StateLedger:
    def __init__(self) -> None:
        self._holds: list[int] = []
        self._waiting: deque[State] = deque()
        self._skipped: str | None = None

    def hold(self, position: int) -> None:
        """Call this before `add` sees any STATE from `position` on."""
        insort(self._holds, position)

    def release(self, position: int) -> None:
        del self._holds[bisect_left(self._holds, position)]

    @property
    def first_hold(self) -> float:
        return self._holds[0] if self._holds else math.inf

    @property
    def has_states(self) -> bool:
        return bool(self._waiting)

    @property
    def has_safe_state(self) -> bool:
        return self.has_states and self._waiting[0].position < self.first_hold

    def add(self, state: State) -> None:
        self._skipped = None
        # States with no hold between them become safe together, so only the last one is worth keeping.
        holds_before = bisect_right(self._holds, state.position)
        while self._waiting and bisect_right(self._holds, self._waiting[-1].position) == holds_before:
            self._waiting.pop()
        self._waiting.append(state)

    def skip(self, state: str) -> None:
        """Leave a STATE out. If no later one comes, `end` brings it back."""
        self._skipped = state

    def skip_after(self, position: int) -> None:
        """Give up the states that have followed `position`. If no later one comes, `end` brings back the last."""
        while self._waiting and self._waiting[-1].position > position:
            skipped = self._waiting.pop()
            self._skipped = self._skipped or skipped.value

    def end(self) -> None:
        """At a clean end of input. The last STATE is never skipped, but it has to wait for every hold."""
        if self._skipped:
            self.add(State(sys.maxsize, self._skipped))

    def take_safe(self) -> State | None:
        """The newest safe STATE, if it has not been taken yet."""
        state = None
        while self.has_safe_state:
            state = self._waiting.popleft()
        return state
