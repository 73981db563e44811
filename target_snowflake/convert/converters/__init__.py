"""The rules for values, a converter for each kind of column."""

from functools import cache

from target_snowflake.convert.converters.base import Converter
from target_snowflake.convert.converters.moments import Dates, Times, Timestamps
from target_snowflake.convert.converters.numbers import Booleans, ExactNumbers, Floats
from target_snowflake.convert.converters.text import Binaries, Text, Uuids, Variants
from target_snowflake.schema.plan import ColumnConversion
from target_snowflake.sql_types import SEMI_STRUCTURED, TIMESTAMPS, Kind

_BY_KIND: dict[Kind, type[Converter]] = {
    Kind.VARCHAR: Text,
    Kind.BINARY: Binaries,
    Kind.UUID: Uuids,
    Kind.NUMBER: ExactNumbers,
    Kind.FLOAT: Floats,
    Kind.BOOLEAN: Booleans,
    Kind.DATE: Dates,
    Kind.TIME: Times,
    **dict.fromkeys(TIMESTAMPS, Timestamps),
    **dict.fromkeys(SEMI_STRUCTURED, Variants),
}


@cache
def converter_for(conversion: ColumnConversion) -> Converter:
    return _BY_KIND[conversion.type.kind](conversion)
