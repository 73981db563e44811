"""The column that each kind of schema gets."""

from decimal import Decimal

import pytest

from tests.support.columns import types_of
from tests.support.tap import INTEGER, TEXT, TIMESTAMP, exact_json, nullable, record, schema

VARCHAR, WHOLE = "VARCHAR(134217728)", "NUMBER(38,0)"
NULL = {"type": "null"}
CENTS = {"type": "number", "multipleOf": Decimal("0.01")}
DEFINITIONS = {
    "cents": CENTS,
    "a/b c": {"$ref": "#/definitions/cents"},
    "loop": {"$ref": "#/definitions/loop"},
    "nested": nullable("integer", "array", items={"$ref": "#/definitions/nested"}),
}


def decimal(**keywords):
    return nullable("string", format="singer.decimal", **keywords)


SCHEMAS = {
    "VARIANT": [
        nullable("object"),
        {"type": "array"},
        nullable("string", "object"),
        {"anyOf": [TIMESTAMP, {"type": "array"}]},
        {"properties": {"a": TEXT}},
        {"items": TEXT},
        {"$ref": "#"},
        {"$ref": "#/definitions/nested"},
    ],
    "TIMESTAMP_NTZ": [
        TIMESTAMP,
        {"anyOf": [{"type": "string", "format": "date-time"}, TEXT]},
        {"oneOf": [NULL, nullable("string", format="date"), TIMESTAMP]},
        {"allOf": [TEXT, {"format": "date-time"}]},
        nullable("string", "integer", format="date-time"),
        nullable("integer", format="date-time"),
    ],
    "DATE": [nullable("string", format="date"), {"anyOf": [NULL, {"type": "string", "format": "date"}]}],
    "TIME": [nullable("string", format="time")],
    "BINARY(67108864)": [nullable("string", format="binary")],
    WHOLE: [
        {"type": "integer"},
        {"type": "INTEGER"},
        {"type": ["integer", None]},
        nullable("integer", format="int64", minimum=-(2**63), maximum=2**63 - 1),
        nullable("integer", multipleOf=5),
        {"anyOf": [NULL, {"type": "integer"}]},
        {"allOf": [{"type": "number"}, INTEGER]},
        nullable("number", multipleOf=1),
        nullable("string", format="singer.year"),
    ],
    "NUMBER(38,2)": [
        CENTS,
        nullable("number", multipleOf=Decimal("0.25")),
        nullable("number", multipleOf="0.01"),
        nullable("number", multipleOf=Decimal("0.01000000000000000020816681711721685")),
        CENTS | {"maximum": 10**36, "exclusiveMaximum": True, "minimum": -(10**36), "exclusiveMinimum": True},
        CENTS | {"exclusiveMaximum": 10**36},
        {"anyOf": [NULL, CENTS, {"type": "integer"}]},
        {"type": "number", "anyOf": [{"multipleOf": Decimal("0.1")}, {"multipleOf": Decimal("0.01")}]},
        {"$ref": "#/definitions/cents"},
        {"$ref": "#/definitions/a~1b%20c"},
    ],
    "NUMBER(38,17)": [nullable("number", multipleOf=1e-17, minimum=-1000, maximum=1000)],
    "NUMBER(38,18)": [nullable("number", multipleOf=1e-18)],
    "NUMBER(10,3)": [
        decimal(decimal={"precision": 10, "scale": 3}),
        decimal(precision=10, scale=3),
        decimal(additionalProperties={"scale_precision": "(10,3)"}),
        nullable("number", format="singer.decimal", precision="10", scale="3"),
        {"anyOf": [NULL, {"type": "string", "format": "x-singer.decimal", "precision": 10, "scale": 3}]},
    ],
    "FLOAT": [
        nullable("number"),
        nullable("integer", "number"),
        {"oneOf": [{"type": "integer"}, {"type": "number"}]},
        {"anyOf": [CENTS, {"type": "number"}]},
        nullable("number", multipleOf=1e-17),
        nullable("number", multipleOf=1e-19),
        nullable("number", multipleOf=0),
        CENTS | {"maximum": 10**36},
        nullable("number", format="singer.decimal"),
        nullable("number", format="singer.decimal", precision=60, scale=2),
    ],
    "BOOLEAN": [{"type": "boolean"}, {"anyOf": [NULL, {"type": "boolean"}]}],
    VARCHAR: [
        TEXT,
        nullable("string", maxLength=3, format="uuid"),
        nullable("string", "number"),
        nullable("integer", "boolean"),
        {"anyOf": [{"type": "integer"}, {}]},
        *({}, True, False, NULL, {"type": []}, {"type": "any"}, {"enum": [1, 2]}, {"format": "date-time"}),
        decimal(),
        decimal(decimal={"precision": 60, "scale": 2}),
        {"$ref": "#/definitions/loop"},
        {"$ref": "#/definitions/missing"},
        {"$ref": "other.json#/definitions/cents"},
    ],
}


def test_every_declared_property_gets_its_column(local):
    cases = [(column, declared) for column, schemas in SCHEMAS.items() for declared in schemas]
    message = schema({f"p{n}": declared for n, (_, declared) in enumerate(cases)})
    message["schema"]["definitions"] = DEFINITIONS
    local.load([message, record({"id": 1})])

    types = types_of(local)
    assert [(types[f"P{n}"], declared) for n, (_, declared) in enumerate(cases)] == cases


def test_the_root_is_resolved_too(local):
    parts = [{"$ref": "#/$defs/keyed"}, {"anyOf": [{"properties": {"a": TEXT}}, {"properties": {"b": CENTS}}]}]
    root = {"allOf": parts, "$defs": {"keyed": {"properties": {"id": INTEGER}}}}
    local.load([schema() | {"schema": root}, record({"id": 1, "a": "x", "b": 2})])

    assert local.rows("id, a, b") == [(1, "x", 2)]


def test_flattening_follows_the_schema_down_to_its_level(local):
    inner = nullable("object", properties={"c": nullable("object", properties={"d": INTEGER})})
    properties = {
        "a": nullable("object", properties={"n": INTEGER, "b": inner}),
        "free": nullable("object", properties={}),
        "either": nullable("object", "string", properties={"n": INTEGER}),
    }
    rows = [
        {"id": 1, "a": {"n": 1, "b": {"c": {"d": 2}}}, "free": {"k": 3}, "either": {"n": 4}},
        {"id": 2, "a": '{"n": 5}', "either": "none"},
    ]
    local.load([schema(properties), *map(record, rows)], data_flattening_max_level=2)

    assert list(types_of(local)) == ["ID", "A__N", "A__B__C", "FREE", "EITHER__N", "EITHER"]
    assert local.rows() == [(1, 1, '{"d":2}', '{"k":3}', 4, None), (2, 5, None, None, None, '"none"')]


def test_a_schema_that_contains_itself_is_flattened_only_so_far(local):
    message = schema({"next": {"$ref": "#"}})
    chain = {"id": 6, "next": {"id": 7}}
    for number in reversed(range(1, 6)):
        chain = {"id": number, "next": chain}
    local.load([message, record(chain)], data_flattening_max_level=1000)

    *ids, rest = local.rows()[0]
    assert (ids, exact_json(rest)) == ([1, 2, 3, 4, 5], {"id": 6, "next": {"id": 7}})


def test_column_types_replace_the_taps(local):
    properties = {"price": nullable("number"), "o": nullable("object", properties={"n": INTEGER})}
    pins = {"price": "number(12,2)", "o": "VARIANT"}
    messages = [schema(properties), record({"id": 1, "price": 1.5, "o": {"n": 1}})]
    local.load(messages, streams={"items": {"column_types": pins}}, data_flattening_max_level=1)

    assert types_of(local) == {"ID": WHOLE, "PRICE": "NUMBER(12,2)", "O": "VARIANT"}
    assert local.rows() == [(1, Decimal("1.50"), '{"n":1}')]


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([schema({f"p{n}": {} for n in range(10_000)})], "limit of 10,000 columns"),
        ([schema() | {"schema": []}], "not a JSON object"),
        ([schema(keys=[])], "primary_key_required"),
    ],
)
def test_a_schema_that_cannot_work_is_refused_by_name(local, messages, words):
    error = local.fail(messages).error

    assert words in error
    assert "'items', line 1" in error
