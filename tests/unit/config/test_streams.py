import pickle

import pytest

from target_snowflake.config import parse, split_stream_name
from target_snowflake.errors import ConfigError
from target_snowflake.sql_types import Kind, SqlType

PIPELINEWISE_TAG = '{"ppw_component": "target-snowflake", "table": "{{table}}"}'


def config(**values):
    return parse({"local_path": "trial.duckdb", **values})


@pytest.mark.parametrize(
    ("stream", "parts"),
    [
        ("orders", (None, "orders")),
        ("public-orders", ("public", "orders")),
        ("shop-public-orders", ("public", "orders")),
        ("shop-public-order-lines", ("public", "order_lines")),
        ("a.b", (None, "a.b")),
    ],
)
def test_a_stream_name_is_split_on_hyphens(stream, parts):
    assert split_stream_name(stream) == parts


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        ({}, "batch_size_rows", None),
        ({"batch_size": "5"}, "batch_size_rows", 5),
        ({"batch_wait_limit_seconds": "0.5"}, "batch_wait_limit_seconds", 0.5),
        ({"batch_wait_limit_seconds": 0}, "batch_wait_limit_seconds", 900),
        ({"table": '"Orders"'}, "table", "Orders"),
        ({"key_properties": "orderId"}, "key_properties", ("orderId",)),
        ({"key_properties": []}, "key_properties", ()),
        ({"cluster_by": ["a.b", "day"]}, "cluster_by", ("A.B", "DAY")),
        ({"column_types": {"a.b": "number(9,2)"}}, "column_types", {"A.B": SqlType(Kind.NUMBER, 9, 2)}),
        ({"load_method": "append-only"}, "load_method", "append"),
        ({"add_record_metadata": True}, "add_metadata_columns", True),
        ({"hard_delete": True, "add_metadata_columns": False}, "add_metadata_columns", True),
        ({}, "hard_delete", False),
        ({"query_tag": PIPELINEWISE_TAG}, "hard_delete", True),
        ({"query_tag": PIPELINEWISE_TAG, "add_metadata_columns": False}, "add_metadata_columns", True),
        ({"query_tag": PIPELINEWISE_TAG, "hard_delete": False}, "hard_delete", False),
        ({"flattening_max_depth": 2}, "data_flattening_max_level", 0),
        ({"flattening_max_depth": 2, "flattening_enabled": True}, "data_flattening_max_level", 2),
        ({}, "iceberg_version", None),
        ({"iceberg_version": 3}, "iceberg_version", None),
        ({"iceberg_create": True}, "iceberg_version", 2),
        ({"iceberg_create": True}, "target_table_format", None),
        ({"target_table_format": "iceberg"}, "iceberg_version", 3),
        ({"target_table_format": "iceberg", "iceberg_version": 2}, "iceberg_version", 2),
        ({"target_table_format": "native", "iceberg_create": True}, "iceberg_version", None),
    ],
)
def test_a_stream_gets_what_the_top_level_says(values, name, expected):
    assert getattr(config(**values).for_stream("t"), name) == expected


def test_the_timestamp_type_is_a_kind():
    assert config(timestamp_type="timestamp_tz").for_stream("t").timestamp_type is Kind.TIMESTAMP_TZ


@pytest.mark.parametrize(
    ("pattern", "stream", "matches"),
    [
        ("public-*", "public-orders", True),
        ("Public-*", "public-orders", False),
        ("shop/public-*", "public-orders", True),
        ("crm/*", "public-orders", False),
        ("s*", "orders", False),
        ("items[0]", "items[0]", True),
        ("shop/items[0]", "items[0]", True),
    ],
)
def test_a_pattern_matches_the_stream_with_or_without_its_tap(pattern, stream, matches):
    assert config(tap_id="shop", streams={pattern: {"child_tables": True}}).for_stream(stream).child_tables is matches


def test_every_matching_entry_applies_later_over_earlier():
    streams = {"*": {"batch_size": 1, "load_method": "append"}, "t": {"batch_size_rows": 2}, "u": {"batch_size": 3}}
    settings = config(batch_size_rows=9, date_order="dmy", streams=streams).for_stream("t")
    assert (settings.batch_size_rows, settings.load_method, settings.date_order) == (2, "append", "dmy")


@pytest.mark.parametrize(
    ("stream", "schema", "grantees"),
    [
        ("other-t", "DEFAULT", ("BI",)),
        ("crm", "DEFAULT", ("BI",)),
        ("crm-t", "SALES", ("BI",)),
        ("hr-t", "PEOPLE", ()),
        ("db-ops-t", "DEFAULT", ("OPS",)),
        ("crm-special", "OWN", ("BI",)),
    ],
)
def test_the_most_specific_setting_names_the_schema_and_its_readers(stream, schema, grantees):
    settings = config(
        schema="fallback",
        default_target_schema="default",
        default_target_schema_select_permissions=["bi"],
        schema_mapping={
            "crm": {"target_schema": "sales"},
            "hr": {"target_schema": "people", "target_schema_select_permissions": []},
            "ops": {"target_schema_select_permission": "ops"},
        },
        streams={"crm-special": {"schema": "own"}},
    ).for_stream(stream)
    assert (settings.schema, settings.grantees) == (schema, grantees)


def test_a_stream_with_no_schema_is_refused_by_name():
    mapped_only = parse({"connection_name": "c", "dbname": "db", "schema_mapping": {"crm": {"target_schema": "s"}}})
    with pytest.raises(ConfigError, match="'hr-people'"):
        mapped_only.for_stream("hr-people")


def test_schemas_lists_each_once():
    mapping = {"a": {"target_schema": "x"}, "b": {"target_schema": "d"}}
    assert config(schema="d", schema_mapping=mapping, streams={"t": {"schema": "y"}}).schemas == ("D", "X", "Y")


@pytest.mark.parametrize(
    ("values", "needed"),
    [
        ({"load_method": "history"}, False),
        ({"load_method": "overwrite"}, True),
        ({"streams": {"t": {"activate_version": True}}}, True),
    ],
)
def test_completion_matters_to_overwrites_and_versions(values, needed):
    assert config(**values).needs_completion is needed


def test_stream_settings_can_go_to_another_process():
    settings = config(column_types={"a": "text"}).for_stream("t")
    assert pickle.loads(pickle.dumps(settings)) == settings
