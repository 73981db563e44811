"""The check that decides, with jsonschema. It compares numbers exactly, and its messages quote no value."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, InvalidOperation
from functools import cache
from typing import Any

import jsonschema
from jsonschema.exceptions import UnknownType, ValidationError, best_match
from msgspec import Raw
from referencing import Registry
from referencing.exceptions import Unresolvable

from target_snowflake.convert.converters.floats import without_float_noise
from target_snowflake.convert.validation.formats import FORMATS
from target_snowflake.convert.validation.rules import Rules, as_meant
from target_snowflake.schema.tables import describe
from target_snowflake.sources.messages import original_text

_Keyword = Callable[[Any, Any, Any, Any], Iterator[Any]]

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
# A quotient with more digits than this is no multiple. Working out that of 1e999999999 would take minutes.
_DIVISION = Context(prec=1000, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
_LONGEST_QUOTE = 200


class Validator:
    def __init__(self, rules: Rules) -> None:
        # Without a registry of its own, jsonschema would fetch a reference from the network.
        self._validator = _with_exact_numbers(rules.validator)(rules.schema, registry=Registry())

    def fault(self, record: Raw) -> str | None:
        try:
            value = json.loads(original_text(record), parse_float=as_meant, parse_int=Decimal, parse_constant=Decimal)
        except InvalidOperation:
            return "it holds a number that is too large to read"
        try:
            error = best_match(self._validator.iter_errors(value))
        except Unresolvable as unresolvable:
            return f"its schema refers to {unresolvable.ref[:_LONGEST_QUOTE]!r}, which is not within that schema"
        except RecursionError:
            return "it is nested too deeply to check, or its schema's references go round in a circle"
        except (UnknownType, re.error, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            # jsonschema takes a schema on trust, and fails in any of these ways on a malformed one.
            return "its schema is not valid JSON Schema"
        return _explain(error) if error else None


@cache
def _with_exact_numbers(validator: str) -> Any:
    draft = getattr(jsonschema, validator)
    keywords = {name: _refusing_nan(draft.VALIDATORS[name]) for name in _BOUNDS}
    keywords |= {"multipleOf": _multiple_of, "format": _format}
    return jsonschema.validators.extend(draft, keywords, type_checker=draft.TYPE_CHECKER.redefine("integer", _is_whole))


def _is_whole(_checker: Any, value: Any) -> bool:
    return isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value()


def _refusing_nan(check_bound: _Keyword) -> _Keyword:
    def check(validator: Any, bound: Any, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, Decimal) and value.is_nan():
            yield ValidationError("is within no bound")
        else:
            yield from check_bound(validator, bound, value, schema)

    return check


def _multiple_of(_validator: Any, step: Any, value: Any, _schema: Any) -> Iterator[Any]:
    if isinstance(value, Decimal):
        meanings = (value, *without_float_noise(value)) if value.is_finite() else ()
        if not any(_DIVISION.remainder(meant, step).is_zero() for meant in meanings):
            yield ValidationError("is no multiple")


def _format(_validator: Any, name: str, value: Any, _schema: Any) -> Iterator[Any]:
    if isinstance(value, str) and not FORMATS[name](value):
        yield ValidationError("does not have the format")


def _explain(error: Any) -> str:
    path = tuple(step if isinstance(step, str) else None for step in error.absolute_path)
    keyword, rule, value = error.validator, error.validator_value, error.instance
    if keyword == "required":
        missing = next(name for name in rule if name not in value)
        return f"the required property {describe((*path, missing))[:_LONGEST_QUOTE]!r} is missing"
    if keyword == "additionalProperties":
        declared, patterns = error.schema.get("properties", ()), error.schema.get("patternProperties", ())
        extra = next(name for name in value if name not in declared and not any(re.search(p, name) for p in patterns))
        return f"its schema does not allow the property {describe((*path, extra))[:_LONGEST_QUOTE]!r}"
    subject = f"the value of {describe(path)[:_LONGEST_QUOTE]!r}" if path else "the record"
    if keyword is None:
        return f"{subject} is, or holds, something that its schema forbids"
    shown = rule if isinstance(rule, Decimal) else json.dumps(rule, default=float)
    return f"{subject} does not meet {keyword} {str(shown)[:_LONGEST_QUOTE]}"
