"""When the warehouse is woken, and what it then loads."""

import time

import pytest

from target_snowflake import report
from target_snowflake.commit import coordinator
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


@pytest.mark.parametrize(("awake_seconds", "is_stored_first"), [(60, True), (0, False)])
def test_in_a_pipe_rows_load_without_a_state_and_a_late_one_wakes_nothing(
    loopback, monkeypatch, awake_seconds, is_stored_first
):
    monkeypatch.setattr(coordinator, "AUTO_SUSPEND_SECONDS", awake_seconds)
    run = Run(parse(loopback.settings | {"batch_wait_limit_seconds": 0.05}))

    def source():
        yield chunk(tap.schema(), tap.record({"id": 1}))
        yield from silence_until(lambda: any(each.inserted for each in run.report.tables.values()))
        yield chunk(tap.state(1))
        yield from silence_until(lambda: run.report.state)
        assert ("_SDC_STATE" in loopback.all_tables()) == is_stored_first

    run.execute(source())
    assert loopback.rows("STATE", "_SDC_STATE") == [("1",)]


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


def test_set_aside_values_that_fill_a_batch_load_with_their_rows(local):
    records = tap.records({"id": 1, "at": "0000-00-00"}, {"id": 2, "at": "0000-00-00"})
    local.load([tap.schema({"at": tap.TIMESTAMP}), *records], batch_size_rows=1)
    assert len(local.rows()) == len(local.rows(table="_SDC_REJECTED")) == 2


def test_a_full_batch_does_not_part_the_interleaved_records_of_a_shared_table(local):
    schemas = [tap.schema({"n": tap.INTEGER}, stream=stream) for stream in "ab"]
    records = [tap.record({"id": 1, "n": number}, stream=stream) for number, stream in enumerate("aba")]
    Run(parse(local.settings | {"table": "items"}), limits=Limits(batch_bytes=1)).execute([chunk(*schemas, *records)])
    assert local.rows() == [(1, 2)]


def test_the_file_of_a_batch_message_stays_until_its_rows_are_committed(local, tmp_path):
    run, file = Run(parse(local.settings | {"batch_size_rows": 2})), tmp_path / "rows.jsonl"
    file.write_text('{"id": 3}\n')

    def source():
        yield chunk(tap.schema(), *tap.records({"id": 1}, {"id": 2}), tap.state(1))
        yield from silence_until(lambda: run.report.state)
        yield chunk({"type": "BATCH", "stream": "items", "encoding": {"format": "jsonl"}, "manifest": [file.as_uri()]})
        yield None
        assert file.exists()

    run.execute(source())
    assert (len(local.rows()), file.exists()) == (3, False)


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
