"""What a new table inherits from its schema, database or account: masking tags and a default collation."""

from target_snowflake.identifiers import TableName
from target_snowflake.operations.round_trip import scratch_name
from target_snowflake.warehouse.session import Session
from target_snowflake.warehouse.sql import ddl, inspection


def masked_types(session: Session, schema: str) -> list[str]:
    """The types whose values read back changed from a temporary table. A tag has a masking policy for each type."""
    table = TableName(schema, scratch_name())
    for statement in inspection.create_samples(table):
        session.execute(statement)
    (written,) = session.execute(inspection.SELECT_SAMPLES)
    (read,) = session.execute(inspection.select_all(table, written))
    session.execute(ddl.drop_table(table))
    return [column.removeprefix(inspection.SAMPLE_PREFIX) for column in written if read[column] != written[column]]


def default_collation(session: Session, schema: str) -> str:
    """Empty if there is none."""
    return "".join(row["value"] for row in session.execute(inspection.show_default_collation(schema)))
