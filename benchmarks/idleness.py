"""Telling when this process and its descendants have done all that they can for now. It needs Linux's /proc."""

import os
import re
import threading
import time

_STATE = re.compile(rb"State:\s+(\w)")
_PAUSE_SECONDS = 0.001


def wait_until_idle():
    """A thread that waits for a core counts as running, so a busy machine makes this slower but no less true.

    One look could miss work that passes from thread to thread, so two in a row have to agree.
    """
    before = None
    while (now := _sleeping_threads()) is None or now != before:
        if now is None:
            time.sleep(_PAUSE_SECONDS)
        before = now


def _sleeping_threads():
    """How often each other thread has left a core, or None if one is at work."""
    switches, processes, own = {}, [os.getpid()], str(threading.get_native_id())
    try:
        while processes:
            folder = f"/proc/{int(processes.pop())}/task"
            for thread in os.listdir(folder):  # noqa: PTH208, since pathlib would double the time of a look
                if thread != own:
                    status = _read(f"{folder}/{thread}/status")
                    if _STATE.search(status)[1] in b"RD":
                        return None
                    switches[thread] = status[status.index(b"voluntary_ctxt_switches") :]
                processes += _read(f"{folder}/{thread}/children").split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return switches


def _read(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 1 << 16)
    finally:
        os.close(descriptor)
