"""One run of the real target against the loopback server, with time moving from each event to the next."""

import math
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

from benchmarks.idleness import wait_until_idle
from benchmarks.rig import ENVIRONMENT

# The target looks for finished work every 50 ms while its input is silent.
_POLL_SECONDS = 0.06


def simulate(command, clock, tap, *, is_piped):
    """Unless `is_piped`, the command starts the tap itself."""
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        stdin = subprocess.DEVNULL
        if is_piped:
            stdin = _start(stack, tap.command, stdout=subprocess.PIPE).stdout
        target = _start(stack, command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=log)
        stack.callback(tap.close)
        while target.poll() is None:
            _step(clock, tap)
        if target.returncode:
            log.seek(0)
            sys.exit(f"The target failed:\n{log.read().decode()[-2000:]}")


def _start(stack, command, **streams):
    process = stack.enter_context(subprocess.Popen(command, env=ENVIRONMENT, **streams))
    stack.callback(process.kill)
    return process


def _step(clock, tap):
    ends, had_ended = clock.ends, tap.has_ended
    moment = min([tap.next_write, *ends])
    is_unscheduled = moment == math.inf
    # With nothing to leap to, the target is starting or ending, and the clock keeps to real time.
    clock.move_to(clock.now + _POLL_SECONDS if is_unscheduled else moment)
    _settle(clock, tap)
    # A session that has fallen silent, or the tap's end, may lead to work that begins only at the target's next poll.
    if is_unscheduled or len(clock.ends) < len(ends) or tap.has_ended != had_ended:
        time.sleep(_POLL_SECONDS)
        _settle(clock, tap)


def _settle(clock, tap):
    tap.write(clock.now)
    wait_until_idle()
    while tap.write(clock.now):
        wait_until_idle()
