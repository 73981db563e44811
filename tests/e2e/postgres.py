"""A PostgreSQL server of the test's own, with logical replication, on a loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.tap import exact_json


class Postgres:
    def __init__(self, programs, port):
        self._psql = [programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", f"postgresql://postgres@127.0.0.1:{port}"]
        self.settings = {"host": "127.0.0.1", "port": port, "user": "postgres", "password": "-", "dbname": "postgres"}

    def execute(self, sql):
        return subprocess.run(self._psql, input=sql, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout

    def rows(self, columns, table):
        """As lists of JSON values, in the order of the key."""
        return exact_json(self.execute(f"SELECT json_agg(json_build_array({columns}) ORDER BY id) FROM {table}"))


@contextmanager
def running_postgres():
    programs = Path(os.environ.get("POSTGRES_BIN") or _debian_programs())
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    port = _free_port()
    options = f"-p {port} -h 127.0.0.1 -k '' -c wal_level=logical -c timezone=Europe/Berlin"
    # Releases that have this setting use no plugin that it leaves out, and the others would refuse to start with it.
    if "output_plugin_libraries" in subprocess.check_output([programs / "postgres", "--describe-config"], text=True):
        options += " -c output_plugin_libraries=wal2json"
    with tempfile.TemporaryDirectory() as data:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", data, *arguments], user=user, cwd=data, check=True)

        if user:
            shutil.chown(data, user)
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "--log=server.log", "-o", options)
        try:
            yield Postgres(programs, port)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def _debian_programs():
    return max(Path("/usr/lib/postgresql").glob("*/lib/wal2json.so")).parents[1] / "bin"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
