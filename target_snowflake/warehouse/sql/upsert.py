"""Statements that leave one row for each key, as if the events had been applied one at a time."""

from collections.abc import Sequence
from itertools import product

from target_snowflake.identifiers import quote
from target_snowflake.schema.load_spec import TableSpec
from target_snowflake.warehouse.sql.events import ARRIVAL, DELETES, Events, Group, filled_in
from target_snowflake.warehouse.sql.text import all_equal, assignments, column_list, lines, subquery, work_column

_STARTS_AFRESH = work_column("STARTS_AFRESH")
_MAX_GROUPS_PER_MERGE = 5
_CLAUSES_BYTES = 400_000
"""Snowflake advises statements of under 1 MB."""


def upsert(events: Events) -> list[str]:
    """The first statement makes every insert and delete, so its counts are the load's.

    A column that a record leaves out must stay out of SET. Assigning it to itself would store the mask, where a masking
    policy hides it from the loader. So there is a clause for each combination of groups, and a further MERGE for the
    groups that would make too many.
    """
    root = events.spec.root
    groups = [group for group in events.groups if group.columns]
    clause_bytes = len(assignments(root.names).encode())
    per_merge = max(1, min(_MAX_GROUPS_PER_MERGE, (_CLAUSES_BYTES // clause_bytes).bit_length() - 1))
    first, *further = [groups[start : start + per_merge] for start in range(0, len(groups) or 1, per_merge)]
    sometimes_absent = {name for group in groups for name in group.columns}
    values = [name for name in root.names if name not in root.keys]
    removes = events.spec.hard_delete and events.stats.has_deletes
    # A key that was deleted and has come back starts a new row, which is NULL outside the schema too.
    restarts = bool(root.others) and events.stats.has_deletes and not events.stats.has_distinct_keys
    return [
        lines(
            _merge_into(events, root.names, groups, restarts=restarts),
            f"WHEN MATCHED AND s.{DELETES} THEN DELETE" if removes else "",
            _update([f"s.{_STARTS_AFRESH} = 1"], values, root.others) if restarts else "",
            *_updates(first, [name for name in values if name not in sometimes_absent]),
            f"WHEN NOT MATCHED{f' AND NOT s.{DELETES}' if removes else ''} THEN",
            f"  INSERT ({column_list(root.names)})",
            f"  VALUES ({column_list(root.names, 's')})",
        ),
        *(lines(_merge_into(events, [*root.keys, *_columns(some)], some), *_updates(some, [])) for some in further),
    ]


def replace_children(events: Events, child: TableSpec, *, has_rows: bool) -> list[str]:
    root, group = events.spec.root, events.group_of(child)
    latest = lines(
        f"SELECT {column_list(root.keys, 'e')}, e.{ARRIVAL}",
        f"FROM {events.source([group] if group else [])} AS e",
        f"WHERE e.{group.flag} = 1" if group else "",
        _only_latest(events),
    )
    delete = lines(
        f"DELETE FROM {child.table.sql} AS c",
        f"USING {subquery(latest)} AS p",
        f"WHERE {all_equal('c', events.parent_keys, 'p', root.keys)}{events.key_bounds('c', child.keys)}",
    )
    insert = lines(
        f"INSERT INTO {child.table.sql} ({column_list(child.names)})",
        f"SELECT {column_list(child.names, 'c')}",
        f"FROM {events.work_table(child)} AS c",
        f"INNER JOIN {subquery(latest)} AS p ON c.{ARRIVAL} = p.{ARRIVAL}",
    )
    return [delete, insert] if has_rows else [delete]


def _merge_into(events: Events, columns: Sequence[str], groups: Sequence[Group], *, restarts: bool = False) -> str:
    root = events.spec.root
    source = events.source(groups)
    if not events.stats.has_distinct_keys:
        source = subquery(_folded(events, columns, groups, restarts=restarts))
    return lines(
        f"MERGE INTO {root.table.sql} AS t",
        f"USING {source} AS s",
        f"ON {all_equal('t', root.keys, 's', root.keys)}{events.key_bounds('t', root.keys)}",
    )


def _folded(events: Events, columns: Sequence[str], groups: Sequence[Group], *, restarts: bool) -> str:
    """One row for each key. Each column comes from the last event that carried it."""
    selected = [*filled_in(columns, groups, events.by_key), f"e.{DELETES}"]
    selected += [f"MAX(e.{group.flag}) OVER ({events.by_key}) AS {group.flag}" for group in groups]
    selected += [f"MAX(IFF(e.{DELETES}, 1, 0)) OVER ({events.by_key}) AS {_STARTS_AFRESH}"] if restarts else []
    return lines(f"SELECT {', '.join(selected)}", f"FROM {events.source(groups)} AS e", _only_latest(events))


def _only_latest(events: Events) -> str:
    return f"QUALIFY ROW_NUMBER() OVER ({events.by_key} ORDER BY e.{ARRIVAL} DESC) = 1"


def _updates(groups: Sequence[Group], always: Sequence[str]) -> list[str]:
    clauses = []
    for flags in product((1, 0), repeat=len(groups)):
        carried = [group for group, flag in zip(groups, flags, strict=True) if flag]
        conditions = [f"s.{group.flag} = {flag}" for group, flag in zip(groups, flags, strict=True)]
        clauses.append(_update(conditions, [*always, *_columns(carried)]))
    return clauses


def _update(conditions: Sequence[str], columns: Sequence[str], cleared: Sequence[str] = ()) -> str:
    when = " AND ".join(["WHEN MATCHED", *conditions])
    nulls = "".join(f", {quote(name)} = NULL" for name in cleared)
    return f"{when} THEN UPDATE SET {assignments(columns)}{nulls}" if columns else ""


def _columns(groups: Sequence[Group]) -> list[str]:
    return [name for group in groups for name in group.columns]
