"""Small inputs on which a loader may take far more memory, time or SQL than their size suggests."""

import random

from tests.support import tap
from tests.support.tap import BOOLEAN, INTEGER, NUMBER, TEXT, TIMESTAMP

ORDER = {"units": INTEGER, "total": NUMBER, "buyer": TEXT, "remark": TEXT, "paid": BOOLEAN}
ORDER |= {"placed_at": TIMESTAMP, "changed_at": TIMESTAMP}
NO_PROPERTIES = {"id": None}
CHANGE_STREAM = {"_sdc_deleted_at": TEXT}


def sparse(rows, columns, *, is_change_stream=False):
    """Each record has three of the columns."""
    names, chance = _names(columns), random.Random(0)
    yield tap.schema(dict.fromkeys(names, TEXT) | (CHANGE_STREAM if is_change_stream else {}))
    for key in range(rows):
        yield tap.record({"id": key} | dict.fromkeys(chance.sample(names, 3), "v"))


def key_only_deletes(rows, columns):
    yield tap.schema(dict.fromkeys(_names(columns), TEXT) | CHANGE_STREAM)
    for key in range(rows):
        yield tap.record({"id": key} | tap.DELETED)


def inferred(columns, *runs):
    """No schema. Each run is a count of rows, and the value that they have in every column."""
    names = _names(columns)
    yield tap.schema(NO_PROPERTIES)
    for key, value in enumerate(value for count, value in runs for _ in range(count)):
        yield tap.record({"id": key} | dict.fromkeys(names, value))


def interleaved(rows, streams, **undeclared):
    names, chance = _names(streams), random.Random(0)
    yield from (tap.schema(ORDER, stream=name) for name in names)
    for key in range(rows):
        yield tap.record(_order(key) | undeclared, stream=chance.choice(names))


def reordered_schemas(rows, page_size):
    """Before each page comes the same SCHEMA, with its properties in the other order."""
    properties = list(ORDER.items())
    for key in range(rows):
        if key % page_size == 0:
            properties.reverse()
            yield tap.schema(dict(properties))
        yield tap.record(_order(key))


def partitions(rows, partition_size):
    """The Singer SDK opens each partition of a child stream with a SCHEMA and an ACTIVATE_VERSION."""
    for key in range(rows):
        if key % partition_size == 0:
            yield from (tap.schema(ORDER), tap.activate_version(1))
        yield tap.record(_order(key), version=1)


def _names(count):
    return [f"n{number}" for number in range(count)]


def _order(key):
    moment = f"2024-{key % 12 + 1:02}-{key % 28 + 1:02}T{key % 24:02}:{key % 59:02}:00Z"
    amounts = {"units": key * 7919 % 100_000, "total": key * 104_729 % 1_000_000 / 100, "paid": key % 3 > 0}
    texts = {"buyer": f"buyer {key * 31 % 9973}", "remark": "leave it at the front desk"}
    return {"id": key, **amounts, **texts, "placed_at": moment, "changed_at": moment}
