"""Meltano turns each dot in a key into a level of nesting. These configs are nested as Meltano 4.4 writes them."""

from tests.support.tap import NUMBER, nullable, record, schema

TWICE = [{"id": 1}, {"id": 1}]


def stream(name):
    return [schema(stream=name), *(record(values, stream=name) for values in TWICE)]


def test_stream_names_and_globs_are_rejoined(local):
    streams = {
        "public": {"*": {"load_method": "append"}, "table": "plain", "items": {"load_method": "upsert"}},
        "db": {"schema": {"table": {"table": "deep"}}},
    }
    names = ("public.orders", "public.items", "public", "db.schema.table")

    outcome = local.load([message for name in names for message in stream(name)], streams=streams)

    assert "WARNING" not in outcome.log
    assert [len(local.rows(table=name)) for name in ("PUBLIC_ORDERS", "PUBLIC_ITEMS", "PLAIN", "DEEP")] == [2, 1, 1, 1]


def test_source_schemas_are_rejoined(local):
    mapping = {"eu": {"shop": {"target_schema": "europe", "indices": {"items": ["id"]}}}}

    assert "WARNING" not in local.load(stream("eu.shop-items"), schema_mapping=mapping).log
    assert local.rows(schema="EUROPE") == [(1,)]


def test_column_names_are_rejoined_at_the_top_level_and_in_a_stream(local):
    lines = nullable("array", items={"type": "object", "properties": {"price": NUMBER}})
    messages = [schema({"lines": lines}, stream=name) for name in ("items", "a.b")]
    streams = {"a": {"b": {"column_types": {"lines": {"price": "VARCHAR"}}}}}

    local.load(messages, child_tables=True, column_types={"lines": {"price": "NUMBER(9,2)"}}, streams=streams)

    assert [local.columns(name)["PRICE"]["type"] for name in ("ITEMS__LINES", "A_B__LINES")] == ["FIXED", "TEXT"]


def test_a_second_config_adds_to_a_rejoined_entry(local):
    later = local.config_file({"streams": {"a": {"b": {"table": "renamed"}}}})

    local.load(stream("a.b"), "--config", later, streams={"a": {"b": {"load_method": "append"}}})

    assert len(local.rows(table="RENAMED")) == 2


def test_a_mistake_is_reported_under_the_name_that_the_user_wrote(local):
    streams = {"a": {"b": {"load_metod": "append"}, "c": {"column_typs": {"id": "FLOAT"}, "table": {"id": 1}}}}

    log = local.fail([], streams=streams).log

    assert "'load_metod' in streams['a.b']" in log
    assert "'column_typs' in streams['a.c']" in log
    assert "streams['a.c'].table must be text" in log
