"""A tap's JSON Schema, restated so that both validators read it alike."""

from decimal import Decimal
from typing import Any, NamedTuple

from target_snowflake.convert.converters.floats import without_float_noise
from target_snowflake.convert.validation.formats import FORMATS
from target_snowflake.schema.resolver import without_draft_4_bounds

_LATER_DRAFTS = {"2019-09": "Draft201909Validator", "2020-12": "Draft202012Validator"}
_SCHEMAS_BY_NAME = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)
_NOT_SCHEMAS = frozenset({"const", "default", "dependentRequired", "enum", "examples"})


class Rules(NamedTuple):
    schema: Any
    validator: str
    """The name of the validator class for the schema's draft. Both libraries use the same names."""


def read_rules(schema: Any) -> Rules:
    """Taps seldom name a draft, and mix 4 with 7. Draft 7 reads both once the bounds are restated."""
    dialect = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    validator = next((name for draft, name in _LATER_DRAFTS.items() if draft in dialect), "Draft7Validator")
    return Rules(_restated(schema), validator)


def as_meant(number: str | Decimal) -> Decimal:
    """A number that spells out a float, such as 0.1000000000000000055, stands for that float's shortest form."""
    exact = Decimal(number)
    return next(iter(without_float_noise(exact)), exact)


def _restated(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_restated, schema))
    if not isinstance(schema, dict):
        return as_meant(schema) if isinstance(schema, Decimal) else schema
    restated: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
            restated[keyword] = dict(zip(value, map(_restated, value.values()), strict=True))
        elif keyword == "format":
            # jsonschema-rs would apply its own rule to any other format that it knows.
            if isinstance(value, str) and value in FORMATS:
                restated[keyword] = value
        elif keyword != "$schema":
            restated[keyword] = value if keyword in _NOT_SCHEMAS else _restated(value)
    return without_draft_4_bounds(restated)
