"""Starting the command cheaply: a process that has imported everything forks once for each run."""

import fcntl
import gc
import importlib
import json
import os
import pkgutil
import select
import subprocess
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

from tests.support.isolation import ISOLATED

_POLL_SECONDS = 0.02


class Launcher:
    def __init__(self):
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[2],
            env=os.environ | ISOLATED | {"OPENBLAS_NUM_THREADS": "1"},
            text=True,
            bufsize=1,
        )

    def start(self, arguments, folder):
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
        os.mkfifo(folder / "stdin")
        return Launched(self._ask, self._ask("start", str(folder), arguments), folder)

    def close(self):
        self._process.communicate()

    def _ask(self, *request):
        with self._lock:
            print(json.dumps(request), file=self._process.stdin)
            return json.loads(self._process.stdout.readline())


class Launched:
    def __init__(self, ask, pid, folder):
        self._ask, self._pid, self._folder = ask, pid, folder
        # Once the process is reaped its id may pass to another, which must not get its signals.
        self._lock = threading.Lock()
        self.exit_code = None
        self.stdin = (folder / "stdin").open("wb", buffering=0)

    def signal(self, number, *, with_children=False):
        with self._lock:
            if self.exit_code is None:
                (os.killpg if with_children else os.kill)(self._pid, number)

    def wait_until_read(self):
        """Until the command has taken all its input so far, or has died."""
        broken = select.poll()
        broken.register(self.stdin, select.POLLERR)
        while any(fcntl.ioctl(self.stdin, termios.FIONREAD, bytes(4))) and not broken.poll(20):
            pass

    def wait(self, until=lambda: False):
        """For the exit, or for `until` to hold."""
        while not (self._has_exited() or until()):
            time.sleep(_POLL_SECONDS)

    def output(self, name):
        return (self._folder / name).read_text()

    def _has_exited(self):
        with self._lock:
            if self.exit_code is None:
                self.exit_code = self._ask("reap", self._pid)
            return self.exit_code is not None


def _serve():
    main = _import_everything()
    # A collection in a child would copy every page that it shares with this process.
    gc.freeze()
    for line in sys.stdin:
        verb, *arguments = json.loads(line)
        print(json.dumps(_fork(main, *arguments) if verb == "start" else _reap(*arguments)), flush=True)


def _fork(main, folder, arguments):
    if not (child := os.fork()):
        _become_command(main, folder, arguments)
    # The child still waits for its input to be opened, so its tap will be in this group too.
    os.setpgid(child, child)
    return child


def _reap(child):
    ended, status = os.waitpid(child, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _import_everything():
    package = importlib.import_module("target_snowflake")
    importlib.import_module("snowflake.connector")
    for module in pkgutil.walk_packages(package.__path__, "target_snowflake."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    return importlib.import_module("target_snowflake.cli").main


def _become_command(main, folder, arguments):
    for number, name in ((1, "stdout"), (2, "stderr"), (0, "stdin")):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.argv = ["target-snowflake", *arguments]
    sys.exit(main())


if __name__ == "__main__":
    _serve()
