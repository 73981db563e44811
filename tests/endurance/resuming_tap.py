"""A tap that plays a script from the bookmarks in its `--state`: `resuming_tap.py SCRIPT [--state FILE]`.

It starts thousands of times in a soak, so it needs nothing beyond the standard library.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

_SECONDS_TO_WAIT = 120


def _remaining(messages, sync, state):
    """Each stream goes on after its own bookmark, and is sent whole if it has none. All are declared again."""
    marks = {name: mark["position"] for name, mark in state.get("bookmarks", {}).items() if mark["sync"] == sync}
    newest = max(marks.values(), default=-1)
    schemas, rest = {}, []
    for position, message in enumerate(messages):
        if position > (marks.get(message["stream"], -1) if "stream" in message else newest):
            rest.append(message)
        elif message["type"] == "SCHEMA":
            schemas[message["stream"]] = message
    return [*schemas.values(), *rest]


def _play(script, state, folder):
    """Places in the script are shares of the output, whose length depends on the state."""
    messages = _remaining(script["messages"], script["sync"], state)
    steps = [(int(share * (len(messages) + 1)), step) for share, step in script["steps"]]
    for position, message in enumerate([*messages, None]):
        line = json.dumps(message).encode() + b"\n" if message else b""
        for verb, argument in (step for place, step in steps if place == position):
            _take_step(verb, argument, line, folder)
        os.write(1, line)
        if message and message["type"] == "STATE":
            print(f"tap: sent the STATE at {message['value']['position']}", file=sys.stderr, flush=True)


def _take_step(verb, argument, line, folder):
    if verb == "pause":
        time.sleep(argument)
    elif verb == "announce":
        (folder / argument).mkdir()
    elif verb == "await":
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while not (folder / argument).exists() and time.monotonic() < deadline:
            time.sleep(0.02)
    elif verb == "start a line":
        os.write(1, line[: int(len(line) * argument)])
    elif verb == "signal":
        os.kill(os.getpid(), argument)
    else:
        sys.exit(argument)


def _read(path):
    return json.loads(Path(path).read_bytes())


if __name__ == "__main__":
    # Without its target it dies quietly, so that a traceback in the log is always the target's.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    _, script_path, *options = sys.argv
    _play(_read(script_path), _read(options[1]) if options else {}, Path(script_path).parent)
