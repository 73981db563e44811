"""A stop names every way out, and each of them works."""

import shutil
from datetime import date
from decimal import Decimal

import pytest

from tests.support.columns import kept_values
from tests.support.tap import DATE, INTEGER, NUMBER, TEXT, nullable, record, schema

SET_ASIDE = "on_bad_value to set_aside", {"on_bad_value": "set_aside"}
AS_TEXT = "'V' the type VARCHAR in column_types", {"column_types": {"V": "VARCHAR"}}
# The schema, a stored value, the value that stops the run, the settings, and each way out with both values afterwards.
STOPS = {
    "a date that needs a guess": (
        *(DATE, "2024-03-01", "01/02/2024", {}),
        [
            (SET_ASIDE, [date(2024, 3, 1), None]),
            (AS_TEXT, ["2024-03-01", "01/02/2024"]),
            (("date_order", {"date_order": "dmy"}), [date(2024, 3, 1), date(2024, 2, 1)]),
        ],
    ),
    "fail": (
        *(NUMBER, 0.5, 2**53 + 1, {"on_bad_value": "fail"}),
        [(SET_ASIDE, [0.5, 2.0**53]), (AS_TEXT, ["0.5", str(2**53 + 1)])],
    ),
    "a pin": (
        *(NUMBER, 1, 0.125, {"column_types": {"v": "NUMBER(5,2)"}}),
        [(SET_ASIDE, [1, None]), (AS_TEXT, ["1", "0.125"])],
    ),
    "freeze": (
        *(INTEGER, 1, 0.5, {"schema_changes": "freeze"}),
        [(SET_ASIDE, [1, None]), (("schema_changes to evolve", {"schema_changes": "evolve"}), [1, Decimal("0.5")])],
    ),
}


def after_each(local, error, ways_out):
    """Yields the settings of each way out, with the warehouse as the stop left it."""
    stopped = shutil.copy(local.path, local.folder / "stopped.duckdb")
    for (words, settings), expected in ways_out:
        assert words in error
        shutil.copy(stopped, local.path)
        yield settings, expected


@pytest.mark.parametrize(("declared", "stored", "value", "settings", "ways_out"), STOPS.values(), ids=STOPS)
def test_past_a_bad_value(local, declared, stored, value, settings, ways_out):
    local.load([schema({"v": declared}), record({"id": 1, "v": stored})], **settings)
    messages = [schema({"v": declared}), record({"id": 2, "v": value})]

    for remedy, expected in after_each(local, local.fail(messages, **settings).error, ways_out):
        local.load(messages, **settings | remedy)
        assert [each for _, each in local.rows("id, v")] == expected
        assert kept_values(local) == [("ITEMS", "V", {"id": 2, "v": value})] * ("on_bad_value" in remedy)


def test_past_a_bad_key(local):
    declared = schema({"code": TEXT})
    local.load([declared, record({"id": 1, "code": "a"})])
    messages = [declared, record({"id": 1.5, "code": "b"})]
    ways_out = [
        (("'ID' the type VARCHAR in column_types", {"column_types": {"ID": "VARCHAR"}}), ["1", "1.5"]),
        (("another key with key_properties", {"key_properties": ["code"]}), [1, 1.5]),
        (("primary_key_required set to false", {"key_properties": [], "primary_key_required": False}), [1, 1.5]),
    ]

    for remedy, expected in after_each(local, local.fail(messages).error, ways_out):
        local.load(messages, **remedy)
        assert [key for (key,) in local.rows("id")] == expected


def test_past_a_key_that_changes_type(local):
    local.load([schema(), record({"id": 1})])
    messages = [schema({"id": TEXT}), record({"id": "1"}), record({"id": "2"})]
    ways_out = [
        (("keep NUMBER(38,0) with column_types", {"column_types": {"id": "NUMBER(38,0)"}}), [1, 2]),
        (("give it VARCHAR(134217728) in column_types", {"column_types": {"id": "VARCHAR(134217728)"}}), ["1", "2"]),
        (("the table setting", {"table": "other"}), [1]),
    ]

    for remedy, expected in after_each(local, local.fail(messages).error, ways_out):
        local.load(messages, **remedy)
        assert [key for (key,) in local.rows("id")] == expected


def test_past_a_bad_value_in_a_child_table(local):
    messages = [schema({"sizes": nullable("array", items=INTEGER)}), record({"id": 1, "sizes": [1, "XL"]})]
    assert "'SIZES.VALUE' the type VARCHAR in column_types" in local.fail(messages, child_tables=True).error

    local.load(messages, child_tables=True, column_types={"SIZES.VALUE": "VARCHAR"})
    assert local.rows("value", "ITEMS__SIZES") == [("1",), ("XL",)]
