"""What a SCHEMA message says."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from msgspec import Raw

from target_snowflake.errors import InputError
from target_snowflake.sources.messages import Message, original_text


@dataclass(frozen=True)
class Declaration:
    schema: Any
    """The JSON Schema, with exact decimals."""
    key_properties: tuple[str, ...]
    bookmark_properties: tuple[str, ...]


def read_declaration(message: Message) -> Declaration:
    schema = _decode(message.schema)
    if not isinstance(schema, dict) and schema is not True:
        raise InputError("its schema is not a JSON object")
    keys = _names(_decode(message.key_properties))
    if keys is None:
        raise InputError("its key_properties is not a list of names")
    return Declaration(schema, keys, _names(_decode(message.bookmark_properties)) or ())


def _decode(raw: Raw) -> Any:
    try:
        return json.loads(original_text(raw), parse_float=Decimal) if raw else None
    except (ValueError, ArithmeticError):
        raise InputError("it holds a number that is too large to read") from None


def _names(value: Any) -> tuple[str, ...] | None:
    names = [value] if isinstance(value, str) and value else value or []
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return tuple(dict.fromkeys(filter(None, names)))
    return None
