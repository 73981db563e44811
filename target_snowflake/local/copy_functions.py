"""The functions that COPY supports. A load from CSV refuses a table whose cluster key calls any other."""

from collections.abc import Iterable

from sqlglot import exp

from target_snowflake.local.faults import Code, fault
from target_snowflake.local.syntax import parse

# COPY also supports every conversion and type test, which _SUPPORTED_PREFIXES matches.
_SUPPORTED = """
    ARRAY_CONSTRUCT ARRAY_SIZE ASCII CASE CAST CEIL CHAR CHECK_JSON CHECK_XML CHR CONCAT CONVERT_TIMEZONE DATE ENDSWITH
    EQUAL_NULL FLOOR GET GET_PATH HEX_DECODE_STRING HEX_ENCODE IFF IFNULL LEN LENGTH LPAD LTRIM MD5 MD5_HEX NULLIF NVL
    NVL2 OBJECT_CONSTRUCT PARSE_IP PARSE_JSON PARSE_URL PARSE_XML RANDOM REGEXP_REPLACE REGEXP_SUBSTR REPLACE REVERSE
    RPAD RTRIM SPLIT SPLIT_PART STARTSWITH SUBSTR SUBSTRING TIME TRIM TRY_CAST TRY_HEX_DECODE_STRING UNICODE UUID_STRING
    XMLGET"""
_SUPPORTED_PREFIXES = ("IS_", "TO_", "TRY_TO_")


def require_supported(expressions: Iterable[str]) -> None:
    for expression in expressions:
        for call in parse(expression).find_all(exp.Func):
            # sqlglot renames functions, so the name is read from the node's position in the original text.
            name = expression[call.meta.get("start", 0) : call.meta.get("end", -1) + 1].upper()
            if name and name not in _SUPPORTED.split() and not name.startswith(_SUPPORTED_PREFIXES):
                raise fault(Code.FUNCTION_IN_COPY, f"Function '{name}' not supported within a COPY")
