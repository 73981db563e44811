"""The whole text of every form of statement, for names that need every kind of quoting."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path, PurePosixPath

import pytest
from target_snowflake.warehouse.sql.events import Events

from target_snowflake import sql_types
from target_snowflake.convert.batch_stats import BatchStats, KeyRange
from target_snowflake.identifiers import TableName
from target_snowflake.schema import changes, names
from target_snowflake.schema.desired import Method
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.schema.tables import UTC_COMMENT, Column, Table
from target_snowflake.schema.types import in_iceberg
from target_snowflake.sql_types import INTEGER, TEXT, TIMESTAMP, parse_type
from target_snowflake.transport.copy import StagedFiles, copy_into
from target_snowflake.transport.csv import Csv
from target_snowflake.transport.parquet import Parquet
from target_snowflake.warehouse.sql import ddl, history, sessions, show, stages, tables, transactions, upsert
from tests.support.snapshots import GRAMMAR_GAPS, assert_sql_snapshot, grammar_faults

SNAPSHOTS = Path(__file__).with_name("snapshots")

TABLE = TableName("my raw", 'IT\'S "T"')
CHILD = TABLE._replace(table=f"{TABLE.table}__LINES")
WORK = {TABLE: TABLE._replace(table="_SDC_WORK_0"), CHILD: TABLE._replace(table="_SDC_WORK_1")}
KEY, NOTE, PRICE = Column("ORDER ID", INTEGER), Column('A"; --', TEXT), Column("SELECT", parse_type("NUMBER(12,2)"))
FLAG, VERSION = Column(names.DELETED_AT, TEXT), Column(names.TABLE_VERSION, INTEGER)
VALID_FROM = Column(names.VALID_FROM, TIMESTAMP)
LINKS = (Column(names.source_key(KEY.name), INTEGER), Column(names.level_id(0), INTEGER))
TYPES = "BINARY BOOLEAN DATE FLOAT NUMBER(38,10) TIME TIMESTAMP_LTZ TIMESTAMP_NTZ TIMESTAMP_TZ VARCHAR VARIANT"
EVERY_TYPE = [Column(f"A {name}", parse_type(name)) for name in TYPES.split()]
ASCENDING = {KEY.name: KeyRange(1, 9, is_ascending=True)}
REPEATING = {KEY.name: KeyRange(Decimal("-1e2"), Decimal("9.5"), is_ascending=False)}


def spec_of(*columns, method=Method.UPSERT, has_child=False, others=(), **rules):
    periods = (VALID_FROM,) if method is Method.HISTORY else ()
    root = TableSpec(TABLE, (KEY, *columns, *periods), (KEY.name,), others)
    child = TableSpec(CHILD, (*LINKS, Column(names.ITEM_VALUE, TEXT), *periods), tuple(link.name for link in LINKS))
    return LoadSpec((root, child) if has_child else (root,), method, **rules)


def events_of(spec, **stats):
    return Events(spec, BatchStats(**stats), WORK)


def catalog():
    for scope in (TABLE.schema, TABLE, TableName("S", "A\\B")):
        yield show.tables(scope)
        yield from (listing("my db", scope) for listing in (show.columns, show.primary_keys, show.iceberg_tables))
    yield from map(show.file_formats, [("CSV",), ("UTIL", "CSV"), ("DB", "my raw", "it's")])


def schemas_and_grants():
    yield ddl.create_schema(TABLE.schema)
    yield ddl.grant_usage(TABLE.schema, "data-team")
    yield ddl.grant_select(TABLE, "data-team")


def own_tables():
    yield ddl.create_work_table(WORK[TABLE], spec_of(NOTE).file_columns(spec_of(NOTE).root))
    yield ddl.create_side_table(TABLE._replace(table="_SDC_NEXT_1"), [KEY, NOTE])
    yield ddl.drop_table(TABLE._replace(table="_SDC_NEXT_1"))


def table_changes():
    columns = [KEY, NOTE._replace(comment="it's a \\"), *EVERY_TYPE]
    table = Table(TABLE, {column.name: column for column in columns}, (KEY.name, NOTE.name), (NOTE.name,))
    steps = [
        changes.CreateTable(table),
        changes.CreateTable(Table(TABLE, {NOTE.name: NOTE})),
        changes.AddColumns((NOTE,)),
        changes.AddColumns((PRICE, Column("AT", TIMESTAMP, UTC_COMMENT))),
        changes.WidenColumn(PRICE),
        changes.RenameColumn(NOTE.name, f"{NOTE.name}_20240301_1200"),
        changes.CopyColumn(PRICE, NOTE),
        changes.CopyColumn(Column("AT", TIMESTAMP), NOTE),
        changes.CopyColumn(PRICE, NOTE._replace(type=sql_types.VARIANT)),
        changes.DropPrimaryKey(),
        changes.AddPrimaryKey(table.primary_key),
        changes.AllowNulls((KEY.name,)),
        changes.AllowNulls(table.primary_key),
        changes.DropClusteringKey(),
        changes.ClusterBy(table.primary_key),
    ]
    return [ddl.make_change(table, step) for step in steps]


def iceberg_tables():
    for version in (2, 3):
        columns = {each.name: each._replace(type=in_iceberg(each.type, version)) for each in (KEY, *EVERY_TYPE)}
        table = Table(TABLE, columns, (KEY.name,), (KEY.name,) * (version == 3), version)
        yield ddl.make_change(table, changes.CreateTable(table))
    steps = [
        changes.AddColumns((NOTE, Column("RATIO", sql_types.FLOAT))),
        changes.WidenColumn(PRICE),
        changes.RenameColumn(NOTE.name, f"{NOTE.name}_20240301_1200"),
        changes.AllowNulls((NOTE.name,)),
        changes.DropClusteringKey(),
        changes.ClusterBy((KEY.name,)),
    ]
    yield from (ddl.make_change(table, step) for step in steps)


def staging():
    for stage in [("RAW", "_SDC_STAGE"), ("my raw", "a stage")]:
        yield stages.create_temporary_stage(stage)
        yield stages.describe_stage(stage)
        yield stages.put_folder(PurePosixPath("/var/it's [x]"), stage)


def copies():
    plain = StagedFiles(stages.location(("RAW", "_SDC_STAGE"), ""), ("1.csv.gz", "2.csv.gz"), purge=True)
    awkward = StagedFiles(stages.location(("my raw", "S3"), "a folder/"), ("1.csv",), purge=False)
    name = ("DB", "my raw", "it's")
    classic = Csv(name, escape="\\")
    yield copy_into(TABLE, [KEY, NOTE], plain, Csv(), inline=False)
    yield copy_into(TABLE, [KEY, NOTE], awkward, classic, inline=False)
    yield copy_into(TABLE, [KEY, NOTE], awkward, classic, inline=True)
    other = replace(classic, delimiter="\t", line_end="\r\n", enclosure="'", header_lines=1, is_gzipped=False)
    yield copy_into(TABLE, [KEY, NOTE], plain, other, inline=True)
    yield copy_into(TABLE, [*EVERY_TYPE, Column("LIST", parse_type("ARRAY"))], plain, Parquet(name), inline=False)
    yield copy_into(TABLE, [KEY], awkward, Parquet(name), inline=True)


def upserts():
    yield from upsert.upsert(events_of(spec_of(NOTE, PRICE), key_ranges=ASCENDING))
    yield from upsert.upsert(events_of(spec_of(NOTE, PRICE), key_ranges=REPEATING))
    yield from upsert.upsert(events_of(spec_of()))


def hard_deletes():
    yield from upsert.upsert(events_of(spec_of(NOTE, FLAG, hard_delete=True), has_deletes=True))
    yield from upsert.upsert(events_of(spec_of(FLAG, hard_delete=True, others=("OLD",)), has_deletes=True))
    for flag in (FLAG, FLAG._replace(type=TIMESTAMP)):
        yield from (sql for _, sql in tables.delete_flagged(spec_of(flag, has_child=flag is FLAG)))


def partial_records():
    spec = spec_of(NOTE, PRICE, FLAG, is_partial=True)
    return upsert.upsert(events_of(spec, has_deletes=True, absence=(0, 1, 2, 0)))


def many_patterns_of_absence():
    spec = spec_of(*(Column(name, TEXT) for name in "ABCDEF"), is_partial=True)
    return upsert.upsert(events_of(spec, absence=tuple(range(7)), key_ranges=ASCENDING))[1:]


def child_tables():
    whole = events_of(spec_of(has_child=True), key_ranges=ASCENDING)
    yield from upsert.replace_children(whole, whole.spec.children[0], has_rows=True)
    partial = events_of(spec_of(FLAG, has_child=True, is_partial=True), absence=(0, 0, 1))
    yield from upsert.replace_children(partial, partial.spec.children[0], has_rows=False)


def histories():
    yield history.record_versions(events_of(spec_of(NOTE, PRICE, method=Method.HISTORY), key_ranges=ASCENDING))
    spec = spec_of(NOTE, VERSION, method=Method.HISTORY, has_child=True, is_partial=True)
    partial = events_of(spec, absence=(0, 1, 0, 0, 2))
    yield history.record_versions(partial)
    yield history.record_child_versions(partial, spec.children[0])


def refreshes():
    yield tables.insert_all(TABLE, WORK[TABLE], [KEY.name, NOTE.name])
    yield tables.insert_all(TABLE, WORK[TABLE], [KEY.name, NOTE.name], overwrite=True)
    yield tables.delete_all(TABLE)
    for method in Method:
        spec = spec_of(VERSION, method=method, has_child=True)
        yield from (sql for _, sql in tables.retire_versions(spec, 17, datetime(2024, 3, 1, 12)))


def transaction_control():
    yield from (transactions.BEGIN, transactions.CURRENT, transactions.COMMIT)
    yield from (transactions.abort(17), transactions.describe(17), *sessions.end_session(17))


FORMS = [
    *(catalog, schemas_and_grants, own_tables, table_changes, iceberg_tables, staging, copies, upserts, hard_deletes),
    *(partial_records, many_patterns_of_absence, child_tables, histories, refreshes, transaction_control),
]


@pytest.mark.parametrize("form", FORMS)
def test_statements_match_their_snapshot_and_parse(form):
    assert_sql_snapshot(SNAPSHOTS / f"{form.__name__}.sql", form())


@pytest.mark.parametrize("gap", GRAMMAR_GAPS)
def test_each_gap_in_the_grammar_is_still_there(gap):
    statement = next(statement for form in FORMS for statement in form() if gap in statement)

    assert grammar_faults(statement)
