"""Selecting from the CSV files in a stage."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlglot import exp

from target_snowflake import sql_types
from target_snowflake.identifiers import literal, quote
from target_snowflake.local import staged_rows
from target_snowflake.local.context import Context
from target_snowflake.local.faults import Code, fault, unsupported
from target_snowflake.local.reader import Reader
from target_snowflake.local.statements.files import read_location
from target_snowflake.local.statements.stages import file_format_of
from target_snowflake.local.syntax import finished


@contextmanager
def reading_stages(context: Context, tree: exp.Expr) -> Iterator[None]:
    """Replace each stage in the statement by the records of its files, which can be read until the block ends."""
    with ExitStack() as folders:
        for node in list(tree.find_all(exp.Table)):
            if isinstance(node.this, exp.Var | exp.Literal) and node.name.startswith("@") and node.parent_select:
                width = _bind_fields(node.parent_select)
                records = _records(context, node, width, folders)
                names = ", ".join(f'"${position}"' for position in range(1, width + 1))
                node.replace(finished(f"({records}) AS {quote(node.alias or 'STAGE')} ({names})"))
        yield


def _bind_fields(query: exp.Select) -> int:
    """Replace `$1`, `$2` and so on, and return the highest number."""
    width = 1
    for field in list(query.find_all(exp.Parameter)):
        if field.parent_select is query and field.name.isdecimal():
            width = max(width, int(field.name))
            column = field.parent if isinstance(field.parent, exp.Column) else None
            qualifier = f"{quote(column.table)}." if column and column.table else ""
            (column or field).replace(finished(f'{qualifier}"${field.name}"', sql_types.TEXT))
    return width


def _records(context: Context, node: exp.Table, width: int, folders: ExitStack) -> str:
    location = read_location(context, Reader(literal(node.name)))
    stage, named = location.stage, node.args.get("format")
    if named is None:
        file_format = stage.file_format
    elif named.is_string or isinstance(named, exp.Table):
        file_format = file_format_of(context, named.name if named.is_string else named.sql("snowflake"))
    else:
        raise fault(Code.SYNTAX, "syntax error: a query takes only the name of a file format")
    if file_format.type != "CSV":
        raise unsupported("selecting from staged files other than CSV")
    queries = [f"SELECT {', '.join(['NULL::VARCHAR'] * width)} WHERE false"]
    for file in location.files(node.text("pattern")):
        folder = Path(folders.enter_context(tempfile.TemporaryDirectory(dir=context.account.scratch)))
        with stage.storage.open(file.url, stage.master_key) as content:
            if rows := staged_rows.csv_rows(content, file_format, folder, width, any_width=True):
                queries.append(f"SELECT {', '.join(field.sql for field in rows.fields.values())} FROM {rows.relation}")
    return " UNION ALL ".join(queries)
