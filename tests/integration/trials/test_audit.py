"""`_SDC_LOADS` and `_SDC_LOAD_ID`."""

import json

import pytest

import target_snowflake
from tests.support.tap import DATE, DELETED, TEXT, nullable, record, records, schema, state

COUNTS = "records, rows_inserted, rows_updated, rows_deleted, values_set_aside"


def test_each_run_and_table_has_a_row_that_its_rows_refer_to(local):
    settings = {"audit": True, "child_tables": True, "hard_delete": True, "tap_id": "it's"}
    declared = {"day": DATE, "tags": nullable("array", items=TEXT)}
    local.load([schema(declared), *records({"id": 1}, {"id": 2}, {"id": 3})], **settings)
    changes = records({"id": 2, "tags": ["a"]}, {"id": 3} | DELETED, {"id": 4, "day": "0000-00-00"})
    bookmark = {"quote": "'\\"}
    local.load([schema(declared | {"name": TEXT}), *changes, state(bookmark)], **settings)

    (_, first), (_, second) = local.rows("DISTINCT started_at, load_id", "_SDC_LOADS")
    assert local.rows("id, _sdc_load_id") == [(1, first), (2, second), (4, second)]
    assert local.rows("_sdc_load_id", "ITEMS__TAGS") == [(second,)]
    found = local.rows(f"load_id, table_name, {COUNTS}", "_SDC_LOADS")
    assert [row[1:] for row in found if row[0] == second] == [("ITEMS", 3, 1, 1, 1, 1), ("ITEMS__TAGS", 1, 1, 0, 0, 0)]
    (row,) = local.query(f"SELECT * FROM PUBLIC._SDC_LOADS WHERE load_id = '{second}' AND table_name = 'ITEMS'")
    assert (row["TAP_ID"], row["OUTCOME"], json.loads(row["STATE"])) == ("it's", "succeeded", bookmark)
    assert row["STARTED_AT"] <= row["FINISHED_AT"]
    assert "NAME" in row["SCHEMA_CHANGES"]


def test_a_failed_run_is_recorded_with_the_last_state_that_it_committed(local):
    messages = [schema(), record({"id": 1}), state({"n": 1}), schema(stream="others"), record({"id": None}), state({})]
    local.fail(messages, batch_size_rows=1)

    found = local.rows("table_name, outcome, rows_inserted, state", "_SDC_LOADS")
    assert found == [("ITEMS", "failed", 1, '{"n":1}'), ("OTHERS", "failed", 0, '{"n":1}')]
    assert list(local.columns()) == ["ID"]


def test_on_snowflake_each_load_that_wakes_the_warehouse_is_recorded_with_or_without_audit(snowflake):
    def failing():
        yield {"id": 3}
        raise LookupError

    arguments = {"table": "items", "config": snowflake.settings}
    first = target_snowflake.load([{"id": 1}], **arguments)
    assert list(snowflake.columns()) == ["ID"]

    report = target_snowflake.load([{"id": 2}], audit=True, **arguments)
    with pytest.raises(LookupError):
        target_snowflake.load(failing(), audit=True, **arguments)

    assert snowflake.rows("id, _sdc_load_id") == [(1, None), (2, report.load_id)]
    # The load that failed had not woken the warehouse, and does not wake it just to say so.
    assert set(snowflake.rows("outcome, load_id", "_SDC_LOADS")) == {
        ("succeeded", each.load_id) for each in (first, report)
    }
