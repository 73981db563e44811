"""Statements that keep a row for each distinct version of a key.

A key's current row joins its events as the first of them, with arrival 0. Events that change nothing are dropped, and
each of the rest is valid until the next. One MERGE then closes the current row and inserts the others.
"""

from collections.abc import Sequence

from target_snowflake.identifiers import quote
from target_snowflake.schema import names
from target_snowflake.schema.load_spec import TableSpec
from target_snowflake.warehouse.sql.events import ARRIVAL, DELETES, Events, Group, filled_in
from target_snowflake.warehouse.sql.text import all_equal, assignments, column_list, lines, subquery, work_column

_VALID_FROM, _VALID_TO, _VERSION = map(quote, (names.VALID_FROM, names.VALID_TO, names.TABLE_VERSION))
_EARLIER_VERSION, _LAST_VERSION = work_column("EARLIER_VERSION"), work_column("LAST_VERSION")
# These differ from one delivery of a record to the next.
_NOT_COMPARED = frozenset(
    {
        *(names.EXTRACTED_AT, names.BATCHED_AT, names.TABLE_VERSION, names.LOAD_ID),
        *(names.VALID_FROM, "_SDC_LSN", "_SDC_RECEIVED_AT", "_SDC_SEQUENCE"),
    }
)


def record_versions(events: Events) -> str:
    root = events.spec.root
    groups = [group for group in events.groups if group.columns]
    flags = "".join(f", e.{group.flag}" for group in groups)
    arrived = (
        f"SELECT {column_list(root.names, 'e')}, e.{ARRIVAL}, e.{DELETES}{flags} FROM {events.source(groups)} AS e"
    )
    return _merge(events, root, arrived, groups)


def record_child_versions(events: Events, child: TableSpec) -> str:
    """A child row is a key of its own. A parent that carries its array without that place in it is its delete."""
    root, work, group = events.spec.root, events.work_table(child), events.group_of(child)
    places = lines(
        f"SELECT {column_list(child.keys)} FROM {work}",
        "UNION",
        f"SELECT {column_list(child.keys, 't')} FROM {child.table.sql} AS t",
        f"WHERE t.{_VALID_TO} IS NULL{events.key_bounds('t', child.keys)}",
    )
    alias = {**dict.fromkeys(child.keys, "k"), names.VALID_FROM: "e"}
    selected = ", ".join(f"{alias.get(name, 'c')}.{quote(name)}" for name in child.names)
    levels = child.keys[len(root.keys) :]
    arrived = lines(
        f"SELECT {selected}, e.{ARRIVAL}, c.{ARRIVAL} IS NULL AS {DELETES}",
        f"FROM {events.source([group] if group else [])} AS e",
        f"INNER JOIN {subquery(places)} AS k ON {all_equal('k', events.parent_keys, 'e', root.keys)}",
        f"LEFT JOIN {work} AS c ON c.{ARRIVAL} = e.{ARRIVAL} AND {all_equal('c', levels, 'k', levels)}",
        f"WHERE e.{group.flag} = 1" if group else "",
    )
    return _merge(events, child, arrived, [])


def _merge(events: Events, part: TableSpec, arrived: str, groups: Sequence[Group]) -> str:
    root = events.spec.root
    bounds = events.key_bounds("t", part.keys)
    same_key = all_equal("t", part.keys[: len(root.keys)], "w", root.keys)
    current = lines(
        f"SELECT {column_list(part.names, 't')}, 0, FALSE{', 1' * len(groups)}",
        f"FROM {part.table.sql} AS t",
        f"WHERE t.{_VALID_TO} IS NULL{bounds}",
        f"AND EXISTS (SELECT 1 FROM {events.work_table(root)} AS w WHERE {same_key})",
    )
    by_key = f"PARTITION BY {column_list(part.keys, 'e')}"
    whole = lines(arrived, "UNION ALL", current)
    if groups:
        selected = ", ".join(filled_in(part.names, groups, by_key))
        whole = lines(f"SELECT {selected}, e.{ARRIVAL}, e.{DELETES}", f"FROM {subquery(whole)} AS e")
    versions = _periods(part, _changes(part, whole, by_key), by_key)
    written = [*part.names, names.VALID_TO]
    renewed = [name for name in (names.TABLE_VERSION,) if name in part.names]
    return lines(
        f"MERGE INTO {part.table.sql} AS t",
        f"USING {subquery(versions)} AS s",
        f"ON {all_equal('t', part.keys, 's', part.keys)}{bounds} AND t.{_VALID_TO} IS NULL AND s.{ARRIVAL} = 0",
        f"WHEN MATCHED AND s.{_VALID_TO} IS NOT NULL THEN UPDATE SET {assignments([names.VALID_TO, *renewed])}",
        # An unchanged row belongs to the new version of the table too, or activating that would close it.
        f"WHEN MATCHED THEN UPDATE SET {assignments(renewed)}" if renewed else "",
        f"WHEN NOT MATCHED AND NOT s.{DELETES} THEN",
        f"  INSERT ({column_list(written)})",
        f"  VALUES ({column_list(written, 's')})",
    )


def _changes(part: TableSpec, events: str, by_key: str) -> str:
    in_order = f"OVER ({by_key} ORDER BY e.{ARRIVAL})"
    selected = ["e.*"]
    if names.TABLE_VERSION in part.names:
        selected.append(f"LAG(e.{_VERSION}) {in_order} AS {_EARLIER_VERSION}")
        selected.append(f"FIRST_VALUE(e.{_VERSION}) OVER ({by_key} ORDER BY e.{ARRIVAL} DESC) AS {_LAST_VERSION}")
    compared = [quote(name) for name in part.names if name not in _NOT_COMPARED and name not in part.keys]
    differs = _any([f"e.{name} IS DISTINCT FROM LAG(e.{name}) {in_order}" for name in compared])
    return lines(
        f"SELECT {', '.join(selected)}",
        f"FROM {subquery(events)} AS e",
        f"QUALIFY e.{DELETES} <> COALESCE(LAG(e.{DELETES}) {in_order}, TRUE) OR (NOT e.{DELETES} AND {differs})",
    )


def _periods(part: TableSpec, changes: str, by_key: str) -> str:
    """Each change is valid until the next, and has the table version of the last event before that."""
    in_order = f"OVER ({by_key} ORDER BY e.{ARRIVAL})"
    is_last = f"LEAD(e.{ARRIVAL}) {in_order} IS NULL"
    version = f"IFF({is_last}, e.{_LAST_VERSION}, LEAD(e.{_EARLIER_VERSION}) {in_order}) AS {_VERSION}"
    selected = ", ".join(version if name == names.TABLE_VERSION else f"e.{quote(name)}" for name in part.names)
    return lines(
        f"SELECT {selected}, e.{ARRIVAL}, e.{DELETES}, LEAD(e.{_VALID_FROM}) {in_order} AS {_VALID_TO}",
        f"FROM {subquery(changes)} AS e",
    )


def _any(conditions: Sequence[str]) -> str:
    """Nested in halves, since a parser may give up on a chain of thousands."""
    if len(conditions) <= 20:
        return f"({' OR '.join(conditions) or 'FALSE'})"
    half = len(conditions) // 2
    return f"({_any(conditions[:half])} OR {_any(conditions[half:])})"
