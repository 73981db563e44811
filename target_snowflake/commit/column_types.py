"""Choosing the types of columns that have to change, by a look at the values that they hold."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from target_snowflake.config import StreamSettings
from target_snowflake.errors import InputError
from target_snowflake.schema.changes import Replacement
from target_snowflake.schema.diff import diff
from target_snowflake.schema.evolution import converted_column, evolve
from target_snowflake.schema.tables import Column, DesiredTable, Table
from target_snowflake.schema.widening import changes_in_place, holds_all_of, keys_would_match, possible_types
from target_snowflake.sql_types import Kind, SqlType
from target_snowflake.warehouse import masking
from target_snowflake.warehouse.catalog import Query
from target_snowflake.warehouse.sql import conversion, ddl

logger = logging.getLogger(__name__)

Choices = Mapping[str, tuple[SqlType, ...]]
"""By column, the types that it may take, narrowest first."""


class StoredValues(NamedTuple):
    """A table that holds values of the columns in question."""

    table: Table
    keys: Sequence[str]
    """The columns by which later records have to find its rows."""
    source: str
    """SQL for its rows, to put after FROM."""


def open_choices(stored: Table, desired: DesiredTable) -> Choices:
    """By column, the types that it may take, where that depends on its stored values."""
    existing = (each for each in desired.columns.values() if each.name in stored.columns)
    types = {each.name: possible_types(stored, each, is_key=each.name in desired.keys) for each in existing}
    return {name: some for name, some in types.items() if not holds_all_of(stored.columns[name].type, some[0])}


def pinned(desired: DesiredTable, types: Mapping[str, SqlType]) -> DesiredTable:
    columns = {name: replace(desired.columns[name], type=each, is_pinned=True) for name, each in types.items()}
    return replace(desired, columns={**desired.columns, **columns})


class TypeChooser:
    def __init__(self, stored: Table, desired: DesiredTable, settings: StreamSettings, choices: Choices) -> None:
        self._stored = stored
        self._desired = desired
        self._settings = settings
        self._choices = choices

    def choose(self, query: Query, sources: Iterable[StoredValues], *, may_write: bool) -> dict[str, SqlType]:
        """Raises InputError with a clause, which the caller puts after the stream's name."""
        unfit: dict[tuple[str, SqlType], int] = {}
        all_keys: set[str] = set()
        for table, keys, source in sources:
            all_keys.update(keys)
            if table.name == self._stored.name:
                self._require_unprotected(query, table, may_write=may_write)
            conditions = {
                (name, each): condition
                for name, types in self._choices.items()
                if name in table.columns
                for each in types
                if (condition := self._is_unfit(table.columns[name], each, is_key=name in keys))
            }
            if conditions:
                (counts,) = query(conversion.count_where(source, list(conditions.values())))
                unfit |= {choice: count for choice, count in zip(conditions, counts.values(), strict=True) if count}
        return {name: self._first_that_fits(name, unfit, is_key=name in all_keys) for name in self._choices}

    def _is_unfit(self, old: Column, new_type: SqlType, *, is_key: bool) -> str | None:
        desired = self._desired.columns[old.name]
        if new_type == old.type:
            return None
        if is_key and not keys_would_match(old, new_type, is_pinned=desired.is_pinned):
            return conversion.has_value(old.name)
        new = converted_column(old, new_type, self._settings, is_key=old.name in self._desired.keys)
        change = Replacement(old, new, "", "", desired.parses_strings)
        # Two spellings of one value are two keys as text, and would become one.
        return conversion.is_changed(change, old.name, must_round_trip=is_key and old.type.kind is Kind.VARCHAR)

    def _first_that_fits(self, name: str, unfit: Mapping[tuple[str, SqlType], int], *, is_key: bool) -> SqlType:
        types, have = self._choices[name], self._stored.columns[name].type
        chosen = next((each for each in types if (name, each) not in unfit), None)
        if chosen == have:
            logger.warning(
                "%s: %s stays %s, since %s would change its values.", self._stored.name, name, have, types[0]
            )
        if chosen:
            return chosen
        if is_key:
            raise self._stop(name, "its stored values would no longer match the keys that arrive", types[-1])
        count = unfit[name, types[-1]]
        reason = f"{count:,} of its stored values would change or be lost"
        if self._desired.columns[name].is_pinned:
            raise InputError(
                f"column_types asks for {types[-1]} in the column {name!r} of {self._stored.name}, but {reason}. "
                f"Give it {have} there, or load into a new table with the table setting"
            )
        raise self._stop(name, reason, None)

    def _require_unprotected(self, query: Query, table: Table, *, may_write: bool) -> None:
        """A copy would lose the column's protection, or store the masks that the role reads."""
        copied = [
            name
            for name, types in self._choices.items()
            if name in table.columns and not changes_in_place(table, table.columns[name].type, types[0])
        ]
        if not copied:
            return
        protection = masking.read_protection(query, table.name)
        obstacles = {name: f"it has {what}" for name, what in protection.own.items()}
        if protection.has_inherited_tags and may_write:
            obstacles |= dict.fromkeys(masking.masked_columns(query, table), "a tag masks its values")
        if masking.has_hidden_rows(query, table.name):
            obstacles |= dict.fromkeys(copied, "a row access policy hides some of its rows")
        for name in copied:
            # Its values cannot be looked at, so the advice avoids the one type that would round them.
            types = self._choices[name]
            new_type = next((each for each in types if each.kind is not Kind.FLOAT), types[0])
            if name in obstacles:
                remark = " as a role that sees every value, and then protect the new column like the old"
                raise self._stop(name, obstacles[name], new_type, remark)
            if table.is_clustered_by_expression and name in table.cluster_by:
                raise self._stop(name, "the table is clustered by an expression of it", new_type, " and check the key")

    def _stop(self, name: str, reason: str, new_type: SqlType | None, remark: str = "") -> InputError:
        stored, have = self._stored, self._stored.columns[name].type
        ways_out = ["Load into a new table with the table setting"]
        if have.kind is not Kind.OTHER:
            bad_values = (
                "" if name in self._desired.keys else ", and set on_bad_value to set_aside for those that do not"
            )
            ways_out.append(f"keep {have} with column_types, if the new values fit it{bad_values}")
        can_be_pinned = name in self._desired.keys and not self._desired.columns[name].is_pinned and not remark
        if new_type and can_be_pinned and keys_would_match(stored.columns[name], new_type, is_pinned=True):
            ways_out.append(f"give it {new_type} in column_types, if the tap spells keys as they are stored")
        if new_type:
            only = DesiredTable(stored.name, {name: self._desired.columns[name]}, primary_key=stored.primary_key)
            steps = diff(
                stored, evolve(stored, pinned(only, {name: new_type}), self._settings), datetime.now(UTC)
            ).changes
            ways_out.append(f"run this{remark}: " + " ".join(f"{sql};" for sql in ddl.by_hand(stored, steps)))
        change = f"the column {name!r} of {stored.name} is {have} and has to change"
        return InputError(f"{change}{f' to {new_type}' if new_type else ''}, but {reason}. {'; or '.join(ways_out)}")
