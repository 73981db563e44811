"""What a schema allows but gives no column goes to a VARIANT, which is added when it is first needed."""

from decimal import Decimal

import pytest

from tests.support.columns import types_of
from tests.support.tap import DELETED, INTEGER, TEXT, exact_json, nullable, record, records, schema

POINT = nullable("object", properties={"x": INTEGER})
EXACT = Decimal("0.10000000000000000001")


def open_schema(properties=None, *, stream="items", **keywords):
    message = schema(properties, stream=stream)
    message["schema"] |= keywords or {"additionalProperties": True}
    return message


def variants(target, column="_sdc_extra", table="ITEMS", order="id"):
    return [exact_json(row[-1]) for row in target.rows(f"{order}, {column}", table)]


def test_only_a_schema_that_expressly_allows_more_has_them_loaded(local):
    schemas = {
        "anything": {"additionalProperties": True},
        "typed": {"additionalProperties": TEXT},
        "empty": {"additionalProperties": {}},
        "patterned": {"patternProperties": {"^x_": {}}},
        "branch": {"allOf": [{"additionalProperties": True}]},
        "closed": {"additionalProperties": False},
        "unused": {"additionalProperties": True},
    }
    more = {"x_a": EXACT, 'Q"\\': [None], "é": None}
    messages = [open_schema(stream=name, **keywords) for name, keywords in schemas.items()]
    for name in schemas:
        messages += records({"id": 1}, {"id": 2} | ({} if name == "unused" else more), stream=name)
    local.load(messages)

    for name in list(schemas)[:-2]:
        assert variants(local, table=name.upper()) == [None, more]
    assert list(types_of(local, "CLOSED")) == list(types_of(local, "UNUSED")) == ["ID"]


def test_a_flattened_object_keeps_them_and_any_other_value_under_its_own_name(local):
    declared = schema({"open": POINT | {"additionalProperties": True}, "closed": POINT, "unused": POINT})
    rows = [
        {"id": 1, "open": {"x": 1, "y": EXACT}, "closed": {"x": 1, "y": 2}, "unused": {"x": 1}},
        {"id": 2, "open": "n/a", "closed": "n/a"},
        {"id": 3, "open": [1], "closed": False},
    ]
    local.load([declared, *records(*rows)], data_flattening_max_level=1, on_bad_value="fail")

    assert local.rows("id, open__x, closed__x") == [(1, 1, 1), (2, None, None), (3, None, None)]
    assert (variants(local, "open"), variants(local, "closed")) == ([{"y": EXACT}, "n/a", [1]], [None, "n/a", False])
    assert "UNUSED" not in types_of(local)

    local.load([declared, record({"id": 2, "closed": {"x": 2}})], data_flattening_max_level=1, partial_records=True)
    assert local.rows("id, open, closed, closed__x")[1] == (2, '"n/a"', None, 2)


def test_a_scalar_column_of_that_name_widens_to_hold_them(local):
    local.load([schema({"o": INTEGER}), record({"id": 1, "o": 5})])
    local.load([schema({"o": POINT}), record({"id": 2, "o": "n/a"})], data_flattening_max_level=1)

    assert variants(local, "o") == [5, "n/a"]


def test_an_item_keeps_them_in_its_child_table_and_a_lone_value_is_one_item(local):
    declared = schema({"lines": nullable("array", items=POINT | {"additionalProperties": True})})
    rows = [{"id": 1, "lines": [{"x": 1, "y": 2}, "n/a"]}, {"id": 2, "lines": {"x": 3}}]
    local.load([declared, *records(*rows)], child_tables=True)

    assert local.rows("_sdc_source_key_id, _sdc_level_0_id, x, _sdc_extra, value", "ITEMS__LINES") == [
        (1, 0, 1, '{"y":2}', None),
        (1, 1, None, None, '"n/a"'),
        (2, 0, 3, None, None),
    ]


def test_a_whole_record_replaces_them_and_a_delete_keeps_them(local):
    local.load([open_schema(), *records(*({"id": key, "a": 1, "b": 1} for key in (1, 2, 3)))])
    local.load([open_schema(), *records({"id": 1, "a": 2}, {"id": 2}, {"id": 3, "a": 2} | DELETED)])

    assert variants(local) == [{"a": 2}, None, {"a": 2, "b": 1}]


@pytest.mark.parametrize(("method", "runs"), [("upsert", 1), ("upsert", 2), ("history", 2)])
def test_a_change_stream_changes_them_one_by_one(local, method, runs):
    first = [{"id": key, "a": 1, "b": {"c": EXACT}} for key in (1, 2, 3, 4)]
    later = [{"id": 1, "a": 2}, {"id": 1, "d": 3}, {"id": 1}, {"id": 2}, {"id": 3, "a": None}]
    later += [{"id": 4} | DELETED, {"id": 4, "d": 4}]
    for rows in [first, later] if runs == 2 else [first + later]:
        local.load([open_schema(), *records(*rows)], load_method=method, partial_records=True, hard_delete=True)

    b = {"b": {"c": EXACT}}
    if method == "upsert":
        assert variants(local) == [{"a": 2, "d": 3} | b, {"a": 1} | b, {"a": None} | b, {"d": 4}]
    else:
        assert variants(local, order="id, _sdc_valid_from") == [
            *({"a": 1} | b, {"a": 2} | b, {"a": 2, "d": 3} | b),
            {"a": 1} | b,
            *({"a": 1} | b, {"a": None} | b),
            *({"a": 1} | b, {"d": 4}),
        ]


@pytest.mark.parametrize(("method", "runs"), [("upsert", 1), ("upsert", 2), ("history", 2)])
def test_a_change_stream_keeps_them_where_their_column_is_text(local, method, runs):
    first, later = [{"id": 1, "b": EXACT, "a": 1}], [{"id": 1, "a": 2}, {"id": 1, "a": 2}, {"id": 1}]
    for rows in [first, later] if runs == 2 else [first + later]:
        local.load([open_schema(), *records(*rows)], load_method=method, partial_records=True, iceberg_create=True)

    earlier = [{"a": 1, "b": EXACT}] if method == "history" else []
    assert local.columns()["_SDC_EXTRA"]["type"] == "TEXT"
    assert variants(local) == [*earlier, {"a": 2, "b": EXACT}]


@pytest.mark.parametrize(("method", "runs"), [("upsert", 1), ("upsert", 2), ("history", 2)])
def test_a_property_leaves_them_once_a_record_brings_it_to_its_own_column(local, method, runs):
    sent = {"a": 1, "o": {"x": 1}, "it's": [1]}
    first = [open_schema(), *records(*({"id": key} | sent for key in range(1, 6)))]
    later = [
        open_schema({"a": INTEGER, "o": POINT, "it's": nullable("array", items=INTEGER)}),
        *records({"id": 1, "a": 2}, {"id": 1}, {"id": 2, "a": None, "A": 3}, {"id": 3}, {"id": 4, "o": {}, "it's": []}),
        record({"id": 5} | sent),
    ]
    settings = {"load_method": method, "partial_records": True, "data_flattening_max_level": 1, "child_tables": True}
    for messages in [first, later] if runs == 2 else [first + later]:
        local.load(messages, **settings)

    current = "WHERE _sdc_valid_to IS NULL" if method == "history" else ""
    found = local.query(f"SELECT a, _sdc_extra FROM items {current} ORDER BY id")
    others = {"o": {"x": 1}, "it's": [1]}
    assert [(row["A"], exact_json(row["_SDC_EXTRA"])) for row in found] == [
        *((2, others), (None, others | {"A": 3})),
        *((None, sent), (None, {"a": 1}), (1, None)),
    ]


def test_a_whole_record_replaces_them_beside_a_delete_and_a_dropped_property(local):
    local.load([open_schema(), *records({"id": 1, "a": 1}, {"id": 2, "a": 1})])
    schemas = [open_schema({"dropped": TEXT}), open_schema()]
    local.load([*schemas, *records({"id": 1, "b": 2}, {"id": 2, "b": 2} | DELETED)], add_metadata_columns=True)

    assert variants(local) == [{"b": 2}, {"a": 1, "b": 2}]
