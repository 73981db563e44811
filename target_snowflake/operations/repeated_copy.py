"""Finding out whether Snowflake loads a file again after its COPY was rolled back, as the retry of an append needs."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from target_snowflake import sql_types
from target_snowflake.config import Config
from target_snowflake.identifiers import TableName
from target_snowflake.operations.round_trip import scratch_name
from target_snowflake.report import new_load_id
from target_snowflake.schema.tables import Column
from target_snowflake.transport import open_stage
from target_snowflake.transport.copy import copy_into
from target_snowflake.transport.csv import Csv
from target_snowflake.warehouse.session import Session
from target_snowflake.warehouse.sql import ddl, inspection, show, transactions

_COLUMNS = [Column("ID", sql_types.INTEGER)]


def rows_after_repeated_copy(config: Config, session: Session, schema: str) -> int:
    """Copy a file of one row, roll back, copy it again, and count the table's rows."""
    name = scratch_name()
    table = TableName(schema, name)
    session.execute(ddl.create_staging_table(table, _COLUMNS))
    stage = open_stage(config, session.execute, new_load_id())
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stack.callback(stage.close, session.execute)
        file = Path(folder, f"{name}.csv")
        file.write_bytes(b"1\n")
        stage.upload(session.execute, [file])
        copy = copy_into(table, _COLUMNS, stage.locate([file.name]), Csv(is_gzipped=False), inline=True)
        for ending in (transactions.ROLLBACK, transactions.COMMIT):
            session.execute(transactions.BEGIN)
            try:
                session.execute(copy)
                # A checkpoint looks at its columns before its COMMIT, which must not end the transaction.
                session.execute(show.columns_of(table))
            finally:
                session.execute(ending)
    return len(session.execute(inspection.select_all(table, ["ID"])))
