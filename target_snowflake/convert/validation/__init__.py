"""`validate_records`: checking records against their JSON Schema.

jsonschema decides what is invalid, and says why. It is also fifty times too slow, so jsonschema-rs screens the
records first, and passes on only those that it does not find valid.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec import Raw

from target_snowflake.errors import InputError
from target_snowflake.schema.plan import ConversionPlan

if TYPE_CHECKING:
    from target_snowflake.convert.validation.precheck import Precheck

_PRECHECKS: WeakKeyDictionary[ConversionPlan, "Precheck"] = WeakKeyDictionary()


def validate(plan: ConversionPlan, records: Sequence[Raw], line_of: Callable[[int], str]) -> None:
    """Raises for the first record that breaks the plan's schema. Only a run that needs a library imports it."""
    from target_snowflake.convert.validation.precheck import Precheck

    if plan not in _PRECHECKS:
        _PRECHECKS[plan] = Precheck(plan.schema)
    precheck = _PRECHECKS[plan]
    if doubtful := precheck.doubtful(records):
        from target_snowflake.convert.validation.validator import Validator

        validator = Validator(precheck.rules)
        for index in doubtful:
            if fault := validator.fault(records[index]):
                raise InputError(f"Stream {plan.stream!r}, {line_of(index)} fails validate_records: {fault}.")
