"""Resuming a tap from a stored STATE. An overwritten stream has to start afresh, or its end would replace the table."""

from collections.abc import Mapping

from target_snowflake.commit.state_table import StoredState
from target_snowflake.config import Config, StreamSettings
from target_snowflake.errors import InputError
from target_snowflake.sources.bookmarks import without_bookmarks


class Resumption:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._streams: dict[str, None] = {}
        """Those that the tap has declared, in this run or an earlier one."""
        self._may_be_partial: set[str] = set()

    def state_for_tap(self, stored: StoredState) -> str | None:
        self._streams = dict.fromkeys(stored.streams)
        if stored.value is None:
            return None
        if edited := self.without_overwrites(stored.value):
            return edited
        overwritten = set(filter(self._config.overwrites, stored.streams))
        if overwritten and len(overwritten) == len(stored.streams):
            return None
        self._may_be_partial = overwritten
        return stored.value

    def see_stream(self, stream: str, settings: StreamSettings) -> None:
        """Raises InputError with a clause, which the caller puts after the stream's name."""
        self._streams[stream] = None
        if stream in self._may_be_partial and not settings.trust_end_of_input:
            raise InputError(
                "it is overwritten, but the tap's STATE has no bookmarks object to leave it out of, so the tap may "
                "send only its new rows. Set trust_end_of_input for it if the tap always sends it whole; or give it "
                "another load_method; or start the tap with run --full-refresh"
            )

    def without_overwrites(self, state: str) -> str | None:
        """None for a STATE of a form in which no stream's bookmark can be found."""
        edited = without_bookmarks(state, self._streams, self._config.overwrites)
        return edited.state if edited else None

    def to_store(self, state: str | None, open_versions: Mapping[str, int]) -> StoredState:
        return StoredState(state, open_versions, tuple(self._streams))
