"""A worker process: it converts the chunks that arrive on its standard input, until that closes."""

import gc
import pickle
import signal
import sys
from dataclasses import replace
from typing import BinaryIO

from target_snowflake.allocator import tune_allocator
from target_snowflake.errors import InputError
from target_snowflake.pipeline.conversion import Context, Converted, Known, ReplanError, Stamped, convert, scan
from target_snowflake.sources.messages import decode_messages


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    context: Context = pickle.load(requests)
    known: dict[str, Known] = {}
    while True:
        news, stamped, size = pickle.load(requests)
        known |= news
        stamped = stamped._replace(chunk=replace(stamped.chunk, data=requests.read(size)))
        pickle.dump(_convert(stamped, known, context), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        gc.collect(0)


def _convert(stamped: Stamped, known: dict[str, Known], context: Context) -> Converted | None:
    """Returns None if the main process must convert the chunk: it has a fault, or changes a stream's plan."""
    try:
        messages = decode_messages(stamped.chunk)
        segment = scan(messages, 0, known, context)
        return convert(messages, segment, stamped, known, context) if segment.end == len(messages.items) else None
    except (InputError, ReplanError):
        return None


def main() -> None:
    # The main process decides when to stop, and a terminal's Ctrl-C reaches every process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A chunk is many short-lived objects with no cycles among them. One collection after each is enough.
    gc.disable()
    tune_allocator(keep_megabytes=64)
    serve(sys.stdin.buffer, sys.stdout.buffer)
