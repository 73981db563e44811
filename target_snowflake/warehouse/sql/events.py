"""What upserts and histories share: a work table's rows, read as events that may leave some slots as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from target_snowflake.convert.batch_stats import BatchStats
from target_snowflake.identifiers import TableName, quote
from target_snowflake.schema import load_spec, names
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.warehouse.sql.text import column_list, lines, subquery, work_column

ARRIVAL = quote(load_spec.ARRIVAL.name)
DELETES = quote(load_spec.DELETES.name)
ABSENT = quote(load_spec.ABSENT.name)


@dataclass(frozen=True)
class Group:
    """Slots that records carry, or leave out, together."""

    position: int
    """Where the first of them is in a row's pattern of absence, counted from 1."""
    columns: tuple[str, ...]
    children: tuple[TableName, ...]

    @property
    def flag(self) -> str:
        """The column that is 1 for an event that carries these slots, else 0."""
        return work_column(f"HAS_{self.position}")


@dataclass(frozen=True)
class Events:
    spec: LoadSpec
    stats: BatchStats
    work_tables: Mapping[TableName, TableName]

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        members: dict[int, list[tuple[int, str | TableName]]] = {}
        for position, (slot, number) in enumerate(zip(self.spec.slots, self.stats.absence, strict=False), 1):
            if number:
                members.setdefault(number, []).append((position, slot))
        return tuple(
            Group(
                slots[0][0],
                tuple(slot for _, slot in slots if isinstance(slot, str)),
                tuple(slot for _, slot in slots if isinstance(slot, TableName)),
            )
            for slots in members.values()
        )

    @property
    def by_key(self) -> str:
        return f"PARTITION BY {column_list(self.spec.root.keys, 'e')}"

    @property
    def parent_keys(self) -> tuple[str, ...]:
        """What child tables call the root's keys."""
        return tuple(map(names.source_key, self.spec.root.keys))

    def work_table(self, part: TableSpec) -> str:
        return self.work_tables[part.table].sql

    def group_of(self, child: TableSpec) -> Group | None:
        return next((group for group in self.groups if child.table in group.children), None)

    def source(self, groups: Sequence[Group]) -> str:
        """The root's events, with the flags of these groups. Select from it as `e`."""
        work = self.work_table(self.spec.root)
        if not groups:
            return work
        tests = {group: f"e.{ABSENT} IS NULL OR SUBSTR(e.{ABSENT}, {group.position}, 1) = '0'" for group in groups}
        flags = [f"IFF({test}, 1, 0) AS {group.flag}" for group, test in tests.items()]
        return subquery(lines(f"SELECT e.*, {', '.join(flags)}", f"FROM {work} AS e"))

    def key_bounds(self, alias: str, columns: tuple[str, ...]) -> str:
        """Conditions that let Snowflake skip partitions. `columns` starts with the root's keys, under any names."""
        ranges = self.stats.key_ranges
        return "".join(
            f" AND {alias}.{quote(column)} BETWEEN {_number(bounds.lowest)} AND {_number(bounds.highest)}"
            for key, column in zip(self.spec.root.keys, columns, strict=False)
            if (bounds := ranges.get(key))
        )


def filled_in(columns: Sequence[str], groups: Sequence[Group], by_key: str) -> list[str]:
    """Each column of an event, or where the event leaves it out, of the last one before it that carried it.

    All share one window, so that the events are sorted once however many groups there are.
    """
    so_far = f"IGNORE NULLS OVER ({by_key} ORDER BY e.{ARRIVAL} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    flags = {name: group.flag for group in groups for name in group.columns}

    def filled(name: str) -> str:
        value = f"e.{quote(name)}"
        if name not in flags:
            return value
        was_cleared = f"LAST_VALUE(IFF(e.{flags[name]} = 1, {value} IS NULL, NULL)) {so_far}"
        return f"IFF({was_cleared}, NULL, LAST_VALUE({value}) {so_far}) AS {quote(name)}"

    return list(map(filled, columns))


def _number(value: object) -> str:
    return str(value) if isinstance(value, int) else f"{value:f}"
