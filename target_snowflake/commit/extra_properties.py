"""`_SDC_EXTRA` under partial records: a property that a record leaves out keeps its value, as a column would."""

from dataclasses import replace

from target_snowflake.commit.staged_rows import ABSENT, ARRIVAL, DELETES, StagedRows, stored_key
from target_snowflake.identifiers import quote
from target_snowflake.warehouse.sql.text import all_equal, column_list, lines, subquery, work_column

_SINCE = work_column("SINCE")


def with_stored_extra_properties(staged: StagedRows, *, is_current: str = "") -> StagedRows:
    """Give a partial record each extra property's latest value since its key's last whole record, or stored row.

    `is_current` is a further condition on the stored row `t`, for a table that has several rows for a key.
    """
    spec, root = staged.spec, staged.spec.root
    if not (spec.extra_column and staged.stats.patches_extra):
        return staged
    source, extra, keys = staged.sources[root.name], quote(spec.extra_column), root.keys
    so_far = f"OVER ({staged.by_key} ORDER BY e.{ARRIVAL} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    last_whole = f"MAX(IFF(e.{ABSENT} IS NULL, e.{ARRIVAL}, 0)) {so_far}"
    is_last = f"e.{ARRIVAL} = MAX(IFF(e.{extra} IS NULL, 0, e.{ARRIVAL})) OVER ({staged.by_key})"
    partial = lines(
        f"SELECT {column_list(keys, 'e')}, e.{ARRIVAL}, {last_whole} AS {_SINCE}",
        f"FROM {source} AS e",
        f"QUALIFY e.{ABSENT} IS NOT NULL AND {is_last if spec.rules.last_record_wins else f'e.{extra} IS NOT NULL'}",
    )
    earlier = lines(
        f"SELECT {column_list(keys, 'e')}, e.{ARRIVAL}, e.{extra} FROM {source} AS e",
        "UNION ALL",
        f"SELECT {', '.join(stored_key(root, 't', key) for key in keys)}, 0, t.{extra} FROM {root.name.sql} AS t",
        f"WHERE t.{extra} IS NOT NULL{is_current and f' AND {is_current}'}{staged.key_bounds(root, 't')}",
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
        f'SELECT l.{ARRIVAL}, OBJECT_AGG(l."KEY", l."VALUE")::VARIANT AS "MERGED"',
        f"FROM {subquery(latest)} AS l",
        f"GROUP BY l.{ARRIVAL}",
    )
    others = column_list((name for name in root.names if name != spec.extra_column), "w")
    completed = lines(
        f'SELECT {others}, COALESCE(m."MERGED", w.{extra}) AS {extra}, w.{ARRIVAL}, w.{DELETES}, w.{ABSENT}',
        f"FROM {source} AS w",
        f"LEFT JOIN {subquery(merged)} AS m ON w.{ARRIVAL} = m.{ARRIVAL}",
    )
    return replace(staged, sources={**staged.sources, root.name: subquery(completed)})
