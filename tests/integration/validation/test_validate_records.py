import math
from decimal import Decimal

import pytest

from tests.support.tap import NUMBER, TEXT, nullable, record, records, schema, state, verbatim

PRICE = nullable("number", multipleOf=0.01, maximum=100, exclusiveMaximum=True)


def test_what_the_loader_reads_as_valid_passes(local):
    rows = [{"id": 1, "price": 0.1 + 0.2, "x": verbatim("Infinity")}, {"id": 2, "price": Decimal.from_float(99.99)}]
    local.load([schema({"price": PRICE, "x": NUMBER}), *records(*rows)], validate_records=True)

    assert local.rows() == [(1, Decimal("0.30"), math.inf), (2, Decimal("99.99"), None)]


# For each format, values that pass and one that does not.
FORMATS = {
    "email": (["a@b.example", "@", "two words@x"], "secret"),
    "idn-email": (["é@é"], "secret"),
    "ipv4": (["192.0.2.1", "192.000.002.001"], "192.0.2.256"),
    "ipv6": (["2001:db8::1", "::ffff:192.0.2.1"], "2001:db8::1%eth0"),
    "hostname": (["a-.example.", "a..b", "a"], "under_score.example"),
    "regex": (["(?P<name>a)+", "[[a]"], "(secret"),
    "date": (["2024-02-29", "2024-3-1"], "2023-02-29"),
    "time": (["23:59:59", "1:2:3", "12:00:00.123456", "12:00:00+02:00"], "24:00:00"),
}


def test_values_that_meet_their_format_pass_and_other_formats_are_not_checked(local):
    passing = {name: values for name, (values, _) in FORMATS.items()}
    passing |= {name: ["not one"] for name in ("date-time", "uri", "uuid", "singer.decimal")}
    nested = nullable("object", properties={name: nullable("string", format=name) for name in passing})
    rows = [{"id": 1, "nested": {name: value}} for name, values in passing.items() for value in [*values, None]]

    local.load([schema({"nested": nested}), *records(*rows)], validate_records=True)


@pytest.mark.parametrize("name", FORMATS)
def test_a_value_that_breaks_its_format_stops_the_run(local, name):
    _, value = FORMATS[name]
    messages = [schema({"format": nullable("string", format=name)}), record({"id": 1, "format": value})]

    outcome = local.fail(messages, validate_records=True)

    assert f"line 2 fails validate_records: the value of 'format' does not meet format \"{name}\"" in outcome.error
    assert value not in outcome.log


def test_an_invalid_record_stops_the_run_only_when_asked(local):
    messages = [schema({"name": nullable("string", maxLength=2)}), *records({"id": 1}, {"id": 2, "name": "secret"})]
    outcome = local.fail([*messages, state({"n": 1})], streams={"items": {"validate_records": True}})

    assert (
        "Stream 'items', line 3 fails validate_records: the value of 'name' does not meet maxLength 2" in outcome.error
    )
    assert (outcome.exit_code, outcome.states) == (3, [])
    assert "secret" not in outcome.log

    local.load(messages, streams={"others": {"validate_records": True}})
    assert local.rows("id") == [(1,), (2,)]


def test_each_record_meets_the_schema_that_came_last_before_it(local):
    loose, strict = (schema({"n": nullable("integer", maximum=most)}) for most in (9, 1))
    messages = [loose, record({"id": 1, "n": 5}), strict, record({"id": 2, "n": 1}), record({"id": 3, "n": 5})]

    assert "line 5" in local.fail(messages, validate_records=True).error


def test_worker_processes_validate_too(local):
    rows = [{"id": number, "filler": "x" * 5000, "price": 100 * (number == 2000)} for number in range(2400)]
    outcome = local.fail([schema({"price": PRICE, "filler": TEXT}), *records(*rows)], validate_records=True)

    assert "line 2002 fails validate_records: the value of 'price' does not meet exclusiveMaximum 100" in outcome.error
