"""Snowflake's column types, as values."""

import re
from enum import StrEnum
from typing import NamedTuple

MAX_DIGITS = 38
FLOAT_DIGITS = 15
"""FLOAT holds every number of up to this many significant digits exactly."""
MAX_SECOND_DECIMALS = 9
MAX_TEXT_BYTES = 134_217_728
DEFAULT_TEXT_LENGTH = 16_777_216
MAX_BINARY_BYTES = 67_108_864
DEFAULT_BINARY_LENGTH = 8_388_608


class Kind(StrEnum):
    BINARY = "BINARY"
    BOOLEAN = "BOOLEAN"
    DATE = "DATE"
    FLOAT = "FLOAT"
    NUMBER = "NUMBER"
    TIME = "TIME"
    TIMESTAMP_LTZ = "TIMESTAMP_LTZ"
    TIMESTAMP_NTZ = "TIMESTAMP_NTZ"
    TIMESTAMP_TZ = "TIMESTAMP_TZ"
    VARCHAR = "VARCHAR"
    VARIANT = "VARIANT"
    # We never create these three, but other loaders and users do.
    ARRAY = "ARRAY"
    OBJECT = "OBJECT"
    UUID = "UUID"
    OTHER = "OTHER"


NUMERIC = frozenset({Kind.NUMBER, Kind.FLOAT})
TIMESTAMPS = frozenset({Kind.TIMESTAMP_LTZ, Kind.TIMESTAMP_NTZ, Kind.TIMESTAMP_TZ})
CLOCKED = TIMESTAMPS | {Kind.TIME}
TEMPORAL = CLOCKED | {Kind.DATE}
SEMI_STRUCTURED = frozenset({Kind.VARIANT, Kind.ARRAY, Kind.OBJECT})


class SqlType(NamedTuple):
    kind: Kind
    size: int = 0
    """The digits of a NUMBER, the characters of a VARCHAR or the bytes of a BINARY."""
    scale: int = 0
    """The decimals of a NUMBER, or of the seconds in a time."""

    def __str__(self) -> str:
        if self.kind is Kind.NUMBER:
            return f"NUMBER({self.size},{self.scale})"
        if self.kind in (Kind.VARCHAR, Kind.BINARY):
            return f"{self.kind}({self.size})"
        if self.kind in CLOCKED and self.scale != MAX_SECOND_DECIMALS:
            return f"{self.kind}({self.scale})"
        return str(self.kind)


BINARY = SqlType(Kind.BINARY, MAX_BINARY_BYTES)
BOOLEAN = SqlType(Kind.BOOLEAN)
DATE = SqlType(Kind.DATE)
FLOAT = SqlType(Kind.FLOAT)
INTEGER = SqlType(Kind.NUMBER, MAX_DIGITS)
TEXT = SqlType(Kind.VARCHAR, MAX_TEXT_BYTES)
TIME = SqlType(Kind.TIME, scale=MAX_SECOND_DECIMALS)
TIMESTAMP = SqlType(Kind.TIMESTAMP_NTZ, scale=MAX_SECOND_DECIMALS)
VARIANT = SqlType(Kind.VARIANT)

_SPELLINGS = {
    "BINARY VARBINARY": BINARY,
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
    "FLOAT DOUBLE REAL": FLOAT,
    "NUMBER DECIMAL NUMERIC INT INTEGER BIGINT SMALLINT": INTEGER,
    "VARCHAR TEXT STRING": TEXT,
    "TIME": TIME,
    "TIMESTAMP_NTZ TIMESTAMP DATETIME": TIMESTAMP,
    "TIMESTAMP_LTZ": TIMESTAMP._replace(kind=Kind.TIMESTAMP_LTZ),
    "TIMESTAMP_TZ": TIMESTAMP._replace(kind=Kind.TIMESTAMP_TZ),
    "VARIANT": VARIANT,
    "ARRAY": SqlType(Kind.ARRAY),
    "OBJECT": SqlType(Kind.OBJECT),
    "UUID": SqlType(Kind.UUID),
}
_WIDEST = {name: widest for names, widest in _SPELLINGS.items() for name in names.split()}
_TYPE = re.compile(r"\s*(\w+)\s*(?:\(\s*([0-9]{1,9})\s*(?:,\s*([0-9]{1,9})\s*)?\))?\s*")


def parse_type(text: str) -> SqlType:
    """Read a type as a user writes it. Without a length, text and binary get the longest."""
    match = _TYPE.fullmatch(text.upper())
    if not match or match[1] not in _WIDEST:
        raise ValueError(f"it is not one of the types {', '.join(names.split()[0] for names in _SPELLINGS)}")
    widest = _WIDEST[match[1]]
    if match[2] is None:
        return widest
    first, second = int(match[2]), int(match[3] or 0)
    if widest.kind is Kind.NUMBER and 1 <= first <= MAX_DIGITS and second <= min(first, MAX_DIGITS - 1):
        return SqlType(Kind.NUMBER, first, second)
    if widest.kind in (Kind.VARCHAR, Kind.BINARY) and 1 <= first <= widest.size and match[3] is None:
        return widest._replace(size=first)
    if widest.kind in CLOCKED and first <= MAX_SECOND_DECIMALS and match[3] is None:
        return widest._replace(scale=first)
    raise ValueError(f"Snowflake has no {widest.kind} of that size")
