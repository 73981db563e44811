"""Keys, change streams and deletes. The model test mixes these at random; here each rule is spelled out."""

from datetime import datetime

import pytest

from tests.support.columns import create_table
from tests.support.tap import (
    BOOLEAN,
    DATE,
    DELETED,
    INTEGER,
    NUMBER,
    TEXT,
    TIME,
    TIMESTAMP,
    nullable,
    record,
    records,
    schema,
)

PAIR = {"a": TEXT, "b": TEXT}
CHANGES = schema(PAIR | {"_sdc_deleted_at": TIMESTAMP})
PATCHES = schema(PAIR)
PATCHES["schema"]["x-pipelinewise-record-update-mode"] = "PATCH"
PINNED = {"column_types": {"a": "NUMBER"}}
WHOLE = {"id": 1, "a": "a", "b": "b"}


def test_keys_are_compared_as_typed_tuples_after_conversion(local):
    properties = PAIR | {"at": TIMESTAMP, "v": INTEGER}
    keys = [
        (1, "x,y", "z", "2024-03-01T00:00:00Z"),
        (1, "x", "y,z", "2024-03-01T00:00:00Z"),
        (1, "", "", "2024-03-01T00:00:00Z"),
        ("01", "x,y", "z", "2024-03-01 01:00:00.000+01:00"),
    ]
    names = ["id", "a", "b", "at"]
    rows = [dict(zip(names, key, strict=True), v=number) for number, key in enumerate(keys)]
    local.load([schema(properties, keys=names), *records(*rows)])

    assert local.rows("v") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("declared", "settings", "expected"),
    [
        (schema(PAIR), {"add_metadata_columns": True}, None),
        (schema(PAIR), {"partial_records": True}, "b"),
        (CHANGES, {}, "b"),
        (CHANGES, {"partial_records": False}, None),
        (PATCHES, {}, "b"),
    ],
)
def test_an_absent_property_keeps_its_value_in_a_change_stream_only(local, declared, settings, expected):
    local.load([declared, *records(WHOLE, {"id": 1, "a": None})], **settings)

    assert local.rows("a, b") == [(None, expected)]


@pytest.mark.parametrize(("declared", "absent"), [(schema(PAIR), None), (CHANGES, "b")])
def test_a_soft_delete_applies_what_it_carries_and_a_later_record_applies_like_any_other(local, declared, absent):
    deletes = [{"id": 1, "a": "last"} | DELETED, {"id": 2} | DELETED, {"id": 3} | DELETED]
    local.load([declared, *records(WHOLE, WHOLE | {"id": 2}, *deletes)], add_metadata_columns=True)
    local.load([declared, record({"id": 2, "a": "new", "_sdc_deleted_at": ""})], add_metadata_columns=True)

    flag = DELETED["_sdc_deleted_at"]
    assert local.rows("id, a, b, _sdc_deleted_at") == [
        (1, "last", "b", flag),
        (2, "new", absent, None),
        (3, None, None, flag),
    ]


def test_a_row_that_is_removed_and_inserted_in_one_batch_keeps_nothing(local):
    local.load([schema(PAIR), record(WHOLE)])
    local.load([schema({"a": TEXT}), *records({"id": 1} | DELETED, {"id": 1, "a": "new"})], hard_delete=True)

    assert local.rows("id, a, b") == [(1, "new", None)]


def test_a_keyless_delete_is_not_loaded_under_hard_delete(local):
    messages = [schema(keys=[]), *records({"id": 1}, {"id": 1}, {"id": None}, {"id": 1} | DELETED)]
    local.load(messages, hard_delete=True, primary_key_required=False)

    assert local.rows("id") == [(None,), (1,), (1,)]


def test_metadata_columns_hold_utc_and_replace_the_taps_own(local):
    extracted = record({"id": 1, "_sdc_batched_at": "1999-01-01"}, time_extracted="2024-03-01T01:30:00+05:30")
    local.load([schema({"_sdc_batched_at": TEXT}), extracted], add_metadata_columns=True)

    assert local.rows("_sdc_extracted_at, YEAR(_sdc_batched_at) > 2000") == [(datetime(2024, 2, 29, 20), True)]


def test_the_time_of_extraction_keeps_the_clock_of_the_old_targets_column(local):
    create_table(local, "id NUMBER, _sdc_extracted_at TIMESTAMP_NTZ")
    local.load([schema(), record({"id": 1}, time_extracted="2024-03-01T01:30:00+05:30")], add_metadata_columns=True)

    assert local.rows("_sdc_extracted_at") == [(datetime(2024, 3, 1, 1, 30),)]


def test_key_properties_in_the_config_replace_the_taps(local):
    messages = [schema(PAIR), *records(WHOLE, WHOLE | {"id": 2})]
    local.load(messages, streams={"it*": {"key_properties": ["a"]}})

    assert local.rows("id") == [(2,)]


@pytest.mark.parametrize(
    ("second", "settings", "words"),
    [
        (schema({"a": INTEGER}, stream="more", keys=["a"]), {}, "key or load method differs"),
        (schema({"a": TEXT}, stream="more"), {"streams": {"items": PINNED}}, "column 'A' has another type"),
        (schema(stream="more"), {"activate_version": True}, "delete the other's rows"),
        (schema(stream="more"), {"streams": {"more": {"hard_delete": True}}}, "same hard_delete"),
        (schema(stream="more"), {"streams": {"more": {"load_method": "overwrite"}}}, "same load_method"),
    ],
)
def test_streams_that_share_a_table_have_to_agree(local, second, settings, words):
    assert words in local.fail([schema({"a": INTEGER}), second], table="items", **settings).error


def test_the_children_of_keyless_rows_refer_to_a_generated_id(local):
    messages = [schema({"tags": nullable("array", items=TEXT)}, keys=[])]
    messages += records({"id": 1, "tags": ["a", "b"]}, {"id": 2, "tags": ["c"]})
    local.load(messages, child_tables=True, primary_key_required=False)

    joined = local.query("""SELECT id, _sdc_level_0_id, value FROM PUBLIC.ITEMS
        JOIN PUBLIC.ITEMS__TAGS ON _sdc_primary_key = _sdc_source_key__sdc_primary_key ORDER BY value""")
    assert [tuple(row.values()) for row in joined] == [(1, 0, "a"), (1, 1, "b"), (2, 0, "c")]


def test_an_array_of_arrays_has_a_level_for_each_and_every_root_key(local):
    grid = nullable("array", items=nullable("array", items=INTEGER))
    messages = [schema({"a": TEXT, "grid": grid}, keys=["id", "a"]), record({"id": 1, "a": "x", "grid": [[], [7, 8]]})]
    local.load(messages, child_tables=True, column_types={"grid__value.value": "FLOAT"})

    columns = "_sdc_source_key_id, _sdc_source_key_a, _sdc_level_0_id, _sdc_level_1_id, value / 2"
    assert local.rows(columns, "ITEMS__GRID__VALUE") == [(1, "x", 1, 0, 3.5), (1, "x", 1, 1, 4.0)]
    assert list(local.columns()) == ["ID", "A"]


def test_the_table_of_an_array_that_left_the_schema_still_loses_a_removed_parents_rows(local):
    settings = {"child_tables": True, "hard_delete": True}
    tagged = [schema({"tags": nullable("array", items=TEXT)}), *records(*({"id": n, "tags": ["a"]} for n in (1, 2)))]
    local.load(tagged, **settings)
    local.load([schema(), *records({"id": 1} | DELETED, {"id": 2})], **settings)

    assert local.rows("*", "ITEMS__TAGS") == [(2, 0, "a")]


@pytest.mark.parametrize("method", ["upsert", "history"])
def test_a_key_of_any_type_finds_its_row_in_a_later_run(local, method):
    keys = {
        "flag": (BOOLEAN, True, "true"),
        "ratio": (NUMBER, 0.5, "5e-1"),
        "cents": (nullable("number", multipleOf=0.01), -0.3, "-0.30"),
        "day": (DATE, "2024-03-01", "2024/03/01"),
        "clock": (TIME, "13:30:00", "1:30 pm"),
        "octets": (nullable("string", format="binary"), "ff", "0xFF"),
    }
    declared = schema({name: each[0] for name, each in keys.items()}, keys=list(keys))
    for run in (1, 2):
        local.load([declared, record({name: each[run] for name, each in keys.items()} | {"id": 7})], load_method=method)

    assert local.rows("id") == [(7,)]


def test_a_new_key_stops_the_run_before_it_orphans_child_rows(local):
    properties = PAIR | {"tags": nullable("array", items=TEXT)}
    local.load([schema(properties), record(WHOLE | {"tags": ["x"]})], child_tables=True)

    assert "its key has changed" in local.fail([schema(properties, keys=["a"])], child_tables=True).error
