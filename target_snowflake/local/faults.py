"""Failures, under the numbers that Snowflake gives them."""

import re
from enum import IntEnum

import duckdb

from target_snowflake.errors import WarehouseError


class Code(IntEnum):
    UNSUPPORTED = 2
    INTERNAL = 603
    CANCELLED = 604
    LOCK_CONFLICT = 625
    TRANSACTION_ABORTED = 670
    INVALID_IDENTIFIER = 904
    SYNTAX = 1003
    INVALID_OPTION = 1008
    FOREIGN_TABLE_STAGE = 1023
    BAD_TRY_CAST = 1065
    COLUMN_EXISTS = 1430
    ALREADY_EXISTS = 2002
    DOES_NOT_EXIST = 2003
    COLUMN_COUNT = 2020
    TYPE_MISMATCH = 2023
    DUPLICATE_COLUMN = 2025
    UNKNOWN_FUNCTION = 2140
    FUNCTION_IN_COPY = 2300
    INCOMPATIBLE_COLLATIONS = 2322
    INSUFFICIENT_PRIVILEGES = 3001
    EXISTS_WITHOUT_PRIVILEGES = 3041
    GRANT_NOT_EXECUTED = 3102
    CANNOT_CHANGE_TYPE = 40050
    BAD_TIMESTAMP = 100035
    BAD_BOOLEAN = 100037
    BAD_NUMBER = 100038
    BAD_DATE = 100040
    BAD_FILE = 100065
    BAD_JSON = 100069
    BAD_CAST = 100071
    NULL_IN_NOT_NULL = 100072
    TOO_LONG = 100074
    FIELD_COUNT = 100080
    DUPLICATE_ROW = 100090
    DUPLICATE_KEY = 100103
    BAD_TIME = 100108
    MISSING_FILE = 100112
    BAD_BINARY = 100115
    SESSION_GONE = 390111


def fault(code: Code, message: str) -> WarehouseError:
    return WarehouseError(message, code=code.value, transient=code is Code.LOCK_CONFLICT)


def missing(kind: str, name: object) -> WarehouseError:
    return fault(Code.DOES_NOT_EXIST, f"{kind} '{name}' does not exist or not authorized.")


def already_exists(name: object) -> WarehouseError:
    return fault(Code.ALREADY_EXISTS, f"Object '{name}' already exists.")


def invalid_identifier(name: str) -> WarehouseError:
    return fault(Code.INVALID_IDENTIFIER, f"invalid identifier '{name}'")


def unsupported(feature: str) -> WarehouseError:
    return fault(Code.UNSUPPORTED, f"The local warehouse does not support {feature}.")


def raising_sql(code: Code, message: str) -> str:
    """A DuckDB expression that fails in such a way that `from_duckdb` gives this fault."""
    return f"error({duckdb_literal(f'[{code.value}] {message}')})"


def duckdb_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


_RAISED_BY_US = re.compile(r"Invalid Input Error: \[(\d+)\] (.*)")
_UNKNOWN_COLUMN = re.compile(r'(?:Referenced (?:update )?column|does not have a column (?:named|with name)) "?([^"]*)')
_FIELD_COUNT = re.compile(r"^Expected Number of Columns: (\d+) Found: (\d+)$", re.MULTILINE)

# DuckDB quotes the offending value in these, so its wording is not passed on.
_VALUE_FAULTS: dict[type, tuple[Code, str]] = {
    duckdb.ConversionException: (Code.BAD_CAST, "A value cannot be cast to the type that is needed."),
    duckdb.OutOfRangeException: (Code.BAD_NUMBER, "A numeric value is out of range."),
    duckdb.InvalidInputException: (Code.BAD_CAST, "A value or a staged file is malformed."),
}
_CODES: dict[type, Code] = {
    duckdb.InterruptException: Code.CANCELLED,
    duckdb.ParserException: Code.SYNTAX,
    duckdb.BinderException: Code.SYNTAX,
    duckdb.CatalogException: Code.DOES_NOT_EXIST,
}


def from_duckdb(error: duckdb.Error) -> WarehouseError:
    # Later lines repeat the translated statement or a line of a file.
    summary = str(error).partition("\n")[0]
    if match := _RAISED_BY_US.match(summary):
        return fault(Code(int(match[1])), match[2])
    if match := _FIELD_COUNT.search(str(error)):
        return wrong_field_count(int(match[2]), int(match[1]))
    if match := _UNKNOWN_COLUMN.search(summary):
        return invalid_identifier(match[1])
    if "different collation" in summary:
        return fault(Code.INCOMPATIBLE_COLLATIONS, "Incompatible collations")
    if isinstance(error, duckdb.ConstraintException):
        if column := summary.partition("NOT NULL constraint failed: ")[2]:
            return fault(Code.NULL_IN_NOT_NULL, f"NULL result in a non-nullable column {column}")
        return fault(Code.DUPLICATE_ROW, "A row breaks a constraint that was added to the table in DuckDB.")
    if isinstance(error, duckdb.TransactionException) and "conflict" in summary.lower():
        return fault(Code.LOCK_CONFLICT, "Another session changed the table during this transaction.")
    if type(error) in _VALUE_FAULTS:
        return fault(*_VALUE_FAULTS[type(error)])
    return fault(_CODES.get(type(error), Code.INTERNAL), summary)


def wrong_field_count(found: int, expected: int) -> WarehouseError:
    return fault(
        Code.FIELD_COUNT,
        f"Number of columns in file ({found}) does not match that of the corresponding table ({expected})",
    )
