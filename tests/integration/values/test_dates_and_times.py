"""Dates, times and timestamps."""

from datetime import UTC, date, datetime, time

import pytest

from tests.support.columns import assert_land, column_of, create_table, landed, stored_table
from tests.support.tap import DATE, TIME, TIMESTAMP, record, schema

EVENING = datetime(2024, 2, 29, 20)
WITH_OFFSET = "2024-03-01T01:30:00+05:30"
WALL_CLOCK = datetime(2024, 3, 1, 1, 30)


def test_timestamps_land_in_utc_from_any_certain_spelling(local):
    evenings = [
        *("2024-02-29T20:00:00Z", "2024-02-29t20:00:00z", "2024-02-29 20:00:00", "2024-02-29T20:00", "2024-02-29 20"),
        *(WITH_OFFSET, "2024-03-01T01:30:00+0530", "2024-02-29 21:00:00+01", "2024-02-29 12:00:00.000 -0800"),
        *("2024-02-29T20:53:28+00:53:28", "2024-02-29 20:00:00 UTC", "2024-02-29T21:00:00+01:00[Europe/Berlin]"),
        *("20240229T200000Z", "20240229200000", "2024-W09-4T20:00", "2024-060T20:00", " 2024/2/29 8:00 PM "),
        *("Thu, 29 Feb 2024 20:00:00 GMT", "Thu, 29 Feb 2024 15:00:00 EST", "Thu, 29 Feb 2024 09:00:00 PM +0100"),
        *("29-FEB-2024 20:00:00", "Thu Feb 29 20:00:00 +0000 2024", "February 29, 2024 at 8:00 pm"),
        *("02/29/2024 20:00:00", "29.02.2024 20:00"),
        *(1709236800, "1709236800", 1709236800000, "1709236800000000", 1709236800000000000, 1709236800.0),
        *("/Date(1709236800000)/", "/Date(1709236800000+0100)/", "\\/Date(1709236800000)\\/"),
    ]
    others = [
        ("2024-02-29", datetime(2024, 2, 29)),
        ("2024-02-29T24:00:00", datetime(2024, 3, 1)),
        ("2024-02-29T21:00:00,25+01:00", EVENING.replace(microsecond=250_000)),
        ("0001-01-01T00:00:00+00:00", datetime.min),
        ("9999-12-31T23:59:59.999999Z", datetime.max),
        (-1.5, datetime(1969, 12, 31, 23, 59, 58, 500_000)),
        ("", None),
    ]
    assert_land(local, TIMESTAMP, [(each, EVENING) for each in evenings] + others)
    assert "UTC" in stored_table(local).columns["V"].comment


def test_nine_decimals_of_a_second_reach_the_warehouse(local):
    create_table(local, "id NUMBER, v TIMESTAMP_NTZ")
    # The local warehouse keeps six, and says so when a file has more.
    outcome = local.load(column_of(TIMESTAMP, ["2024-03-01T01:30:00.000000001+05:30"]), timestamp_offsets="utc")

    assert "microsecond" in outcome.log
    assert local.rows("v") == [(EVENING,)]


def test_dates_are_never_shifted(local):
    firsts = ["2024-03-01", "2024-03-01T23:30:00-08:00", "2024/03/01", "01-Mar-2024", "20240301", "Mar 1st, 2024"]
    assert_land(local, DATE, [*((each, date(2024, 3, 1)) for each in firsts), ("0001-01-01", date.min), ("", None)])


def test_times_are_never_shifted(local):
    clocks = [(each, time(13, 30)) for each in ("13:30:00", "13:30", "1:30 PM", "13:30:00+05:30", "13:30:00Z")]
    assert_land(local, TIME, [*clocks, ("12:00 am", time()), ("9:05:00.5", time(9, 5, 0, 500_000)), ("", None)])


@pytest.mark.parametrize(("order", "expected"), [("mdy", date(2024, 1, 2)), ("dmy", date(2024, 2, 1))])
def test_date_order_says_which_comes_first(local, order, expected):
    assert landed(local, DATE, ["01/02/2024", "1-2-2024", "01.02.2024"], date_order=order) == [expected] * 3


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        ("01/02/2024", {}, "set date_order"),
        ("13/02/2024", {"date_order": "mdy"}, "not in the order that date_order gives"),
        ("1 März 2024", {}, "send ISO 8601"),
    ],
)
def test_a_real_date_that_cannot_be_read_stops_the_run(local, text, settings, words):
    error = local.fail(column_of(DATE, [text]), **settings).error

    assert words in error
    assert "line 2" in error


@pytest.mark.parametrize("kind", ["TIMESTAMP_TZ", "TIMESTAMP_LTZ"])
def test_zoned_columns_always_get_the_true_instant(local, kind):
    sent = [WITH_OFFSET, "2024-02-29T20:00:00", "2024-02-29T20:53:28+00:53:28", "2024-02-29 21:00:00+01"]
    values = landed(local, TIMESTAMP, sent, timestamp_type=kind, timestamp_offsets="drop")

    assert values == [EVENING.replace(tzinfo=UTC)] * 4
    assert stored_table(local).columns["V"].type.kind == kind


def test_another_loaders_column_keeps_wall_clock_time_and_the_log_says_so_once(local):
    create_table(local, "id NUMBER, theirs TIMESTAMP_NTZ")
    row = record({"id": 1, "theirs": WITH_OFFSET, "ours": WITH_OFFSET})
    messages = [schema({"theirs": TIMESTAMP}), schema({"theirs": TIMESTAMP, "ours": TIMESTAMP}), row]

    for _ in range(2):
        assert local.load(messages).log.count("wall-clock") == 1
        assert local.rows() == [(1, WALL_CLOCK, EVENING)]
    local.load(messages, timestamp_offsets="drop")
    assert local.rows() == [(1, WALL_CLOCK, WALL_CLOCK)]
    local.load(messages, timestamp_offsets="utc")
    assert local.rows() == [(1, EVENING, EVENING)]
