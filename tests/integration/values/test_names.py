"""The names of tables and columns."""

import json

import pytest

from tests.support.columns import types_of
from tests.support.tap import INTEGER, nullable, record, records, schema

TABLES = {
    "orders": "ORDERS",
    "shop-Stock": "STOCK",
    "db-shop-order-lines": "ORDER_LINES",
    "v1.users": "V1_USERS",
    "people-2024": "2024",
    'shop-it\'s a "café";': 'IT\'S A "CAFÉ";',
}


def nested(path, leaf):
    return nullable("object", properties={path[0]: nested(path[1:], leaf)}) if path else leaf


def test_tables_are_named_as_the_old_target_names_them(local):
    local.load([line for stream in TABLES for line in (schema(stream=stream), record({"id": 1}, stream=stream))])

    assert {table: local.rows("id", table) for table in TABLES.values()} == {table: [(1,)] for table in TABLES.values()}


@pytest.mark.parametrize("method", ["upsert", "history"])
def test_columns_are_only_upper_cased(local, method):
    names = ["userId", "Order Ref", "select", 'a"; --', "100%s", "{x}", "a.b", "back\\", "it's", "two\nlines", "größe"]
    row = {name: number for number, name in enumerate(names)}
    messages = [schema(dict.fromkeys(names, INTEGER), keys=names[3:5]), *records(row, row | {"userId": -1})]
    local.load(messages, load_method=method, partial_records=True)

    assert list(types_of(local))[1 : len(names) + 1] == [name.upper() for name in names]
    assert local.rows()[0][1 : len(names) + 1] == (-1, *range(1, len(names)))


def test_long_flattened_names_shrink_from_the_outside(local):
    paths = {
        ("_".join(["some_long_name"] * 8), "x" * 150): "SLN" * 8 + "__" + "X" * 150,
        ("a" * 130, "b" * 130, "c" * 130): "AAA__BBB__" + "C" * 130,
        ("d" * 126, "e" * 126): "D" * 126 + "__" + "E" * 126,
    }
    local.load([schema({path[0]: nested(path[1:], INTEGER) for path in paths})], data_flattening_max_level=5)

    assert list(types_of(local)) == ["ID", *paths.values()]


def test_names_in_the_config_follow_sql(local):
    streams = {"a": {"schema": "raw", "table": "first"}, "b": {"schema": '"my.Schema"', "table": '"second"'}}
    local.load(
        [line for name in "ab" for line in (schema(stream=name), record({"id": 1}, stream=name))], streams=streams
    )

    assert local.rows("id", "FIRST", schema="RAW") == local.rows("id", "second", schema="my.Schema") == [(1,)]


@pytest.mark.parametrize(
    ("messages", "settings", "both"),
    [
        ([schema({"userId": INTEGER, "userid": INTEGER})], {}, ("userId", "userid")),
        ([schema({"a__b": INTEGER, "a": nested("b", INTEGER)})], {"data_flattening_max_level": 1}, ("a__b", "a.b")),
        ([schema(stream="eu-orders"), schema(stream="us-orders")], {}, ("eu-orders", "us-orders")),
        ([schema(stream="a"), schema(stream="b")], {"streams": {"b": {"table": "a"}}}, ("a", "b")),
        ([schema({"x": nullable("array")}), schema(stream="items__x")], {"child_tables": True}, ("items", "items__x")),
    ],
)
def test_a_shared_name_stops_the_run_with_both_owners(local, messages, settings, both):
    error = local.fail(messages, **settings).error

    assert all(repr(name) in error for name in both)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (schema({"": INTEGER}), "cannot name a table or column"),
        (schema(stream="_sdc_rejected"), "target's own table"),
        (schema(stream="_sdc_loads"), "target's own table"),
    ],
)
def test_a_name_that_cannot_be_used_is_refused(local, message, words):
    assert words in local.fail([message]).error


def test_a_name_that_snowflake_or_the_target_keeps_for_itself_blocks_no_stream(local):
    names = ["localtime", "current_user", "_sdc_work_arrival", "_SDC_EXTRACTED_AT", "_Sdc_Batched_At"]
    streams = ["_sdc_work_0", "_sdc_work_1", "items"]
    messages = [schema(dict.fromkeys(names, INTEGER), stream=stream, keys=["localtime"]) for stream in streams]
    messages += [record(dict.fromkeys(names, 1), stream=stream) for stream in streams]
    local.load(messages, add_metadata_columns=True)

    for table in map(str.upper, streams):
        assert local.rows("_localtime, _current_user, __sdc_work_arrival, _sdc_extracted_at", table) == [
            (1, 1, 1, None)
        ]


def test_a_lone_surrogate_in_a_name_gives_the_same_name_in_every_process(snowflake):
    declared = schema({"a\ud800": INTEGER}, stream="s\udc00")
    for key in (1, 2):
        snowflake.load([json.dumps(declared), json.dumps(record({"id": key, "a\ud800": key}, stream="s\udc00"))])

    assert snowflake.tables() == {"S\ufffd"}
    assert snowflake.rows('"A\ufffd"', "S\ufffd") == [(1,), (2,)]


def test_a_long_name_of_a_child_table_shrinks_as_a_columns_does(local):
    outer, inner = "_".join(["some_long_name"] * 10), "x" * 150
    declared = schema({outer: nullable("array", items=nested([inner], nullable("array", items=INTEGER)))})
    local.load([declared, record({"id": 1, outer: [{inner: [7]}]})], child_tables=True)

    assert local.rows("value", f"ITE__{'SLN' * 10}__{inner.upper()}") == [(7,)]


def test_a_value_finds_its_column_by_flattened_name(local):
    declared = schema({"o": nested("a", INTEGER), "p__a": INTEGER})
    rows = [{"id": 1, "o__a": 1, "p": {"a": 2}}, {"id": 2, "o": {"a": 3}, "p__a": 4}]
    local.load([declared, *records(*rows)], data_flattening_max_level=1, undeclared_properties="fail")

    assert local.rows() == [(1, 1, 2), (2, 3, 4)]
