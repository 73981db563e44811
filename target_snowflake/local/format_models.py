"""TO_VARCHAR with a format, for numbers, times and binary values."""

import re

from target_snowflake.local.faults import Code, duckdb_literal, raising_sql, unsupported

_STRFTIME = {
    "YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MON": "%b", "MM": "%m", "DD": "%d", "DY": "%a",
    "HH24": "%H", "HH12": "%I", "HH": "%H", "AM": "%p", "PM": "%p", "MI": "%M", "SS": "%S",
    "FF3": "%g", "FF6": "%f", "FF9": "%n", "FF": "%n", "TZH": "+00", "TZM": "00",
}  # fmt: skip
_TIME_ELEMENT = re.compile("|".join(_STRFTIME), re.IGNORECASE)
_OTHER_FRACTIONS = re.compile("FF[0124578]", re.IGNORECASE)

# The documentation does not say how many digits TM9 keeps of a FLOAT, nor where it starts to print zero.
_TM9_OF_FLOAT = raising_sql(Code.UNSUPPORTED, "The local warehouse does not support the format TM9 for a FLOAT.")
_TEMPLATES = {
    "HEX": "hex({0})",
    "BASE64": "to_base64({0})",
    "UTF-8": "decode({0})",
    "TM9": f"CASE WHEN typeof({{0}}) = 'DOUBLE' THEN {_TM9_OF_FLOAT} ELSE any_text({{0}}) END",
}


def formatted(value: str, model: str) -> str:
    """SQL for `TO_VARCHAR(value, model)`."""
    if model.upper() in _TEMPLATES:
        return _TEMPLATES[model.upper()].format(value)
    if model.upper() == "TME":
        return f"scientific({value}::VARCHAR, '{'E' if model[0] == 'T' else 'e'}')"
    if not _TIME_ELEMENT.search(model) or _OTHER_FRACTIONS.search(model):
        raise unsupported(f"the format '{model}'")
    timestamp = f"(CASE WHEN typeof({value}) = 'TIME' THEN '1970-01-01 ' ELSE '' END || {value})::TIMESTAMP"
    return f"strftime({timestamp}, {duckdb_literal(_strftime_pattern(model))})"


def _strftime_pattern(model: str) -> str:
    """Translate a date or time format for DuckDB's strftime. Text in double quotes is literal."""
    parts = model.replace("%", "%%").split('"')
    parts[::2] = [_TIME_ELEMENT.sub(lambda element: _STRFTIME[element[0].upper()], part) for part in parts[::2]]
    return "".join(parts)
