"""Removing streams' bookmarks from a STATE, so that the tap sends those streams from the start."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec
from msgspec import Raw

from target_snowflake.sources import placeholders

_OBJECT = msgspec.json.Decoder(dict[str, Raw])


class Edited(NamedTuple):
    state: str
    """All other values keep their exact text."""
    streams: list[str]
    """Those whose bookmarks it has lost."""
    has_unknown_bookmarks: bool
    """Whether it keeps one that belongs to none of the tap's streams."""


def without_bookmarks(state: str, streams: Collection[str], is_removed: Callable[[str], bool]) -> Edited | None:
    """None for a STATE that has no `bookmarks` object, which is Singer's convention. `streams` are the tap's."""
    try:
        members = _OBJECT.decode(placeholders.put_in(state.encode()))
        bookmarks = _OBJECT.decode(members.get("bookmarks", b""))
    except msgspec.DecodeError:
        return None
    owners = {key: _stream_of(placeholders.with_surrogates(key), streams) for key in bookmarks}
    kept = {key: each for key, each in bookmarks.items() if not is_removed(owners[key])}
    has_unknown = any(owners[key] not in streams for key in kept)
    if len(kept) == len(bookmarks):
        return Edited(state, [], has_unknown)
    members["bookmarks"] = Raw(msgspec.json.encode(kept))
    # Some taps skip the streams before this one, which may be those that they are to send again.
    if "currently_syncing" in members:
        members["currently_syncing"] = Raw(b"null")
    removed = [owners[key] for key in bookmarks if key not in kept]
    return Edited(placeholders.take_out(msgspec.json.encode(members).decode()), removed, has_unknown)


def _stream_of(key: str, streams: Collection[str]) -> str:
    """A bookmark may be under the stream's id, in which a database and a schema come before its name."""
    parts = key.split("-")
    return next((name for start in range(len(parts)) if (name := "-".join(parts[start:])) in streams), key)
