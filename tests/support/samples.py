"""Streams that hold a column of every type and the texts that CSV finds hardest, once for each load method."""

from datetime import date, datetime, time
from decimal import Decimal

from tests.support import tap
from tests.support.tap import exact_json, nullable, records, schema

PLAIN_TEXTS = [
    "plain",
    'say "hi"',
    "it's",
    '""',
    "''",
    "C:\\new\\table\\",
    '\\"',
    "a,b;c|d\te",
    "x\x00\x01\x1f\x7fx",
    "Zoë 日本語 😀",
    "\ufeffx",
]
"""Texts that no accepted file format alters."""
TEXTS = [*PLAIN_TEXTS, "", " ", "  padded\t", "\\N", "\\\\N", "NULL", "one\ntwo\r\nthree\r", "\n", "\\\n", "a\u2028b"]

# For each column: its schema, a value as the tap sends it, and as it is read back.
_TYPED = {
    "whole": (tap.INTEGER, -(10**37), -(10**37)),
    "exact": (nullable("number", multipleOf=1e-10), *[Decimal("1234567890123456789012345678.0123456789")] * 2),
    "ratio": (tap.NUMBER, -1.5e-300, -1.5e-300),
    "flag": (tap.BOOLEAN, False, False),
    "moment": (tap.TIMESTAMP, "2024-03-10T01:30:00.123456+05:30", datetime(2024, 3, 9, 20, 0, 0, 123456)),
    "day": (tap.DATE, "2024-02-29", date(2024, 2, 29)),
    "clock": (tap.TIME, "23:59:59.5", time(23, 59, 59, 500000)),
    "octets": (nullable("string", format="binary"), "00ff10", b"\x00\xff\x10"),
}
_PROPERTIES = {"note": tap.TEXT, "document": tap.OBJECT} | {name: each[0] for name, each in _TYPED.items()}
METHODS = ("upsert", "append", "overwrite", "history")
SETTINGS = {"streams": {method: {"load_method": method} for method in METHODS}, "trust_end_of_input": True}


def messages(texts=TEXTS, streams=METHODS):
    """A row for each text, and last a row of nulls."""
    typed = {name: each[1] for name, each in _TYPED.items()}
    rows = [{"id": n, "note": text, "document": {"note": text}} | typed for n, text in enumerate(texts)]
    rows.append({"id": len(texts)})
    return [line for name in streams for line in (schema(_PROPERTIES, stream=name), *records(*rows, stream=name))]


def assert_landed(target, texts=TEXTS, streams=METHODS):
    typed = [each[2] for each in _TYPED.values()]
    expected = [[n, text, {"note": text}, *typed] for n, text in enumerate(texts)]
    expected.append([len(texts), *[None] * len(_PROPERTIES)])
    for name in streams:
        rows = target.rows(", ".join(["id", *_PROPERTIES]), name.upper())
        assert [[n, text, exact_json(document), *rest] for n, text, document, *rest in rows] == expected, name
