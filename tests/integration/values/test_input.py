"""The ways that taps and editors write JSON Lines, and input that cannot be loaded."""

import codecs

import pytest

from tests.support.kills import watched
from tests.support.tap import TEXT, as_input, record, records, schema, state, verbatim

MESSAGES = [schema({"v": TEXT}), *records({"id": 1, "v": "a\r\nb"}, {"id": 2, "v": "é"}), state({"n": 2})]
PLAIN = as_input(MESSAGES)
SAVED = {
    "CRLF, a byte order mark and no last newline": codecs.BOM_UTF8 + PLAIN.replace(b"\n", b"\r\n").rstrip(),
    "blank lines and padding": b"\n" + PLAIN.replace(b"\n", b" \n\t\n\r\n  "),
    "any letter case": as_input(message | {"type": message["type"].title()} for message in MESSAGES),
    "keys reversed, and some unknown": as_input(dict(reversed(each.items()), tap="x") for each in MESSAGES),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_any_way_of_saving_the_input_gives_the_same_rows(local, saved):
    assert local.load(saved).states == [{"n": 2}]
    assert local.rows() == [(1, "a\r\nb"), (2, "é")]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"type": "RECORD", "stream"', "not one whole JSON message"),
        ({"type": "LOG"}, "unknown message type 'LOG'"),
        (record({"id": 1}, stream="early"), "before any SCHEMA"),
        (record([1]), "is not an object"),
        (record({"id": 1, "v": verbatim("[" * 300 + "]" * 300)}), "limit of 200 levels of nesting"),
    ],
)
def test_a_line_that_cannot_be_loaded_stops_the_run_by_its_number(local, line, words):
    outcome = local.fail([MESSAGES[0], "", line, state({"n": 1})])

    assert "line 3" in outcome.error
    assert words in outcome.error
    assert outcome.states == []


def test_a_repeated_schema_costs_no_statement(loopback, server):
    loopback.load(MESSAGES)
    costs = []
    for messages in (MESSAGES, [line for message in MESSAGES for line in (MESSAGES[0], message)]):
        server.statements.clear()
        loopback.load(messages)
        costs.append(len(server.statements))

    assert costs[0] == costs[1]


def test_too_many_streams_are_refused_by_name(local, monkeypatch):
    monkeypatch.setattr("target_snowflake.streams.MAX_STREAMS", 2)

    assert "line 3 goes past the limit of 2 streams" in local.fail([schema(stream=name) for name in "abc"]).error


def test_null_is_no_state(local):
    assert local.load([state({"n": 1}), state(None)]).stdout == '{"n":1}\n'


def test_an_empty_name_is_no_key(local):
    local.load([schema(keys=[""]), *records({"id": 1}, {"id": 1})], primary_key_required=False)

    assert local.rows() == [(1,), (1,)]


def test_a_schema_in_another_order_costs_no_statement(local):
    forwards, backwards = schema({"a": TEXT, "b": TEXT}), schema({"b": TEXT, "a": TEXT})
    local.load([forwards])
    costs = []
    for second in (forwards, backwards):
        with watched() as statements:
            local.load([forwards, record({"id": 1, "a": "a"}), second, record({"id": 2, "a": "a"})], audit=False)
        costs.append(len(statements))

    assert (costs[0], local.rows()) == (costs[1], [(1, "a", None), (2, "a", None)])
