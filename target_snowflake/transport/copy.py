"""COPY statements."""

from collections.abc import Sequence
from typing import NamedTuple

from target_snowflake.identifiers import TableName, literal, qualified, quote
from target_snowflake.schema.tables import Column
from target_snowflake.sql_types import SEMI_STRUCTURED, Kind
from target_snowflake.transport.file_format import FileFormat, Option
from target_snowflake.transport.parquet import Parquet, field_name
from target_snowflake.warehouse.sql.text import column_list, lines

MAX_FILES = 1000
_KEYWORD_OPTIONS = ("TYPE", "COMPRESSION")


class StagedFiles(NamedTuple):
    location: str
    """SQL for the stage and folder, such as `@"S"."STAGE"/folder/`; in single quotes if it needs them."""
    names: tuple[str, ...]
    """The files, relative to `location`."""
    purge: bool
    """Whether COPY is to remove the files that it has loaded."""


def copy_into(
    table: TableName, columns: Sequence[Column], files: StagedFiles, file_format: FileFormat, *, inline: bool
) -> str:
    source = files.location
    if isinstance(file_format, Parquet):
        source = f"(SELECT {', '.join(map(_from_parquet, range(len(columns)), columns))} FROM {source})"
    if file_format.name and not inline:
        options = f"FORMAT_NAME = {literal(qualified(*file_format.name))}"
    else:
        options = " ".join(f"{name} = {_option(name, value)}" for name, value in file_format.inline_options.items())
    return lines(
        f"COPY INTO {table.sql} ({column_list(column.name for column in columns)})",
        f"FROM {source}",
        # Without FILES a missing file is no error, and a path is only a prefix.
        f"FILES = ({', '.join(map(literal, files.names))})",
        f"FILE_FORMAT = ({options})",
        # These would otherwise be inherited from the stage.
        f"ON_ERROR = ABORT_STATEMENT TRUNCATECOLUMNS = FALSE PURGE = {str(files.purge).upper()}",
    )


def _from_parquet(position: int, column: Column) -> str:
    text, kind = f"$1:{quote(field_name(position))}::VARCHAR", column.type.kind
    if kind in SEMI_STRUCTURED:
        return f"PARSE_JSON({text})" if kind is Kind.VARIANT else f"PARSE_JSON({text})::{kind}"
    if kind is Kind.BINARY:
        return f"TO_BINARY({text}, 'HEX')"
    return text if kind is Kind.VARCHAR else f"{text}::{column.type}"


def _option(name: str, value: Option) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))})"
    if isinstance(value, str) and name not in _KEYWORD_OPTIONS:
        return literal(value).replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")
    return str(value).upper()
