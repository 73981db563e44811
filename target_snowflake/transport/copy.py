"""COPY statements."""

from collections.abc import Sequence
from typing import NamedTuple

from target_snowflake.identifiers import TableName, literal, qualified, quote
from target_snowflake.schema.tables import Column
from target_snowflake.sql_types import SEMI_STRUCTURED, Kind
from target_snowflake.transport.file_format import FileFormat, Option
from target_snowflake.transport.parquet import Parquet, field_name
from target_snowflake.warehouse.sql.text import column_list, from_text, lines

MAX_FILES = 1000
_KEYWORD_OPTIONS = ("TYPE", "COMPRESSION", "BINARY_FORMAT")


class StagedFiles(NamedTuple):
    location: str
    """SQL for the stage and folder, such as `@"S"."STAGE"/folder/`; in single quotes if it needs them."""
    names: tuple[str, ...]
    """The files, relative to `location`."""


def copy_into(
    table: TableName,
    columns: Sequence[Column],
    files: StagedFiles,
    file_format: FileFormat,
    *,
    inline: bool,
    as_bytes: bool = False,
    has_more_fields: bool = False,
) -> str:
    """With `as_bytes`, the columns are BINARY and take the UTF-8 of each field's text.

    With `has_more_fields`, the files have further fields after those of the columns, which are left out.
    """
    source, inline_options = files.location, file_format.inline_options
    if (is_parquet := isinstance(file_format, Parquet)) or has_more_fields:
        places = range(len(columns))
        fields = (f"$1:{quote(field_name(place))}::VARCHAR" if is_parquet else f"${place + 1}" for place in places)
        values = (
            f"TO_BINARY({text}, 'UTF-8')" if as_bytes else _transformed(text, column)
            for text, column in zip(fields, columns, strict=True)
        )
        source = f"(SELECT {', '.join(values)} FROM {source})"
    elif as_bytes:
        inline, inline_options = True, inline_options | {"BINARY_FORMAT": "UTF8"}
    if file_format.name and not inline:
        options = f"FORMAT_NAME = {literal(qualified(*file_format.name))}"
    else:
        options = " ".join(f"{name} = {_option(name, value)}" for name, value in inline_options.items())
    return lines(
        f"COPY INTO {table.sql} ({column_list(column.name for column in columns)})",
        f"FROM {source}",
        # Without FILES a missing file is no error, and a path is only a prefix.
        f"FILES = ({', '.join(map(literal, files.names))})",
        f"FILE_FORMAT = ({options})",
        # These would otherwise be inherited from the stage.
        "ON_ERROR = ABORT_STATEMENT TRUNCATECOLUMNS = FALSE PURGE = FALSE",
        # A retry copies the same files again, and only when the first COPY is known to be rolled back.
        "FORCE = TRUE",
    )


def _transformed(text: str, column: Column) -> str:
    """Whether a COPY transform takes the second argument of PARSE_JSON is not documented."""
    if column.type.kind in SEMI_STRUCTURED:
        return f"PARSE_JSON({text})" if column.type.kind is Kind.VARIANT else f"PARSE_JSON({text})::{column.type}"
    return from_text(text, column.type)


def _option(name: str, value: Option) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))})"
    if isinstance(value, str) and name not in _KEYWORD_OPTIONS:
        return literal(value).replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")
    return str(value).upper()
