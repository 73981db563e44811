"""Singer messages for tests. A test's stream is `items`, keyed by `id`, unless it says otherwise."""

import json
from decimal import Decimal

import msgspec

from target_snowflake.sources.chunks import Chunk, Origin


def nullable(*types, **keywords):
    return {"type": ["null", *types], **keywords}


TEXT, INTEGER, NUMBER, BOOLEAN, OBJECT = map(nullable, ("string", "integer", "number", "boolean", "object"))
TIMESTAMP, DATE, TIME = (nullable("string", format=name) for name in ("date-time", "date", "time"))
DELETED = {"_sdc_deleted_at": "2024-06-01T12:00:00Z"}

_ENCODER = msgspec.json.Encoder(decimal_format="number")


def verbatim(json_text):
    """A value that goes into a message exactly as it is written here."""
    return msgspec.Raw(json_text.encode())


def schema(properties=None, *, stream="items", keys=("id",), **message):
    """`id` is declared as an integer unless `properties` declares it otherwise, or leaves it out with None."""
    declared = {name: part for name, part in ({"id": INTEGER} | (properties or {})).items() if part is not None}
    body = {"type": "object", "properties": declared}
    return {"type": "SCHEMA", "stream": stream, "schema": body, "key_properties": list(keys)} | message


def record(values, *, stream="items", **message):
    return {"type": "RECORD", "stream": stream, "record": values} | message


def records(*many, stream="items"):
    return [record(values, stream=stream) for values in many]


def state(value):
    return {"type": "STATE", "value": value}


def activate_version(version, *, stream="items"):
    return {"type": "ACTIVATE_VERSION", "stream": stream, "version": version}


def as_input(messages):
    """A message is a dict, or a line as text. Bytes are taken as the whole input."""
    if isinstance(messages, bytes):
        return messages
    return b"".join((each.encode() if isinstance(each, str) else _ENCODER.encode(each)) + b"\n" for each in messages)


def chunk(*messages):
    """For a test that feeds a Run itself."""
    return Chunk(as_input(messages), len(messages), Origin())


def exact_json(text):
    return None if text is None else json.loads(text, parse_float=Decimal)
