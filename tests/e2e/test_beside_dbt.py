"""The target in one environment with dbt-snowflake, which requires version 4 of the driver."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import tap
from tests.support.accounts import LOGIN
from tests.support.snowflake_server import SnowflakeServer

BIN = Path(__file__).parents[2] / ".venvs" / "dbt" / "bin"
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
PROGRAM = """
import json, sys
import dbt.adapters.snowflake, snowflake.connector, target_snowflake

target_snowflake.load([{"id": 1, "name": "from Python"}], table="items", primary_key="id", config=sys.argv[1])
print(snowflake.connector.__version__)
"""


def run(program, *arguments, stdin=b""):
    command = [BIN / program, *arguments]
    ended = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | NO_TELEMETRY, timeout=120)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout.decode()


def test_no_requirement_is_broken():
    run("pip", "check")


def test_the_function_and_the_command_load_from_there(tmp_path):
    messages = [tap.schema({"name": tap.TEXT}), tap.record({"id": 2, "name": "from a tap"}), tap.state({"n": 2})]
    config = tmp_path / "config.json"
    with SnowflakeServer() as server:
        config.write_text(json.dumps(LOGIN | server.address | {"default_target_schema": "RAW"}))

        version = run("python", "-c", PROGRAM, config)
        state = run("target-snowflake", "--config", config, stdin=tap.as_input(messages))

        rows = server.execute("SELECT NAME FROM RAW.ITEMS ORDER BY ID")
    assert version.startswith("4.")
    assert json.loads(state) == {"n": 2}
    assert rows == [{"NAME": "from Python"}, {"NAME": "from a tap"}]
