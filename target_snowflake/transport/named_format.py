"""Choosing how to write files, given the options of the user's named file format."""

import re
from collections.abc import Mapping
from typing import Any

from target_snowflake.errors import ConfigError
from target_snowflake.sql_types import TIMESTAMPS, Kind
from target_snowflake.transport.csv import Csv
from target_snowflake.transport.file_format import FileFormat, MisreadValues
from target_snowflake.transport.parquet import Parquet

_DEFAULTS: dict[str, Any] = {
    "BINARY_FORMAT": "HEX",
    "COMPRESSION": "AUTO",
    "DATE_FORMAT": "AUTO",
    "EMPTY_FIELD_AS_NULL": True,
    "ENCODING": "UTF8",
    "ESCAPE": "NONE",
    "ESCAPE_UNENCLOSED_FIELD": "\\",
    "FIELD_DELIMITER": ",",
    "FIELD_OPTIONALLY_ENCLOSED_BY": "NONE",
    "MULTI_LINE": True,
    "NULL_IF": ["\\N"],
    "PARSE_HEADER": False,
    "RECORD_DELIMITER": "\n",
    "SKIP_HEADER": 0,
    "TIME_FORMAT": "AUTO",
    "TIMESTAMP_FORMAT": "AUTO",
    "TRIM_SPACE": False,
}
_READ_AS_WRITTEN = (
    ("BINARY_FORMAT", {Kind.BINARY}),
    ("DATE_FORMAT", {Kind.DATE}),
    ("TIME_FORMAT", {Kind.TIME}),
    ("TIMESTAMP_FORMAT", TIMESTAMPS),
)
_SAFE_DELIMITER = re.compile(r"""[^\w\r\n"'\\ .:+-]""")


def choose_format(name: tuple[str, ...], found: Mapping[str, Any], *, compress: bool) -> FileFormat:
    """Raises ConfigError if no file of ours could load through the format."""
    options = _DEFAULTS | {key: _in_capitals(value) for key, value in found.items() if value is not None}
    if options["TYPE"] == "PARQUET":
        return Parquet(name, _misread(options, is_csv=False), is_compressed=compress)
    faults = _csv_faults(options) if options["TYPE"] == "CSV" else ["TYPE must be CSV or PARQUET"]
    if faults:
        raise ConfigError(
            f"The file format {'.'.join(name)} cannot work: {'; '.join(faults)}. "
            "Change it, or remove file_format from the config, which needs no format at all."
        )
    return Csv(
        name,
        _misread(options, is_csv=True),
        delimiter=options["FIELD_DELIMITER"],
        line_end=options["RECORD_DELIMITER"],
        enclosure=options["FIELD_OPTIONALLY_ENCLOSED_BY"],
        escape="\\" if options["ESCAPE"] == "\\" else None,
        header_lines=options["SKIP_HEADER"],
        is_gzipped={"GZIP": True, "NONE": False}.get(options["COMPRESSION"], compress),
    )


def _in_capitals(value: Any) -> Any:
    """Snowflake shows a keyword, such as `gzip`, as it was typed."""
    return value.upper() if isinstance(value, str) and value.isascii() else value


def _csv_faults(options: Mapping[str, Any]) -> list[str]:
    demands = {
        "FIELD_OPTIONALLY_ENCLOSED_BY must be a quote": options["FIELD_OPTIONALLY_ENCLOSED_BY"] in ('"', "'"),
        "FIELD_DELIMITER must be one character that no number or date holds": bool(
            _SAFE_DELIMITER.fullmatch(options["FIELD_DELIMITER"])
        ),
        "RECORD_DELIMITER must be LF or CRLF": options["RECORD_DELIMITER"] in ("\n", "\r\n"),
        "ESCAPE must be a backslash or NONE": options["ESCAPE"] in ("\\", "NONE"),
        "ESCAPE_UNENCLOSED_FIELD must be a backslash or NONE": options["ESCAPE_UNENCLOSED_FIELD"] in ("\\", "NONE"),
        "COMPRESSION must be AUTO, GZIP or NONE": options["COMPRESSION"] in ("AUTO", "GZIP", "NONE"),
        "ENCODING must be UTF8": options["ENCODING"].replace("-", "") == "UTF8",
        "PARSE_HEADER must be FALSE": not options["PARSE_HEADER"],
    }
    return [demand for demand, is_met in demands.items() if not is_met]


def _misread(options: Mapping[str, Any], *, is_csv: bool) -> MisreadValues:
    patterns = [r"^\s|\s$"] if options["TRIM_SPACE"] else []
    if not is_csv:
        return MisreadValues(tuple(options["NULL_IF"]), "|".join(patterns) or None)
    # Snowflake does not say whether NULL_IF sees a field before or after its escapes are read, so allow for both.
    texts = {spelling for text in options["NULL_IF"] for spelling in (text, text.replace("\\\\", "\\"))}
    return MisreadValues(
        texts=tuple(sorted(texts)),
        pattern="|".join(patterns if options["MULTI_LINE"] else [*patterns, r"[\r\n]"]) or None,
        kinds=frozenset().union(*(kinds for key, kinds in _READ_AS_WRITTEN if options[key] != _DEFAULTS[key])),
        nulls=not options["EMPTY_FIELD_AS_NULL"],
    )
