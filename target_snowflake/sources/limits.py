"""The most that a tap may send. Input past a limit is refused by name."""

MAX_MESSAGE_BYTES = 256 << 20
MAX_NESTING = 200
MAX_COLUMNS = 10_000
MAX_STREAMS = 10_000
