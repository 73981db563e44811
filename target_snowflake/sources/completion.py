"""Whether a STATE has shown a stream to be finished. The end of input alone proves nothing: a crash looks the same."""

import json
from typing import Any


class Progress:
    """Follows which streams the tap's states show in progress."""

    def __init__(self) -> None:
        self._ever_in_progress: set[str] = set()
        self._in_progress: set[str] = set()
        self._last_state = -1

    def see(self, position: int, state: str) -> None:
        self._in_progress = _streams_in_progress(json.loads(state, parse_int=str))
        self._ever_in_progress |= self._in_progress
        self._last_state = position

    def shows_finished(self, stream: str, since: int) -> bool:
        """Whether the stream was in progress once, and a STATE after position `since` says that it is not."""
        return stream in self._ever_in_progress - self._in_progress and self._last_state > since


def _streams_in_progress(state: Any) -> set[str]:
    if not isinstance(state, dict):
        return set()
    bookmarks, current = state.get("bookmarks"), state.get("currently_syncing")
    streams = {name for name, mark in bookmarks.items() if _is_marked(mark)} if isinstance(bookmarks, dict) else set()
    return streams | {current} if isinstance(current, str) else streams


def _is_marked(bookmark: Any) -> bool:
    if not isinstance(bookmark, dict):
        return False
    partitions = bookmark.get("partitions")
    return "progress_markers" in bookmark or (isinstance(partitions, list) and any(map(_is_marked, partitions)))
