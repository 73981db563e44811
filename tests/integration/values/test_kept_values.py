"""A value that does not load unchanged is kept exactly in `_SDC_REJECTED`, with what finds its row again."""

import math
from datetime import date, datetime, time
from decimal import Decimal

from tests.support.columns import assert_land, create_table, kept_values, landed
from tests.support.tap import (
    DATE,
    INTEGER,
    NUMBER,
    TEXT,
    TIME,
    TIMESTAMP,
    exact_json,
    nullable,
    record,
    records,
    schema,
    verbatim,
)

DECLARED = {
    "ratio": NUMBER,
    "cents": nullable("number", multipleOf=Decimal("0.01")),
    "stamp": TIMESTAMP,
    "day": DATE,
    "clock": TIME,
    "note": TEXT,
    "cell": {"anyOf": [TIMESTAMP, TEXT]},
    "whole": INTEGER,
}
# The property, the value as JSON text, and what loads.
KEPT = [
    ("ratio", "123456789012345678.91", 1.2345678901234568e17),
    ("ratio", "9007199254740993", 2.0**53),
    ("ratio", '"0.1234567890123456789"', 0.12345678901234568),
    ("ratio", "-1e400", -math.inf),
    ("ratio", "1e-400", 0.0),
    ("cents", "NaN", None),
    ("cents", '"-Infinity"', None),
    ("stamp", '"0001-01-01T00:00:00+01:00"', datetime.min),
    ("stamp", '"9999-12-31T23:00:00-08:00"', datetime(9999, 12, 31, 23)),
    ("stamp", '"2024-03-01T00:00:00.0000000001Z"', datetime(2024, 3, 1)),
    *(("stamp", f'"{digits}"', None) for digits in ("202403011530", "2024030115", "0000000000012345", "86400")),
    ("stamp", '"4200000000"', None),
    ("day", '"2024-03-01T23:30:00-08:00"', date(2024, 3, 1)),
    ("clock", '"2024-03-01T13:30:00"', time(13, 30)),
    ("note", '"a\\ud800b"', "a\ufffdb"),
    ("cell", '"Q3 2024"', None),
    ("cell", '"01/02/2024"', None),
    ("whole", '{"a":1.50}', None),
    ("whole", "[1]", None),
]


def test_each_loads_as_near_as_it_can_and_is_kept_and_counted(local):
    rows = [{"id": key, name: verbatim(text)} for key, (name, text, _) in enumerate(KEPT)]
    log = local.load([schema(DECLARED), *records(*rows)], data_flattening_max_level=1).log

    stored = local.query("SELECT * FROM PUBLIC.ITEMS ORDER BY id")
    assert [(name, text, row[name.upper()]) for (name, text, _), row in zip(KEPT, stored, strict=True)] == KEPT
    assert local.rows("record, column_name, loaded_value IS NULL", "_SDC_REJECTED") == sorted(
        (f'{{"id":{key},"{name}":{text}}}', name.upper(), loaded is None)
        for key, (name, text, loaded) in enumerate(KEPT)
    )
    assert local.rows("DISTINCT _sdc_load_id", "_SDC_REJECTED") == local.rows("DISTINCT load_id", "_SDC_LOADS")
    assert f"{len(KEPT)} set aside" in log


def test_a_float_in_any_of_its_own_spellings_is_not_kept(local):
    texts = ["0.1", "0.10000000000000001", "0.1000000000000000055511", "1.10000002384185791", "1E+22", "4.94e-324"]
    texts += ["0.300000000000000000000", "9007199254740992", "1.2345678901234568e17", "123456789012345680"]
    sql_server_float = nullable("number", multipleOf=Decimal("1e-17"))
    assert_land(local, sql_server_float, [(verbatim(text), float(text)) for text in texts], on_bad_value="fail")


def test_a_float_that_the_user_chose_rounds_in_silence(local):
    assert landed(local, TEXT, [2**53 + 1], column_types={"v": "FLOAT"}, on_bad_value="fail") == [2.0**53]


def test_a_keyless_row_is_found_by_the_whole_record_as_loaded(local):
    row = {"id": 1, "day": "0000-00-00", "ratio": 2**53 + 1, "note": "x"}
    local.load([schema(DECLARED, keys=[]), record(row)], primary_key_required=False)

    (_, _, of_day), (_, _, of_ratio) = kept_values(local)
    assert of_ratio == row | {"day": None}
    assert of_day | {"ratio": float(of_day["ratio"])} == row | {"ratio": 2.0**53}


def test_the_all_zero_date_in_a_key_finds_the_old_targets_row(local):
    earlier = "INSERT INTO PUBLIC.ITEMS VALUES ('9999-12-31 23:59:59.999999', 'old')"
    create_table(local, "id TIMESTAMP_NTZ, note TEXT", earlier)
    local.load([schema({"id": TIMESTAMP, "note": TEXT}), record({"id": "0000-00-00 00:00:00", "note": "new"})])

    assert local.rows() == [(datetime.max, "new")]
    assert kept_values(local) == [("ITEMS", "ID", {"id": "0000-00-00 00:00:00"})]


def test_of_a_key_repeated_in_an_object_the_last_counts(local):
    declared = schema({"o": nullable("object"), "n": INTEGER})
    row = '{"id":1,"n":1,"n":2,"o":{"a":1,"in":[{"b":1,"b":0.10000000000000000001}],"a":2}}'
    for method in ("append", "upsert"):
        local.load([declared, record(verbatim(row))], load_method=method, table=method)

        ((n, text),) = local.rows("n, o", method.upper())
        assert (n, exact_json(text)) == (2, {"a": 2, "in": [{"b": Decimal("0.10000000000000000001")}]})
        assert text.count('"a"') == 1
