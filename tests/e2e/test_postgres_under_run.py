import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from target_snowflake.errors import TapError
from tests.e2e.postgres import running_postgres
from tests.e2e.shop import CHANGES, FIRST_ROWS, REPLICATION, assert_tables_are_equal
from tests.support.accounts import LOGIN
from tests.support.faults import Gate
from tests.support.isolation import ISOLATED
from tests.support.snowflake_server import SnowflakeServer
from tests.support.targets import COMMAND, DriverTarget

TAP = Path(__file__).parents[2] / ".venvs/tap-postgres/bin/tap-postgres"
INTO_ORDERS = r'^(MERGE|COPY) INTO \S*"ORDERS"'
_PATIENCE_SECONDS = 180
_TAP_SETTINGS = {"filter_schemas": "shop", "logical_poll_total_seconds": 3}
# A tap that keeps waiting for changes is sure to be alive when it is to be killed.
_FOLLOWS_THE_LOG = {"break_at_end_lsn": False, "logical_poll_total_seconds": _PATIENCE_SECONDS}
SETTINGS = {
    "tap_id": "shop",
    "default_target_schema": "PUBLIC",
    "hard_delete": True,
    "batch_size_rows": 500,
    "batch_wait_limit_seconds": 0.5,
    "streams": {"*-countries": {"activate_version": True}},
}


class Pipeline:
    def __init__(self, folder, postgres, server):
        self._postgres, self._server = postgres, server
        self._log, self._config, catalog = folder / "log", folder / "tap.json", folder / "catalog.json"
        self._config.write_text(json.dumps(postgres.settings | _TAP_SETTINGS))
        catalog.write_text(_selected(subprocess.check_output([TAP, "--config", self._config, "--discover"])))
        self.snowflake = DriverTarget(folder, LOGIN | server.address | SETTINGS, server.execute)
        tap = [TAP, "--config", self._config, "--properties", catalog]
        self._command = [COMMAND, "run", "--config", self.snowflake.config_file({}), "--", *tap]

    def run(self):
        """Returns the log."""
        assert self._start({}).wait(_PATIENCE_SECONDS) == 0, self._log.read_text()
        return self._log.read_text()

    def kill_at(self, statement, *, target=False, tap=False):
        """The statement is held up until the kill, and then carried out. Returns the exit code."""
        with Gate(self._server.faults, "query", statement) as gate:
            process = self._start(_FOLLOWS_THE_LOG)
            gate.wait_for_request()
            taps = [child for child in process.children() if str(TAP) in child.cmdline()] if tap else []
            for victim in [process] * target + taps:
                victim.kill()
        exit_code = process.wait(_PATIENCE_SECONDS)
        self._server.kill_sessions()
        return exit_code

    def _start(self, tap_settings):
        self._config.write_text(json.dumps(self._postgres.settings | _TAP_SETTINGS | tap_settings))
        with self._log.open("wb") as log:
            return psutil.Popen(self._command, stdout=subprocess.DEVNULL, stderr=log, env=os.environ | ISOLATED)


def _selected(discovered):
    catalog = json.loads(discovered)
    for stream in catalog["streams"]:
        (root,) = [each["metadata"] for each in stream["metadata"] if not each["breadcrumb"]]
        root |= REPLICATION[stream["tap_stream_id"]] | {"selected": True}
    return json.dumps(catalog)


@pytest.fixture
def postgres():
    with running_postgres() as server:
        server.execute(FIRST_ROWS)
        yield server


@pytest.fixture
def pipeline(tmp_path, postgres):
    with SnowflakeServer() as server:
        yield Pipeline(tmp_path, postgres, server)


def test_the_tables_follow_the_source_through_kills_of_the_target_and_of_the_tap(postgres, pipeline):
    snowflake = pipeline.snowflake
    postgres.execute("INSERT INTO shop.orders (id) SELECT generate_series(10001, 22000)")

    assert pipeline.kill_at(INTO_ORDERS, target=True) == -signal.SIGKILL
    pipeline.run()
    assert_tables_are_equal(postgres, snowflake)

    # The tap sends a STATE after 10,000 changes, so it is killed with a bookmark in the middle of them.
    postgres.execute(f"UPDATE shop.orders SET note = 'late' WHERE id > 10000; {CHANGES}")
    assert pipeline.kill_at(INTO_ORDERS, tap=True) == TapError.exit_code
    assert ("failed",) in snowflake.rows("OUTCOME", "_SDC_LOADS")

    postgres.execute("DELETE FROM shop.orders WHERE id BETWEEN 10001 AND 21000")
    assert pipeline.kill_at(INTO_ORDERS, target=True, tap=True) == -signal.SIGKILL
    log = pipeline.run()

    assert_tables_are_equal(postgres, snowflake)
    assert "Pure Logical Replication" in log, "the tap did not resume from the stored STATE"
