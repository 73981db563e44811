"""`history`: a row for each distinct version of a key.

A key's current row joins its staged records as the first of them, with arrival 0. Records that change nothing are
dropped, and each of the rest is valid until the next. One MERGE then closes the current row and inserts the others.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from target_snowflake import sql_types
from target_snowflake.commit.extra_properties import with_stored_extra_properties
from target_snowflake.commit.methods import LoadMethod, is_older_than
from target_snowflake.commit.staged_rows import (
    ARRIVAL,
    DELETES,
    AbsenceGroup,
    StagedRows,
    Statement,
    filled_in,
    is_child_of_row,
    same_key,
    stored_key,
)
from target_snowflake.identifiers import quote
from target_snowflake.schema import names
from target_snowflake.schema.desired import MethodRules
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.schema.tables import DesiredColumn
from target_snowflake.sql_types import Kind
from target_snowflake.warehouse.sql.text import (
    all_equal,
    column_list,
    lines,
    subquery,
    timestamp,
    uncollated,
    work_column,
)

_VALID_FROM, _VALID_TO, _VERSION = map(quote, (names.VALID_FROM, names.VALID_TO, names.TABLE_VERSION))
_EARLIER_VERSION, _LAST_VERSION = work_column("EARLIER_VERSION"), work_column("LAST_VERSION")
# These differ from one delivery of a record to the next.
_NOT_COMPARED = frozenset(
    {
        *(names.EXTRACTED_AT, names.BATCHED_AT, names.TABLE_VERSION, names.LOAD_ID),
        *(names.VALID_FROM, "_SDC_LSN", "_SDC_RECEIVED_AT", "_SDC_SEQUENCE"),
    }
)


class History(LoadMethod):
    rules = MethodRules(
        matches_keys=True,
        deletes_carry_nothing=True,
        copies_stored_rows=True,
        columns=(
            DesiredColumn(names.VALID_FROM, sql_types.TIMESTAMP),
            DesiredColumn(names.VALID_TO, sql_types.TIMESTAMP),
        ),
        key_columns=(names.VALID_FROM,),
        unstaged_columns=(names.VALID_TO,),
    )
    is_idempotent = False

    def statements(self, staged: StagedRows) -> list[Statement]:
        children = [Statement(child.name, _child_versions(staged, child)) for child in staged.spec.children]
        completed = with_stored_extra_properties(staged, is_current=f"t.{_VALID_TO} IS NULL")
        return [*children, Statement(staged.spec.root.name, _root_versions(completed))]

    def columns_read(self, spec: LoadSpec, table: TableSpec) -> Collection[str]:
        return (*table.names, names.VALID_TO)

    def delete_flagged(self, spec: LoadSpec) -> list[Statement]:
        return []

    def retire_versions(self, spec: LoadSpec, active_version: int, now: datetime) -> list[Statement]:
        """Children are found through their parents, so the parents are closed last."""
        root, close = spec.root.name, f"SET {_VALID_TO} = {timestamp(now)}"
        is_retired = f"p.{_VALID_TO} IS NULL AND {is_older_than(active_version)}"
        children = [
            Statement(
                child.name,
                lines(
                    f"UPDATE {child.name.sql} AS c {close}",
                    f"FROM {root.sql} AS p",
                    f"WHERE {is_child_of_row(spec, child)} AND c.{_VALID_TO} IS NULL AND {is_retired}",
                ),
            )
            for child in spec.children
        ]
        return [*children, Statement(root, f"UPDATE {root.sql} AS p {close} WHERE {is_retired}")]

    def count_other_versions(self, spec: LoadSpec, active_version: int) -> str:
        return f"{super().count_other_versions(spec, active_version)} AND {_VALID_TO} IS NULL"


def _root_versions(staged: StagedRows) -> str:
    root, groups = staged.spec.root, [group for group in staged.groups if group.columns]
    selected = [column_list(root.names, "e"), f"e.{ARRIVAL}", f"e.{DELETES}", *(f"e.{group.flag}" for group in groups)]
    return _merge(staged, root, f"SELECT {', '.join(selected)} FROM {staged.records(groups)} AS e", groups)


def _child_versions(staged: StagedRows, child: TableSpec) -> str:
    """A child row is a key of its own. A parent that carries its array without that place in it is its delete."""
    root, source, group = staged.spec.root, staged.sources[child.name], staged.group_of(child)
    places = lines(
        f"SELECT {column_list(child.keys, 'c')} FROM {source} AS c",
        "UNION",
        f"SELECT {', '.join(stored_key(child, 't', key) for key in child.keys)} FROM {child.name.sql} AS t",
        f"WHERE t.{_VALID_TO} IS NULL{staged.key_bounds(child, 't')}",
    )
    alias = {**dict.fromkeys(child.keys, "k"), names.VALID_FROM: "e"}
    selected = ", ".join(f"{alias.get(name, 'c')}.{quote(name)}" for name in child.names)
    links, levels = child.keys[: len(root.keys)], child.keys[len(root.keys) :]
    arrived = lines(
        f"SELECT {selected}, e.{ARRIVAL}, c.{ARRIVAL} IS NULL AS {DELETES}",
        f"FROM {staged.records([group] if group else [])} AS e",
        f"INNER JOIN {subquery(places)} AS k ON {all_equal('k', links, 'e', root.keys)}",
        f"LEFT JOIN {source} AS c ON c.{ARRIVAL} = e.{ARRIVAL} AND {all_equal('c', levels, 'k', levels)}",
        f"WHERE e.{group.flag} = 1" if group else "",
    )
    return _merge(staged, child, arrived, [])


def _merge(staged: StagedRows, table: TableSpec, arrived: str, groups: Sequence[AbsenceGroup]) -> str:
    bounds = staged.key_bounds(table, "t")
    # A collation would hide a change from `a` to `A`.
    stored = (
        uncollated(f"t.{quote(each.name)}") if each.type.kind is Kind.VARCHAR else f"t.{quote(each.name)}"
        for each in table.columns
    )
    current = lines(
        f"SELECT {', '.join(stored)}, 0, FALSE{', 1' * len(groups)}",
        f"FROM {table.name.sql} AS t",
        f"WHERE t.{_VALID_TO} IS NULL{bounds}",
        f"AND EXISTS (SELECT 1 FROM {staged.records()} AS w WHERE {staged.same_root_key(table, 't', 'w')})",
    )
    by_key = f"PARTITION BY {column_list(table.keys, 'e')}"
    whole = lines(arrived, "UNION ALL", current)
    if groups:
        selected = ", ".join(filled_in(table.names, groups, by_key))
        whole = lines(f"SELECT {selected}, e.{ARRIVAL}, e.{DELETES}", f"FROM {subquery(whole)} AS e")
    versions = _periods(table, _changes(table, whole, by_key), by_key)
    written = [*table.names, names.VALID_TO]
    renewed = [name for name in (names.TABLE_VERSION,) if name in table.names]
    return lines(
        f"MERGE INTO {table.name.sql} AS t",
        f"USING {subquery(versions)} AS s",
        f"ON {same_key(table, 't', table.keys, 's', table.keys)}{bounds} AND t.{_VALID_TO} IS NULL AND s.{ARRIVAL} = 0",
        f"WHEN MATCHED AND s.{_VALID_TO} IS NOT NULL THEN UPDATE SET {_assignments([names.VALID_TO, *renewed])}",
        # An unchanged row belongs to the new version of the table too, or activating that would close it.
        f"WHEN MATCHED THEN UPDATE SET {_assignments(renewed)}" if renewed else "",
        f"WHEN NOT MATCHED AND NOT s.{DELETES} THEN",
        f"  INSERT ({column_list(written)})",
        f"  VALUES ({column_list(written, 's')})",
    )


def _changes(table: TableSpec, records: str, by_key: str) -> str:
    in_order = f"OVER ({by_key} ORDER BY e.{ARRIVAL})"
    selected = ["e.*"]
    if names.TABLE_VERSION in table.names:
        selected.append(f"LAG(e.{_VERSION}) {in_order} AS {_EARLIER_VERSION}")
        selected.append(f"FIRST_VALUE(e.{_VERSION}) OVER ({by_key} ORDER BY e.{ARRIVAL} DESC) AS {_LAST_VERSION}")
    compared = [quote(name) for name in table.names if name not in _NOT_COMPARED and name not in table.keys]
    differs = _any([f"e.{name} IS DISTINCT FROM LAG(e.{name}) {in_order}" for name in compared])
    return lines(
        f"SELECT {', '.join(selected)}",
        f"FROM {subquery(records)} AS e",
        f"QUALIFY e.{DELETES} <> COALESCE(LAG(e.{DELETES}) {in_order}, TRUE) OR (NOT e.{DELETES} AND {differs})",
    )


def _periods(table: TableSpec, changes: str, by_key: str) -> str:
    """Each change is valid until the next, and has the table version of the last record before that."""
    in_order = f"OVER ({by_key} ORDER BY e.{ARRIVAL})"
    is_last = f"LEAD(e.{ARRIVAL}) {in_order} IS NULL"
    version = f"IFF({is_last}, e.{_LAST_VERSION}, LEAD(e.{_EARLIER_VERSION}) {in_order}) AS {_VERSION}"
    selected = ", ".join(version if name == names.TABLE_VERSION else f"e.{quote(name)}" for name in table.names)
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


def _assignments(columns: Sequence[str]) -> str:
    return ", ".join(f"{quote(name)} = s.{quote(name)}" for name in columns)
