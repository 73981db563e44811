"""Iceberg tables. On a live account these tests need a default external volume."""

from datetime import datetime

import pytest

from tests.support import samples
from tests.support.tap import INTEGER, NUMBER, OBJECT, TEXT, TIMESTAMP, exact_json, record, records, schema


def iceberg_tables(target):
    found = target.query(f'SHOW ICEBERG TABLES IN SCHEMA "{target.schema}"')
    return {row["name"]: int(row["iceberg_table_format_version"]) for row in found}


@pytest.mark.parametrize(
    ("settings", "version", "json_type"),
    [({"iceberg_create": True}, 2, "TEXT"), ({"target_table_format": "iceberg", "iceberg_version": 3}, 3, "VARIANT")],
)
def test_new_tables_are_iceberg_under_both_generations_of_settings(snowflake, settings, version, json_type):
    snowflake.load(samples.messages(), **settings, **samples.SETTINGS)

    samples.assert_landed(snowflake)
    assert iceberg_tables(snowflake) == {method.upper(): version for method in samples.METHODS}
    assert snowflake.columns("UPSERT")["DOCUMENT"]["type"] == json_type


def test_an_existing_iceberg_table_is_recognised_and_keeps_its_columns(local):
    local.query(
        "CREATE ICEBERG TABLE items (id NUMBER(19,0), document TEXT, ratio DOUBLE, PRIMARY KEY (id)) "
        "CATALOG = 'SNOWFLAKE'",
        "INSERT INTO items VALUES (1, '{}', 0.5), (2, '{}', 0.5)",
    )
    declaration = schema({"document": OBJECT, "ratio": NUMBER, "seen_at": TIMESTAMP})

    local.load([declaration, record({"id": 2, "document": {"a": 1}, "ratio": 0.1, "seen_at": "2024-01-02T03:04:05Z"})])

    assert [(n, exact_json(document), *rest) for n, document, *rest in local.rows()] == [
        (1, {}, 0.5, None),
        (2, {"a": 1}, 0.1, datetime(2024, 1, 2, 3, 4, 5)),
    ]
    assert local.columns()["ID"]["precision"] == 19


def test_an_iceberg_table_follows_a_change_of_type_and_of_key(local):
    local.load([schema({"size": INTEGER}), record({"id": 1, "size": 5})], iceberg_create=True)

    local.load([schema({"size": TEXT}), *records({"id": 2, "size": "XL"})])

    assert local.rows() == [(1, 5, "5"), (2, None, "XL")]
    assert iceberg_tables(local) == {"ITEMS": 2}


def test_a_version_3_table_gets_variant_columns_without_being_told_its_version(local):
    local.query("CREATE ICEBERG TABLE items (id NUMBER(38,0)) CATALOG = 'SNOWFLAKE' ICEBERG_VERSION = 3")

    local.load([schema({"document": OBJECT}), record({"id": 1, "document": {}})])

    assert local.columns()["DOCUMENT"]["type"] == "VARIANT"


def test_iceberg_create_leaves_a_native_table_be_and_target_table_format_refuses_it(local):
    messages = [schema(), record({"id": 1})]
    local.load(messages)

    local.load(messages, iceberg_create=True)

    assert iceberg_tables(local) == {}
    assert "target_table_format" in local.fail(messages, target_table_format="iceberg").error
