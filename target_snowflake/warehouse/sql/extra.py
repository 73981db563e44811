"""Keeping the properties in the extra column that a partial record leaves out, as a column of their own would."""

from target_snowflake.identifiers import quote
from target_snowflake.schema import names
from target_snowflake.schema.desired import Method
from target_snowflake.warehouse.sql.events import ABSENT, ARRIVAL, Events
from target_snowflake.warehouse.sql.text import all_equal, column_list, lines, subquery, work_column

_SINCE = work_column("SINCE")


def complete_extra_properties(events: Events) -> str:
    """Give each partial event the latest value of every property since its key's last whole event, or stored row."""
    spec, root = events.spec, events.spec.root
    work, extra, keys = events.work_table(root), quote(spec.extra_column or ""), root.keys
    is_history = spec.method is Method.HISTORY
    so_far = f"OVER ({events.by_key} ORDER BY e.{ARRIVAL} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    # An upsert uses only the last event that has any.
    is_last = f"e.{ARRIVAL} = MAX(IFF(e.{extra} IS NULL, 0, e.{ARRIVAL})) OVER ({events.by_key})"
    last_whole = f"MAX(IFF(e.{ABSENT} IS NULL, e.{ARRIVAL}, 0)) {so_far}"
    partial = lines(
        f"SELECT {column_list(keys, 'e')}, e.{ARRIVAL}, {last_whole} AS {_SINCE}",
        f"FROM {work} AS e",
        f"QUALIFY e.{ABSENT} IS NOT NULL AND {f'e.{extra} IS NOT NULL' if is_history else is_last}",
    )
    is_current = f" AND t.{quote(names.VALID_TO)} IS NULL" if is_history else ""
    earlier = lines(
        f"SELECT {column_list(keys)}, {ARRIVAL}, {extra} FROM {work}",
        "UNION ALL",
        f"SELECT {column_list(keys, 't')}, 0, t.{extra} FROM {root.table.sql} AS t",
        f"WHERE t.{extra} IS NOT NULL{is_current}{events.key_bounds('t', keys)}",
    )
    objects = lines(
        f'SELECT p.{ARRIVAL}, o.{ARRIVAL} AS "SENT", o.{extra} AS "PROPERTIES"',
        f"FROM {subquery(partial)} AS p",
        f"INNER JOIN {subquery(earlier)} AS o",
        f"ON {all_equal('o', keys, 'p', keys)} AND o.{ARRIVAL} BETWEEN p.{_SINCE} AND p.{ARRIVAL}",
    )
    latest = lines(
        f'SELECT j.{ARRIVAL}, f."KEY", f."VALUE"',
        f'FROM {subquery(objects)} AS j, LATERAL FLATTEN(INPUT => j."PROPERTIES") AS f',
        f'QUALIFY ROW_NUMBER() OVER (PARTITION BY j.{ARRIVAL}, f."KEY" ORDER BY j."SENT" DESC) = 1',
    )
    merged = lines(
        f'SELECT l.{ARRIVAL}, OBJECT_AGG(l."KEY", l."VALUE") AS "MERGED"',
        f"FROM {subquery(latest)} AS l",
        f"GROUP BY l.{ARRIVAL}",
    )
    return lines(
        f'UPDATE {work} AS w SET {extra} = m."MERGED"',
        f"FROM {subquery(merged)} AS m",
        f"WHERE w.{ARRIVAL} = m.{ARRIVAL}",
    )
