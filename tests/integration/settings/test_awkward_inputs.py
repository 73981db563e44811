"""The statements that awkward inputs cost. `make bench` measures the same inputs at full size."""

import time

from benchmarks import awkward_inputs as inputs
from target_snowflake.config import parse
from target_snowflake.run import Run
from target_snowflake.sources.chunks import Chunk, Origin
from tests.support.faults import Gate
from tests.support.kills import watched
from tests.support.tap import as_input, record, schema


def merges(local, messages):
    with watched() as statements:
        local.load(messages)
    return [sql for sql in statements if sql.startswith('MERGE INTO "PUBLIC"."ITEMS"')]


def test_schemas_that_only_reorder_their_properties_cost_one_merge(local):
    assert len(merges(local, inputs.reordered_schemas(100, 10))) == 1
    assert local.rows("COUNT(*)") == [(100,)]


def test_a_sparse_change_stream_costs_one_merge_whose_size_follows_the_columns(local):
    messages = list(inputs.sparse(100, 40, is_change_stream=True))

    (merge,) = merges(local, messages)

    assert len(merge) < 40 * 1000
    found = local.query("SELECT * FROM items ORDER BY id")
    assert [{name.lower(): row[name] for name in row if row[name] is not None} for row in found] == [
        each["record"] for each in messages[1:]
    ]


def test_a_late_fraction_in_many_inferred_columns_costs_few_statements(local):
    costs = []
    for table, first in (("clean", 0.5), ("late", 0)):
        messages = list(inputs.inferred(30, (10, first), (1, 0.5)))
        with watched() as statements:
            Run(parse(local.settings | {"table": table})).execute(
                Chunk(as_input(part), len(part), Origin()) for part in (messages[:-1], messages[-1:])
            )
        costs.append(len(statements))

    assert costs[1] <= costs[0] + 15
    assert local.rows("n0, n29", "LATE") == [(0, 0)] * 10 + [(0.5, 0.5)]


def test_a_stream_in_a_new_schema_is_read_while_a_merge_runs(loopback, server):
    loopback.query("CREATE SCHEMA RAW", "CREATE TABLE RAW.ITEMS (ID INT)", "INSERT INTO RAW.ITEMS VALUES (0)")
    running = loopback.start(batch_size_rows=1, streams={"other": {"schema": "FRESH"}})
    with Gate(server.faults, "query", '^MERGE INTO "RAW"."ITEMS"') as gate:
        running.send([schema(), record({"id": 1})])
        gate.wait_for_request()
        running.send([schema(stream="other"), record({"id": 2}, stream="other")])
        # Well within the time after which the gate opens by itself.
        deadline = time.monotonic() + 30
        while "OTHER" not in {row["name"] for row in server.execute("SHOW TABLES IN DATABASE")}:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert loopback.rows("id") == [(0,)]

    assert running.finish().exit_code == 0
    assert (loopback.rows("id"), loopback.rows("id", "OTHER", schema="FRESH")) == ([(0,), (1,)], [(2,)])
