"""Mapping a resolved JSON Schema to a column type."""

from target_snowflake import sql_types
from target_snowflake.config import StreamSettings
from target_snowflake.schema.resolver import DECIMAL_FORMATS, NUMBERS, ResolvedSchema
from target_snowflake.schema.tables import DesiredColumn, Path, Table
from target_snowflake.sql_types import (
    CLOCKED,
    DEFAULT_TEXT_LENGTH,
    MAX_DIGITS,
    NUMERIC,
    TEMPORAL,
    TIMESTAMPS,
    Kind,
    SqlType,
)

ROOMY_SCALES = (9, 18, 27)
"""The scales for inferred and widened columns. Snowflake cannot alter a scale, so these leave spare decimals."""

_MAX_STEP_DECIMALS = 18
# SQL Server's taps declare a float as a multiple of 1e-17, with no bounds.
_SCALE_OF_FLOATS = 17
_ICEBERG_SECOND_DECIMALS = 6
_BY_FORMAT = {
    "date-time": sql_types.TIMESTAMP,
    "date": sql_types.DATE,
    "time": sql_types.TIME,
    "binary": sql_types.BINARY,
    "singer.year": sql_types.INTEGER,
}
# The lengths that Meltano's target gives to text in these formats.
_FORMAT_LENGTHS = {"email": 254, "uri": 2083, "hostname": 253, "ipv4": 15, "ipv6": 45, "uuid": 36}


def desired_column(name: str, path: Path, resolved: ResolvedSchema, settings: StreamSettings) -> DesiredColumn:
    chosen = _column_type(resolved)
    format_lengths = [_FORMAT_LENGTHS[each] for each in resolved.formats & _FORMAT_LENGTHS.keys()]
    return DesiredColumn(
        name=name,
        type=chosen._replace(kind=settings.timestamp_type) if chosen.kind in TIMESTAMPS else chosen,
        path=path,
        also_fits=_kinds_of_other_loaders(resolved),
        whole_digits=resolved.whole_digits if resolved.is_bounded else None,
        # Other loaders make text of the default length, or of the one that the schema implies.
        text_length=min(DEFAULT_TEXT_LENGTH, resolved.max_length or max(format_lengths, default=DEFAULT_TEXT_LENGTH)),
        replaces_float=settings.force_precision_columns,
        parses_strings=resolved.value_types in ({"object"}, {"array"}),
        allows_any_text=chosen.kind in TEMPORAL and resolved.allows_any_text,
    )


def in_format_of(table: Table, native: SqlType) -> SqlType:
    """The type itself, or for an Iceberg table the nearest that it has."""
    if table.iceberg_version is None:
        return native
    if native.kind in CLOCKED:
        kind = Kind.TIMESTAMP_LTZ if native.kind is Kind.TIMESTAMP_TZ else native.kind
        return SqlType(kind, scale=_ICEBERG_SECOND_DECIMALS)
    if native.kind is Kind.VARCHAR or (native.kind is Kind.VARIANT and table.iceberg_version < 3):
        return sql_types.TEXT
    return sql_types.BINARY if native.kind is Kind.BINARY else native


def _column_type(resolved: ResolvedSchema) -> SqlType:
    types = resolved.value_types
    if types & {"object", "array"}:
        return sql_types.VARIANT
    is_epoch = "date-time" in resolved.formats and bool(types & NUMBERS)
    if ("string" in types or is_epoch) and (formatted := _by_format(resolved)):
        return formatted
    is_decimal = bool(resolved.formats & DECIMAL_FORMATS) and types <= NUMBERS | {"string"}
    if types and (is_decimal or ("number" in types and types <= NUMBERS)) and (exact := _exact_number(resolved)):
        return exact
    if types == {"integer"}:
        return sql_types.INTEGER
    if types and types <= NUMBERS:
        return sql_types.FLOAT
    return sql_types.BOOLEAN if types == {"boolean"} else sql_types.TEXT


def _by_format(resolved: ResolvedSchema) -> SqlType | None:
    return next((chosen for name, chosen in _BY_FORMAT.items() if name in resolved.formats), None)


def _exact_number(resolved: ResolvedSchema) -> SqlType | None:
    if resolved.scale is None:
        return None
    if resolved.precision is not None:
        fits = 0 < resolved.precision <= MAX_DIGITS and resolved.scale <= min(resolved.precision, MAX_DIGITS - 1)
        return SqlType(Kind.NUMBER, resolved.precision, resolved.scale) if fits else None
    if resolved.scale == _SCALE_OF_FLOATS and resolved.whole_digits is None:
        return None
    fits = resolved.scale <= _MAX_STEP_DECIMALS and (resolved.whole_digits or 0) + resolved.scale <= MAX_DIGITS
    return SqlType(Kind.NUMBER, MAX_DIGITS, resolved.scale) if fits else None


def _kinds_of_other_loaders(resolved: ResolvedSchema) -> frozenset[Kind]:
    """What pipelinewise-target-snowflake, FastSync or Meltano's target makes. Text and VARIANT fit anyway."""
    types = resolved.value_types
    if resolved.types is not None and not types:
        return frozenset(Kind)
    if types & {"object", "array"}:
        return frozenset(kind for kind in (Kind.OBJECT, Kind.ARRAY) if types == {kind.lower()})
    if formatted := _by_format(resolved):
        kinds = TIMESTAMPS if formatted.kind in TIMESTAMPS else frozenset({formatted.kind})
        return kinds | NUMERIC if types and types <= NUMBERS else kinds
    if "uuid" in resolved.formats:
        return frozenset({Kind.UUID})
    if "number" in types or resolved.formats & DECIMAL_FORMATS:
        return frozenset({Kind.FLOAT})
    if "integer" in types:
        return frozenset() if "string" in types or types == {"integer"} else frozenset({Kind.NUMBER})
    return frozenset({Kind.BOOLEAN} if "boolean" in types else ())
