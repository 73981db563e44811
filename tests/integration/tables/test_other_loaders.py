"""Tables that other loaders made carry on, with no column renamed needlessly."""

from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pytest

from tests.support.columns import create_table, stored_table, types_of
from tests.support.tap import BOOLEAN, DATE, DELETED, INTEGER, OBJECT, TEXT, TIME, TIMESTAMP, nullable, record, schema

PROPERTIES = {
    "price": nullable("number", multipleOf=0.01),
    "exact": nullable("string", format="singer.decimal", decimal={"precision": 12, "scale": 2}),
    "day": DATE,
    "stamp": TIMESTAMP,
    "clock": TIME,
    "paid": BOOLEAN,
    "attrs": OBJECT,
    "octets": nullable("string", format="binary"),
    "code": nullable("string", maxLength=5),
    "uid": nullable("string", format="uuid"),
    "score": nullable("number", "string"),
    "note": TEXT,
    "_sdc_deleted_at": TIMESTAMP,
}
ROW = {
    "id": 1,
    "price": 1.25,
    "exact": "2.50",
    "day": "2024-03-01",
    "stamp": "2024-03-01T01:30:00+05:30",
    "clock": "13:30:00",
    "paid": True,
    "attrs": {"a": 1},
    "octets": "ff",
    "code": "abc",
    "uid": "00000000-0000-4000-8000-000000000001",
    "score": 3,
    "note": "new",
}
COMMON = """price FLOAT, clock TIME, paid BOOLEAN, attrs VARIANT, score FLOAT, note VARCHAR,
    _sdc_extracted_at TIMESTAMP_NTZ, _sdc_batched_at TIMESTAMP_NTZ"""
WALL_CLOCK, INSTANT = datetime(2024, 3, 1, 1, 30), datetime(2024, 2, 29, 20, tzinfo=UTC)
LOADERS = {
    "the old target before 1.2": (
        "exact TEXT, day TEXT, stamp TIMESTAMP_NTZ, octets TEXT, code TEXT, uid TEXT, _sdc_deleted_at TEXT",
        ("2.50", "2024-03-01", WALL_CLOCK),
    ),
    "FastSync": (
        "exact FLOAT, day TIMESTAMP_NTZ, stamp TIMESTAMP_NTZ, octets BINARY, code TEXT, uid TEXT, _sdc_deleted_at TEXT",
        (2.5, datetime(2024, 3, 1), WALL_CLOCK),
    ),
    "Meltano's target": (
        """exact NUMBER(12,2), day DATE, stamp TIMESTAMP_TZ, octets BINARY, code VARCHAR(5), uid UUID,
        _sdc_deleted_at TIMESTAMP_NTZ, _sdc_received_at TIMESTAMP_NTZ, _sdc_sequence NUMBER,
        _sdc_table_version NUMBER, _sdc_sync_started_at NUMBER""",
        (Decimal("2.5"), datetime(2024, 3, 1).date(), INSTANT),
    ),
}


@pytest.mark.parametrize(("columns", "expected"), LOADERS.values(), ids=LOADERS)
def test_the_table_keeps_its_columns_and_takes_updates_and_deletes(local, columns, expected):
    earlier = "INSERT INTO PUBLIC.ITEMS (id, note) VALUES (1, 'old'), (2, 'old')"
    create_table(local, f"id NUMBER NOT NULL, {COMMON}, {columns}, PRIMARY KEY (id)", earlier)
    before = types_of(local)
    local.load([schema(PROPERTIES), record(ROW), record({"id": 2} | DELETED)], add_metadata_columns=True)

    assert types_of(local) == before
    assert stored_table(local).columns["ID"].nullable
    assert local.rows("id, note, price, exact, day, stamp, _sdc_deleted_at IS NULL") == [
        (1, "new", 1.25, *expected, True),
        (2, "old", None, None, None, None, False),
    ]


def test_hard_delete_clears_rows_flagged_earlier_but_not_those_with_an_empty_flag(local):
    earlier = "INSERT INTO PUBLIC.ITEMS VALUES (1, '2020-01-01'), (2, ''), (3, NULL)"
    create_table(local, "id NUMBER, _sdc_deleted_at TEXT", earlier)
    local.load([schema(), record({"id": 4})], hard_delete=True)

    assert local.rows("id") == [(2,), (3,), (4,)]


def test_force_precision_columns_replaces_a_float_but_not_a_key(local):
    create_table(local, "id FLOAT, exact FLOAT")
    local.load([schema(dict.fromkeys(["id", "exact"], PROPERTIES["exact"]))], force_precision_columns=True)

    assert types_of(local).items() >= {"ID": "FLOAT", "EXACT": "NUMBER(12,2)"}.items()


def test_child_tables_hold_the_key_as_their_parent_does(local):
    create_table(local, "id TEXT")
    local.load(
        [schema({"tags": nullable("array", items=INTEGER)}), record({"id": "a", "tags": [1]})], child_tables=True
    )

    assert local.rows("*", "ITEMS__TAGS") == [("a", 0, 1)]


@pytest.mark.parametrize(("method", "rows"), [("upsert", [(1,), (2**40,)]), ("append", [(1,), (1,), (2**40,)])])
def test_a_key_that_duckdb_enforces_gives_way_like_one_in_snowflake(local, method, rows):
    with duckdb.connect(local.path) as file:
        file.execute("CREATE SCHEMA public; CREATE TABLE public.items (id INTEGER PRIMARY KEY)")
        file.execute("INSERT INTO public.items VALUES (1)")

    local.load([schema(), record({"id": 1}), record({"id": 2**40})], load_method=method)

    assert local.rows("id") == rows


@pytest.mark.parametrize(("column", "keys"), [("TEXT", ["1.5"]), ("VARCHAR(134217728)", ["1.5", "1.50"])])
def test_a_text_key_that_the_old_target_filled_goes_on_getting_its_spelling(local, column, keys):
    create_table(local, f"id {column}", "INSERT INTO PUBLIC.ITEMS VALUES ('1.5')")
    local.load([schema({"id": TEXT}), record({"id": Decimal("1.50")})])

    assert [key for (key,) in local.rows()] == keys
