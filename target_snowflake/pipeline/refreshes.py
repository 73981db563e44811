"""Deciding when a stream is complete, which is when an overwrite shows and older versions go."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec

from target_snowflake.errors import InputError
from target_snowflake.pipeline.streams import Stream, Streams
from target_snowflake.sources.completion import Progress
from target_snowflake.sources.messages import Message

logger = logging.getLogger(__name__)

_EPOCH = datetime.fromtimestamp(0, UTC)
_ADVICE = (
    "The tap neither sent ACTIVATE_VERSION after its records nor a STATE that shows it finished, so it may have "
    "crashed. If this tap never gives either sign, set trust_end_of_input."
)


@dataclass
class _Course:
    latest: int = -1
    """The position of the last message that shows the stream to be under way."""
    has_new_records: bool = False
    """Whether an ACTIVATE_VERSION would now complete it."""
    is_complete: bool = False
    version: int | None = None
    """Activated, and not yet acted on."""


class Refreshes:
    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._courses: dict[str, _Course] = {}
        self.progress = Progress()

    def see_schema(self, stream: str, position: int) -> None:
        course = self._course(stream)
        if course.latest < 0:
            course.latest = position
        elif course.version is not None and position > course.latest:
            # The Singer SDK opens every partition with SCHEMA and ACTIVATE_VERSION, as it did the first.
            course.has_new_records = False

    def see_records(self, stream: str, last_position: int) -> None:
        course = self._course(stream)
        course.latest, course.has_new_records, course.is_complete = last_position, True, False

    def see_version(self, message: Message, position: int, line: str, microseconds: int) -> None:
        """`microseconds` is the message's time of arrival, on the clock that stamps a history's rows."""
        try:
            version = msgspec.json.decode(message.version, type=int, strict=False)
        except msgspec.DecodeError:
            raise InputError(f"{line} is an ACTIVATE_VERSION whose version is not a whole number.") from None
        name = message.stream or ""
        course = self._course(name)
        course.version = version
        if course.has_new_records:
            stream = self._streams.by_name[name]
            # A stream that has not been declared yet may share a table that the settings name.
            if not stream.settings.table:
                stream.destination.publish()
            self._complete(stream, position, _EPOCH + timedelta(microseconds=microseconds))
        else:
            course.latest = position

    def finish(self, position: int) -> None:
        """At a clean end of input. Raises if an overwrite cannot show, after queuing all that can."""
        streams = list(self._streams.by_name.values())
        for stream in streams:
            course = self._course(stream.name)
            if stream.settings.trust_end_of_input or self.progress.shows_finished(stream.name, course.latest):
                self._complete(stream, position, datetime.now(UTC))
            elif stream.settings.activate_version and course.version is not None and not course.is_complete:
                logger.warning("Stream %r is not complete, so its older rows stay. %s", stream.name, _ADVICE)
        incomplete = [
            stream
            for stream in streams
            if stream.destination.feed.overwrite and not self._course(stream.name).is_complete
        ]
        held_back = {stream.destination for stream in incomplete}
        for stream in streams:
            if stream.destination not in held_back:
                stream.destination.publish()
        if incomplete:
            listed = ", ".join(repr(stream.name) for stream in incomplete[:20])
            raise InputError(f"Not overwritten, because not complete: {listed}. The old rows stay. {_ADVICE}")

    def _complete(self, stream: Stream, position: int, now: datetime) -> None:
        course = self._course(stream.name)
        if stream.settings.activate_version and course.version is not None:
            stream.destination.activate(course.version, position, now)
        course.has_new_records, course.is_complete, course.version = False, True, None

    def _course(self, stream: str) -> _Course:
        return self._courses.setdefault(stream, _Course())
