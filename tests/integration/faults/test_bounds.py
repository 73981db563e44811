"""Memory and disk are bounded. `make limits` runs the first four of these at full size."""

import pytest

from target_snowflake.config import parse
from target_snowflake.limits import Limits
from target_snowflake.run import Run
from target_snowflake.sources.chunks import Chunk, Origin
from tests.endurance import limits
from tests.support import tap
from tests.support.faults import Fault


@pytest.mark.parametrize("name", [name for name in limits.REFUSALS if "streams" not in name])
def test_input_past_a_limit_is_refused_by_name_under_the_cap(local, name):
    refusal = limits.REFUSALS[name]
    measured = limits.measure(local, refusal.blocks())
    assert limits.is_refused(measured, refusal), measured


@pytest.mark.parametrize(
    ("load", "size"), [(limits.load_streams, 20), (limits.load_columns, 200), (limits.load_value, 15 * 10**6)]
)
def test_large_input_loads_under_the_cap(local, load, size):
    measured, has_loaded = load(local, size)
    assert has_loaded, measured


def test_a_value_too_large_for_its_column_is_found_before_any_upload(loopback, server):
    loopback.query("CREATE SCHEMA RAW", "CREATE TABLE RAW.ITEMS (ID INT, A BINARY(2))")
    schema = tap.schema({"a": tap.nullable("string", format="binary")})
    outcome = loopback.fail([schema, tap.record({"id": 1, "a": "aabbcc"})])
    assert (outcome.exit_code, server.uploads) == (3, [])
    assert "line 2" in outcome.error


def chunk(*messages):
    return Chunk(tap.as_input(messages), len(messages), Origin())


def test_a_slow_warehouse_slows_the_reader(loopback, server):
    server.faults.add(Fault(delay=0.1), "query", "^MERGE", times=None)
    leads = []

    def source():
        for number in range(5):
            leads.append(number - sum(each.sql.startswith("MERGE") for each in server.statements))
            yield chunk(tap.schema(), tap.record({"id": number}))

    Run(parse(loopback.settings | {"batch_size_rows": 1}), limits=Limits(queued_bytes=0)).execute(source())
    assert max(leads) == 1
    assert len(loopback.rows()) == 5


def test_a_large_batch_is_split_into_files_that_one_copy_takes(loopback, server):
    Run(parse(loopback.settings), limits=Limits(file_bytes=1)).execute(
        chunk(tap.schema(), tap.record({"id": number})) for number in range(3)
    )
    assert len(server.uploads) == len(loopback.rows()) == 3
    assert sum(each.sql.startswith("COPY") for each in server.statements) == 1
