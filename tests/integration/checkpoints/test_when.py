"""When the warehouse is woken, and what it then loads."""

import time

import pytest

from target_snowflake import report
from target_snowflake.config import parse
from target_snowflake.limits import Limits
from target_snowflake.run import Run
from tests.support import tap
from tests.support.free_warehouse import needs_warehouse
from tests.support.tap import chunk

PIPELINEWISE = {"query_tag": '{"ppw_component": "tap-x"}'}
OTHER = [tap.schema(stream="other"), tap.record({"id": 1}, stream="other")]


def silence_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
        yield None


def computed(server):
    return [each.sql for each in server.statements if needs_warehouse(each.sql)]


def test_files_are_uploaded_all_along_and_nothing_loads_by_count(loopback, server):
    def source():
        yield chunk(tap.schema(), *tap.records(*({"id": number} for number in range(120_000))), tap.state(1))
        yield from silence_until(lambda: server.uploads)
        assert not computed(server)

    run = Run(parse(loopback.settings), limits=Limits(file_bytes=1000, workers=0))
    run.execute(source())
    assert loopback.rows("COUNT(*)") == [(120_000,)]
    assert (run.report.state, run.report.wakings) == ("1", 1)


@pytest.mark.parametrize(
    ("settings", "limits"), [({"batch_wait_limit_seconds": 0.05}, Limits()), ({}, Limits(waiting_bytes=1))]
)
def test_age_or_size_loads_all_tables_together_while_the_tap_is_silent(loopback, settings, limits):
    run = Run(parse(loopback.settings | settings), limits=limits)

    def source():
        yield chunk(tap.schema(), *OTHER, tap.record({"id": 1}), tap.state(1))
        yield from silence_until(lambda: run.report.state)
        assert loopback.rows() == loopback.rows(table="OTHER") == [(1,)]
        assert set(loopback.rows("OUTCOME, CHECKPOINTS", "_SDC_LOADS")) == {("unfinished", 1)}

    run.execute(source())
    assert set(loopback.rows("OUTCOME, CHECKPOINTS", "_SDC_LOADS")) == {("succeeded", 2)}


def test_a_checkpoint_cuts_the_rows_at_the_last_state(loopback):
    run = Run(parse(loopback.settings | {"primary_key_required": False}), limits=Limits(waiting_bytes=500))
    many = tap.records(*({"id": number * 7919} for number in range(1, 400)))

    def source():
        yield chunk(tap.schema(keys=()), *many, tap.state(1), tap.record({"id": 0}))
        yield from silence_until(lambda: run.report.state)
        assert len(loopback.rows()) == len(many)

    run.execute(source())
    assert len(loopback.rows()) == len(many) + 1


def test_in_a_pipe_rows_without_a_state_load_when_due_and_a_late_state_is_stored_before_it_is_printed(loopback):
    run = Run(parse(loopback.settings | {"batch_wait_limit_seconds": 0.05}))

    def source():
        yield chunk(tap.schema(), tap.record({"id": 1}))
        yield from silence_until(lambda: any(each.inserted for each in run.report.tables.values()))
        yield chunk(tap.state(1))
        yield from silence_until(lambda: run.report.state)
        assert loopback.rows("STATE", "_SDC_STATE") == [("1",)]

    run.execute(source())


def test_states_without_rows_are_printed_and_wake_no_warehouse(loopback, server):
    outcome = loopback.load([tap.schema(), tap.state(1)])
    assert outcome.states == [1]
    assert "The warehouse was not woken." in outcome.log
    assert not computed(server)


def test_batch_size_rows_loads_that_table_alone(loopback):
    run = Run(parse(loopback.settings | {"batch_size_rows": 2}))

    def source():
        yield chunk(tap.schema(), *OTHER, *tap.records({"id": 1}, {"id": 2}), tap.state(1))
        yield from silence_until(lambda: any(each.inserted for each in run.report.tables.values()))
        assert (len(loopback.rows()), loopback.rows(table="OTHER"), run.report.state) == (2, [], None)

    run.execute(source())


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        (PIPELINEWISE | {"batch_size_rows": 20_000}, None),
        (PIPELINEWISE | {"batch_size_rows": 20_001}, 20_001),
        (PIPELINEWISE | {"streams": {"*": {"batch_size_rows": 20_000}}}, 20_000),
        ({"batch_size_rows": 20_000}, 20_000),
    ],
)
def test_the_batch_size_that_pipelinewise_writes_by_itself_counts_as_unset(local, settings, size):
    assert parse(local.settings | settings).for_stream("items").batch_size_rows == size


def test_the_summary_counts_a_waking_after_each_pause(local, monkeypatch):
    monkeypatch.setattr(report, "AUTO_SUSPEND_SECONDS", 0.05)
    run = Run(parse(local.settings | {"batch_size_rows": 1}))

    def source():
        yield chunk(tap.schema(), tap.record({"id": 1}), tap.state(1))
        yield from silence_until(lambda: run.report.state)
        time.sleep(0.05)

    run.execute(source())
    assert run.report.wakings == 2
    assert "The warehouse was woken once, and ran for" in local.load([tap.schema(), tap.record({"id": 1})]).log
