"""Emptying or dropping tables, along with their child tables."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from target_snowflake.commit.audit import record_reset
from target_snowflake.config import Config
from target_snowflake.errors import ConfigError
from target_snowflake.identifiers import TableName, parse_name
from target_snowflake.operations.access import connected, stored_tables
from target_snowflake.schema import names
from target_snowflake.schema.remembered import is_child_of
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.sql import ddl
from target_snowflake.warehouse.sql.text import delete_all

Doomed = Mapping[TableName, int | None]
"""Tables with their numbers of rows, each parent before its children."""


def reset_tables(config: Config, written: Sequence[str], *, drop: bool, confirm: Callable[[Doomed], None]) -> Doomed:
    """Nothing changes until every name is found and `confirm` has returned."""
    with connected(config) as connection:
        stored, catalog = stored_tables(config, connection), Catalog(connection.query, by_schema=False)
        roots = [_find(name, stored) for name in written]
        doomed = {name: stored[name] for root in roots for name in (root, *_children(root, stored, catalog))}
        confirm(doomed)
        # First, so that no failure leaves a recorded STATE that looks sound and is not.
        record_reset(connection, [name for name in doomed if name._replace(table=names.LOADS_TABLE) in stored])
        if drop:
            # Children first: after a failure the same command then still finds what is left.
            for name in reversed(doomed):
                connection.query(ddl.drop_table(name))
        else:
            connection.transaction(
                lambda: lambda: [connection.execute(delete_all(name)) for name in doomed], is_idempotent=True
            )
    return doomed


def _find(written: str, stored: Collection[TableName]) -> TableName:
    try:
        parts = parse_name(written)
    except ValueError as error:
        raise ConfigError(f"{written!r} names no table: {error}.") from None
    found = [name for name in stored if parts in (name, (name.table,))]
    if not found:
        raise ConfigError(
            f"The config's schemas have no table {'.'.join(parts)}. Give TABLE or SCHEMA.TABLE, as status lists it."
        )
    if len(found) > 1:
        raise ConfigError(f"{parts[0]} may be {' or '.join(map(str, found))}. Give its schema too.")
    return found[0]


def _children(root: TableName, stored: Collection[TableName], catalog: Catalog) -> Iterator[TableName]:
    """The name is not enough to tell: `ORDERS__ARCHIVE` may be the table of a stream, and not a child of `ORDERS`."""
    for name in stored:
        is_namesake = name.schema == root.schema and name.table.startswith(root.table + names.SEPARATOR)
        if is_namesake and (table := catalog.table(name)) and is_child_of(root, table):
            yield name
