"""The changes that bring a table to what a stream wants of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from target_snowflake.config import StreamSettings
from target_snowflake.errors import ConfigError, InputError
from target_snowflake.schema import changes, comments, names
from target_snowflake.schema.changes import Change, Replacement
from target_snowflake.schema.replacement import replace_columns
from target_snowflake.schema.tables import Column, DesiredColumn, DesiredTable, Table
from target_snowflake.schema.types import in_format_of
from target_snowflake.schema.widening import changes_in_place, possible_types
from target_snowflake.sql_types import Kind, SqlType


@dataclass(frozen=True)
class Evolution:
    changes: tuple[Change, ...]
    table: Table
    """The table once the changes are made."""

    @property
    def replacements(self) -> list[Replacement]:
        return [each for step in self.changes if isinstance(step, changes.ReplaceColumns) for each in step.replacements]


def evolve(stored: Table | None, desired: DesiredTable, settings: StreamSettings, now: datetime) -> Evolution:
    """A column that could take several types takes the narrowest. Pin it first to one that holds its stored values."""
    if stored is None:
        return _create(desired, settings)
    _require_continuity(stored, desired, settings)
    evolution = _evolve_columns(stored, desired, settings, now)
    evolution = _follow_clustering(_follow_primary_key(evolution, desired), desired)
    required = {name for name, column in evolution.table.columns.items() if not column.nullable}
    keys = (*stored.primary_key, *desired.keys, *desired.primary_key)
    evolution = _with_nullable(evolution, [name for name in keys if name in required])
    # Rows load just as well without these, so they are no reason to stop at a frozen table.
    is_tidying = all(isinstance(step, changes.AddPrimaryKey | changes.AllowNulls) for step in evolution.changes)
    return Evolution((), stored) if is_tidying and settings.schema_changes == "freeze" else evolution


def _require_continuity(stored: Table, desired: DesiredTable, settings: StreamSettings) -> None:
    actual_format = "iceberg" if stored.is_iceberg else "native"
    if settings.target_table_format not in (None, actual_format):
        raise ConfigError(
            f"target_table_format is {settings.target_table_format}, but the table {stored.name} is {actual_format}. "
            "Remove that setting, or load into a new table with the table setting."
        )
    if (
        names.VALID_FROM in stored.primary_key
        and names.VALID_FROM not in desired.columns
        and settings.load_method is None
    ):
        raise ConfigError(
            f"The table {stored.name} holds a history, which the default load method would ruin. "
            "Set load_method for its stream: history to go on with it, or another if that is meant."
        )
    lacks_link = any(
        name.startswith(names.SOURCE_KEY_PREFIX) and name not in stored.columns for name in desired.primary_key
    )
    if lacks_link and settings.load_method != "overwrite":
        raise InputError(
            f"its key has changed, so the rows in {stored.name} could no longer be found by their parents. Keep the "
            "old key with key_properties, or load into a new table with the table setting"
        )


def _create(desired: DesiredTable, settings: StreamSettings) -> Evolution:
    table = Table(desired.name, {}, iceberg_version=settings.iceberg_version)
    needed = [each for each in desired.columns.values() if not each.is_optional]
    table = replace(table, columns={each.name: _new_column(table, each, settings) for each in needed})
    table = replace(table, primary_key=_primary_key(desired, table), cluster_by=_cluster_by(desired, table))
    return _with_nullable(Evolution((changes.CreateTable(table),), table), table.primary_key)


def _follow_primary_key(evolution: Evolution, desired: DesiredTable) -> Evolution:
    table, key = evolution.table, desired.primary_key
    is_right = set(table.primary_key) == set(key) and all(each.old.name not in key for each in evolution.replacements)
    # ALTER ICEBERG TABLE has no clause for a primary key.
    if is_right or table.is_iceberg:
        return evolution
    # The old key goes first, since it may name a column that is about to be renamed.
    dropped = [changes.DropPrimaryKey()] if table.primary_key else []
    added = [changes.AddPrimaryKey(key)] if key else []
    columns = {**table.columns, **{name: table.columns[name]._replace(nullable=False) for name in key}}
    return Evolution((*dropped, *evolution.changes, *added), replace(table, primary_key=key, columns=columns))


def _follow_clustering(evolution: Evolution, desired: DesiredTable) -> Evolution:
    table, cluster_by = evolution.table, _cluster_by(desired, evolution.table)
    if not cluster_by or (cluster_by == table.cluster_by and not table.is_clustered_by_expression):
        return evolution
    table = replace(table, cluster_by=cluster_by, is_clustered_by_expression=False)
    return Evolution((*evolution.changes, changes.ClusterBy(cluster_by)), table)


def _with_nullable(evolution: Evolution, keys: Iterable[str]) -> Evolution:
    """A primary key makes its columns NOT NULL, which would refuse rows once the source moves to another key."""
    table = evolution.table
    # Iceberg's identifier fields have to stay required.
    required = tuple(dict.fromkeys(name for name in keys if not (table.is_iceberg and name in table.primary_key)))
    if not required:
        return evolution
    columns = {**table.columns, **{name: table.columns[name]._replace(nullable=True) for name in required}}
    return Evolution((*evolution.changes, changes.AllowNulls(required)), replace(table, columns=columns))


def _evolve_columns(stored: Table, desired: DesiredTable, settings: StreamSettings, now: datetime) -> Evolution:
    added, resized, converted = [], [], []
    for name, each in desired.columns.items():
        if (old := stored.columns.get(name)) is None:
            added += [] if each.is_optional else [_new_column(stored, each, settings)]
            continue
        new_type = possible_types(stored, each, is_key=name in desired.keys)[0]
        if not changes_in_place(stored, old.type, new_type):
            converted.append(converted_column(old, new_type, settings, is_key=name in desired.keys))
        elif new_type != old.type:
            resized.append(old._replace(type=new_type))
    table = replace(stored, columns={**stored.columns, **{each.name: each for each in (*resized, *added)}})
    steps: list[Change] = [changes.ResizeColumns(tuple(resized))] if resized else []
    steps += [changes.AddColumns(tuple(added))] if added else []
    if converted:
        replacing, table = replace_columns(table, converted, desired, now)
        steps.append(replacing)
    return Evolution(tuple(steps), table)


def _new_column(table: Table, desired: DesiredColumn, settings: StreamSettings) -> Column:
    column_type = in_format_of(table, desired.type)
    notes = [desired.comment]
    notes += [comments.UTC] if column_type.kind is Kind.TIMESTAMP_NTZ and settings.timestamp_offsets != "drop" else []
    if desired.is_inferred:
        notes.append(comments.INFERRED)
        notes += [comments.filled_from(desired.path[0] or "")] if names.SEPARATOR in desired.name else []
    return Column(desired.name, column_type, " ".join(filter(None, notes)))


def converted_column(old: Column, new_type: SqlType, settings: StreamSettings, *, is_key: bool) -> Column:
    """The column that replaces an old one. It keeps the comment, but for what that says of its clock."""
    if old.type.kind is new_type.kind:
        return Column(old.name, new_type, old.comment)
    # The dates in a key were never shifted, so later ones must not be either.
    keeps_days = is_key and old.type.kind is Kind.DATE
    is_utc = new_type.kind is Kind.TIMESTAMP_NTZ and settings.timestamp_offsets != "drop" and not keeps_days
    notes = (old.comment.replace(comments.UTC, "").strip(), comments.UTC if is_utc else "")
    return Column(old.name, new_type, " ".join(filter(None, notes)))


def _primary_key(desired: DesiredTable, table: Table) -> tuple[str, ...]:
    has_float = any(table.columns[name].type.kind is Kind.FLOAT for name in desired.primary_key)
    return () if table.is_iceberg and has_float else desired.primary_key


def _cluster_by(desired: DesiredTable, table: Table) -> tuple[str, ...]:
    """An inferred column may not have appeared yet."""
    return desired.cluster_by if all(name in table.columns for name in desired.cluster_by) else ()
