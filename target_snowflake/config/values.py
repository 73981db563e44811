"""The types that a setting can have.

Orchestrators and the environment give every value as text, so each type is also read from text. A reader
raises ValueError with words that follow the setting's name, and never quotes the value: it may be a secret.
"""

import base64
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from target_snowflake.identifiers import MAX_IDENTIFIER_LENGTH, parse_name
from target_snowflake.sql_types import SqlType, parse_type

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_WEEK_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True, repr=False)
class Secret:
    """Text that must not reach a log."""

    _text: str

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "<secret>"


class ValueType(NamedTuple):
    read: Callable[[object], Any]
    """Converts the user's value into the one that the code uses. Returns None for a value that means the default."""
    json_schema: Mapping[str, Any]


def _text(value: object) -> str:
    # YAML turns an account or a password made of digits into a number.
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
        raise ValueError("must be text")
    return str(value)


def _boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUTH:
        raise ValueError("must be true or false")
    return _TRUTH[word]


def _seconds(value: object) -> float | None:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text := str(value).strip()):
        raise ValueError("must be a number of seconds")
    return min(float(text), _WEEK_SECONDS) or None


def _decoded(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        raise ValueError("is not valid JSON") from None


def _object(value: object) -> Mapping[str, Any]:
    if isinstance(value, str):
        value = _decoded(value)
    if not isinstance(value, Mapping):
        raise ValueError("must be an object")
    return value


def _sql_name(value: object) -> tuple[str, ...]:
    text = _text(value)
    try:
        parts = parse_name(text)
    except ValueError as error:
        raise ValueError(f"cannot be read: {error}") from None
    if not all(0 < len(part) <= MAX_IDENTIFIER_LENGTH for part in parts):
        raise ValueError(f"must be a name of 1 to {MAX_IDENTIFIER_LENGTH} characters")
    if re.search(r"[\x00-\x1f\x7f]", "".join(parts)):
        raise ValueError("must not hold a control character, such as a line break or a tab")
    return parts


def _identifier(value: object) -> str:
    first, *others = _sql_name(value)
    if others:
        raise ValueError("must be a single name; put it in double quotes if the dot is part of it")
    return first


def _column_types(value: object) -> dict[str, SqlType]:
    types, faults = {}, []
    for column, spelling in _object(value).items():
        try:
            types[column.upper()] = parse_type(str(spelling))
        except ValueError as error:
            faults.append(f"{column!r} ({error})")
    if faults:
        raise ValueError(f"has no usable type for {', '.join(faults)}")
    return types


def _master_key(value: object) -> Secret:
    text = _text(value).strip()
    try:
        key = base64.b64decode(text, validate=True)
    except ValueError:
        raise ValueError("must be base64") from None
    if len(key) not in (16, 32):
        raise ValueError("must be base64 of a 128-bit or 256-bit key")
    return Secret(text)


def integer(minimum: int, maximum: int | None = None) -> ValueType:
    def read(value: object) -> int:
        match = re.fullmatch(r"(-?[0-9]{1,18})(\.0*)?", str(value).strip())
        if not match or int(match[1]) < minimum or (maximum is not None and int(match[1]) > maximum):
            bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
            raise ValueError(f"must be a whole number {bounds}")
        return int(match[1])

    return ValueType(read, {"type": "integer", "minimum": minimum} | ({} if maximum is None else {"maximum": maximum}))


def one_of(*choices: str, also: Mapping[str, str] | None = None) -> ValueType:
    """One of `choices`, in any letter case. `also` maps other tools' spellings to them."""
    meanings = {choice.lower(): choice for choice in choices} | dict(also or {})

    def read(value: object) -> str:
        word = str(value).strip().lower()
        if word not in meanings:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return meanings[word]

    return ValueType(read, {"type": "string", "enum": [*map(str, choices), *(also or ())]})


def dotted_name(*forms: str) -> ValueType:
    """A SQL name with as many parts as one of `forms`, such as `schema.stage`."""

    def read(value: object) -> tuple[str, ...]:
        parts = _sql_name(value)
        if all(len(parts) != len(form.split(".")) for form in forms):
            raise ValueError(f"must have the form {' or '.join(forms)}")
        return parts

    return ValueType(read, {"type": "string"})


def _list_of(read_item: Callable[[object], str]) -> ValueType:
    def read(value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            value = _decoded(value) if value.lstrip().startswith("[") else [value]
        if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
            raise ValueError("must be a name or a list of names")
        return tuple(dict.fromkeys(map(read_item, value)))

    return ValueType(read, {"type": ["array", "string"], "items": {"type": "string"}})


TEXT = ValueType(_text, {"type": "string"})
SECRET = ValueType(lambda value: Secret(_text(value)), {"type": "string", "secret": True, "writeOnly": True})
MASTER_KEY = SECRET._replace(read=_master_key)
PATH = TEXT._replace(read=lambda value: Path(os.path.expanduser(_text(value))))  # noqa: PTH111 (Path's can raise)
IDENTIFIER = TEXT._replace(read=_identifier)
BOOLEAN = ValueType(_boolean, {"type": "boolean"})
SECONDS = ValueType(_seconds, {"type": "number", "minimum": 0})
OBJECT = ValueType(_object, {"type": "object"})
COLUMN_TYPES = ValueType(_column_types, {"type": "object", "additionalProperties": {"type": "string"}})
IDENTIFIERS = _list_of(_identifier)
PROPERTIES = _list_of(_text)
COLUMNS = _list_of(lambda value: _text(value).upper())
