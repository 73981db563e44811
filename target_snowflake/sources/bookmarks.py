"""Removing streams' bookmarks from a STATE, so that the tap sends those streams from the start."""

from collections.abc import Callable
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


def without_bookmarks(state: str, is_removed: Callable[[str], bool]) -> Edited | None:
    """None for a STATE that has no `bookmarks` object, which is Singer's convention."""
    try:
        members = _OBJECT.decode(placeholders.put_in(state.encode()))
        bookmarks = _OBJECT.decode(members.get("bookmarks", b""))
    except msgspec.DecodeError:
        return None
    removed = [name for name in bookmarks if is_removed(placeholders.with_surrogates(name))]
    if not removed:
        return Edited(state, [])
    members["bookmarks"] = Raw(
        msgspec.json.encode({key: each for key, each in bookmarks.items() if key not in removed})
    )
    # Some taps skip the streams before this one, which may be those that they are to send again.
    if "currently_syncing" in members:
        members["currently_syncing"] = Raw(b"null")
    return Edited(placeholders.take_out(msgspec.json.encode(members).decode()), removed)
