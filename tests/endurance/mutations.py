"""Input for the fuzzer: a sound tap's messages, with parts of their JSON replaced and some of their bytes damaged."""

import json

from tests.support import tap

_TYPES = ["null", "string", "integer", "number", "boolean", "object", "array", "nonsense"]
_FORMATS = ["date-time", "date", "time", "binary", "singer.decimal", "uuid", ""]
_NAMES = [
    *("id", "ID", "a", "A", "a__b", "b", "value", "", " ", "é", "ß", "\0", "\n", '"', "'", "\\", "%s", "{0}", "a.b"),
    *("x" * 300, "\ud800", "_sdc_deleted_at", "_sdc_batched_at", "_sdc_work_arrival", "_sdc_level_0_id", "__class__"),
    *("localtime", "_sdc_extra", "_SDC_EXTRACTED_AT", "_sdc_lsn_deleted_at", "_sdc_work_0"),
]
_KEYWORDS = [
    *("type", "format", "properties", "items", "anyOf", "oneOf", "allOf", "$ref", "definitions", "$defs", "enum"),
    *("multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "maxLength", "precision", "scale"),
    *("required", "pattern", "additionalProperties", "patternProperties", "prefixItems", "const", "description"),
    *("stream", "schema", "record", "value", "version", "key_properties", "bookmark_properties", "time_extracted"),
    *("currently_syncing", "bookmarks", "progress_markers", "partitions"),
]
_TEXTS = [
    *("2024-03-01T12:00:00.123456789+05:30", "2024-03-01", "0000-00-00", "9999-12-31T23:59:59-23:59", "24:00:00"),
    *("0001-01-01T00:00:00+01:00", "838:59:59", "01/02/2024", "Fri, 01 Mar 2024 12:00:00 GMT", "1709294400", "12:30"),
    *("infinity", "NaN", "true", "12", "1e400", "-0", "0x1F", "١٢", "\\N", "{}", '{"a":', "[1]", "cafe", "(", "\r\n"),
    *("#", "#/definitions/a", "#/properties/a", "#/properties", "#/type/9", "other.json", "SCHEMA", "RECORD", "STATE"),
    *("ACTIVATE_VERSION", "items", "/Date(1709294400000)/", "202403011530", "Q3 2024"),
]
# As JSON text, since Python would respell them.
_NUMBERS = [
    *("0", "1", "-1", "-0.0", "0.01", "1.5", "1e2", "1e-38", "1e38", "1e400", "1e-400", "1e99999999999999999999"),
    *("9007199254740993", "9223372036854775808", "9" * 38, "9" * 39, "9" * 5000, "0." + "3" * 60, "NaN", "-Infinity"),
]
_BYTES = [b'"', b"\\", b"{", b"}", b"[", b",", b":", b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"\\u", b"[" * 300]
_COLUMNS = [
    (tap.TEXT, "text"),
    (tap.INTEGER, 7),
    (tap.NUMBER, 1.5),
    (tap.BOOLEAN, True),
    (tap.TIMESTAMP, "2024-03-01T12:00:00Z"),
    (tap.DATE, "2024-03-01"),
    (tap.TIME, "12:00:00"),
    (tap.OBJECT, {"k": [1]}),
    (tap.nullable("string", format="binary"), "cafe"),
    (tap.nullable("number", multipleOf=0.01, maximum=1000), 1.25),
    (tap.nullable("string", format="singer.decimal", precision=10, scale=2), "1.25"),
    (tap.nullable("object", properties={"b": tap.INTEGER, "c": tap.TIMESTAMP}), {"b": 1}),
    (tap.nullable("array", items=tap.nullable("object", properties={"b": tap.TEXT})), [{"b": "x"}]),
    (tap.nullable("array", items=tap.nullable("array", items=tap.NUMBER)), [[1, 2.5]]),
    ({"anyOf": [tap.TIMESTAMP, {"$ref": "#/properties/id"}]}, None),
    (tap.nullable("object", properties={"b": tap.INTEGER}, additionalProperties=True), {"b": 1, "c": 2}),
    (tap.nullable("number", multipleOf=1e-17), 0.1),
    ({}, "anything"),
]
_SETTINGS = {
    "data_flattening_max_level": [1, 10],
    "child_tables": [True],
    "undeclared_properties": ["add", "fail"],
    "on_bad_value": ["set_aside", "fail"],
    "validate_records": [True],
    "add_metadata_columns": [True],
    "hard_delete": [True],
    "partial_records": [True],
    "activate_version": [True],
    "primary_key_required": [False],
    "load_method": ["append", "overwrite", "history"],
    "timestamp_type": ["TIMESTAMP_TZ"],
    "date_order": ["dmy"],
    "deleted_at_property": ["a"],
    "column_types": [{"a": "VARCHAR(3)"}, {"b": "NUMBER(5,2)"}, {"c": "FLOAT"}, {"id": "VARCHAR"}],
    "schema_changes": ["freeze"],
}


class _Number(str):
    pass


def random_case(random):
    """Input, and the settings to read it with."""
    messages = json.loads(json.dumps(_sound_messages(random)))
    for _ in range(random.choice((1, 1, 2, 3, 6))):
        _mutate(random, messages)
    data = bytearray("".join(_encode(message) + "\n" for message in messages).encode())
    for _ in range(random.choice((0, 0, 0, 0, 1, 3))):
        start = random.randrange(len(data) + 1)
        data[start : start + random.choice((0, 1, 20, len(data)))] = random.choice([b"", *_BYTES])
    return bytes(data), {name: random.choice(values) for name, values in _SETTINGS.items() if random.random() < 0.2}


def _sound_messages(random):
    messages = []
    for _ in range(random.choice((1, 1, 2))):
        columns = dict(zip("abc", random.sample(_COLUMNS, 3), strict=True))
        values = {name: value for name, (_, value) in columns.items()}
        messages += [
            tap.schema({name: declared for name, (declared, _) in columns.items()}, bookmark_properties=["a"]),
            tap.record({"id": 1} | values, version=1, time_extracted="2024-03-01T12:00:00Z"),
            tap.record({"id": random.choice((1, 2))} | values | random.choice(({}, {}, tap.DELETED))),
        ]
    return [*messages, tap.activate_version(1), tap.state({"bookmarks": {"items": {"id": 2}}})]


def _mutate(random, messages):
    holder, place = random.choice([each for message in messages for each in _places(message)])
    action = random.random()
    if action < 0.55:
        holder[place] = _value(random)
    elif action < 0.65:
        del holder[place]
    elif isinstance(holder, list):
        holder.append(_value(random))
    elif action < 0.75:
        holder[random.choice(_NAMES)] = holder.pop(place)
    else:
        holder[random.choice(_KEYWORDS + _NAMES)] = _value(random)


def _places(holder):
    for place, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, place
        if isinstance(value, dict | list):
            yield from _places(value)


def _value(random, depth=0):
    kind = random.randrange(9 if depth < 3 else 6)
    if kind == 6:
        return [_value(random, depth + 1) for _ in range(random.randrange(3))]
    if kind > 6:
        names = random.sample(random.choice((_KEYWORDS, _NAMES)), random.randrange(3))
        return {name: _value(random, depth + 1) for name in names}
    choices = ([None, True, False], _TYPES + _FORMATS, _NAMES, _TEXTS, list(map(_Number, _NUMBERS)), _COLUMNS)[kind]
    choice = random.choice(choices)
    return json.loads(json.dumps(random.choice(choice))) if choices is _COLUMNS else choice


def _encode(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{_encode(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_encode, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value)
