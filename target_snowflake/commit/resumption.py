"""Resuming a tap from a stored STATE. An overwritten stream has to start afresh, or its end would replace the table."""

from collections.abc import Collection, Mapping

from target_snowflake.commit.state_table import StoredState
from target_snowflake.config import Config, StreamSettings
from target_snowflake.errors import InputError
from target_snowflake.sources.bookmarks import without_bookmarks


class Resumption:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._streams: dict[str, None] = {}
        """Those that the tap has declared, in this run or an earlier one."""
        self._unknown_keys: list[str] = []
        """Of the bookmarks that the tap was given, those of no stream that was known."""
        self._is_given_positions = False
        """Whether it was given a STATE from which no stream can be left out."""
        self._earlier_streams: Collection[str] = ()

    def state_for_tap(self, stored: StoredState) -> str | None:
        self._streams, self._earlier_streams = dict.fromkeys(stored.streams), frozenset(stored.streams)
        if stored.value is None:
            return None
        if edited := without_bookmarks(stored.value, self._streams, self._config.overwrites):
            self._unknown_keys = edited.unknown_keys
            return edited.state
        if stored.streams and all(map(self._config.overwrites, stored.streams)):
            return None
        self._is_given_positions = True
        return stored.value

    def see_stream(self, stream: str, settings: StreamSettings) -> None:
        """Raises InputError with a clause, which the caller puts after the stream's name."""
        self._streams[stream] = None
        if settings.load_method == "overwrite" and not settings.trust_end_of_input and (doubt := self._doubt(stream)):
            raise InputError(
                f"it is overwritten, but the tap may send only its new rows, since {doubt} set trust_end_of_input for "
                "it if the tap always sends it whole; or give it another load_method; or use run --full-refresh"
            )

    def _doubt(self, stream: str) -> str | None:
        """Why the tap may have been given a place in this stream, and the start of the advice."""
        if self._is_given_positions and (stream in self._earlier_streams or not self._earlier_streams):
            return "its STATE has no bookmarks object to leave the stream out of. To go on,"
        for key in self._unknown_keys:
            if key not in self._streams and _letters(key).endswith(_letters(stream)):
                return (
                    f"it was given the bookmark {key!r}. If that is this stream's, give that name load_method "
                    "overwrite under streams too. Otherwise"
                )
        return None

    def without_overwrites(self, state: str) -> str | None:
        """None for a STATE of a form in which no stream's bookmark can be found."""
        edited = without_bookmarks(state, self._streams, self._config.overwrites)
        return edited.state if edited else None

    def to_store(self, state: str | None, open_versions: Mapping[str, int]) -> StoredState:
        return StoredState(state, open_versions, tuple(self._streams))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
