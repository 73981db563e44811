"""Input that is large enough to be converted in worker processes."""

import psutil
import pytest

from target_snowflake.limits import cores
from target_snowflake.sources.chunks import CHUNK_BYTES
from tests.support.tap import INTEGER, TEXT, activate_version, record, schema, state

pytestmark = pytest.mark.skipif(cores() < 2, reason="one core gets no workers")

FILLER = "x" * 1000
PER_CHUNK = CHUNK_BYTES // len(FILLER)
KEYS = 1000


def rows(start, stop, **more):
    return [record({"id": n % KEYS, "turn": n, "filler": FILLER} | more) for n in range(start, stop)]


def declared(**more):
    return schema({"turn": INTEGER, "filler": TEXT} | more)


def last_turns(stop):
    return [(n,) for n in range(stop - KEYS, stop)]


def test_order_holds_across_chunks_and_plans_that_change_between_them(local):
    first, second, stop = 2 * PER_CHUNK, 4 * PER_CHUNK, 6 * PER_CHUNK
    messages = [
        *(declared(), *rows(0, first), declared(), activate_version(1), state({"n": 1})),
        *(declared(added=TEXT), *rows(first, second, added="a"), *rows(second, stop, added="b", inferred=5)),
        state({"n": 2}),
    ]

    outcome = local.load(messages, undeclared_properties="add", batch_size_rows=PER_CHUNK)

    assert local.rows("turn") == last_turns(stop)
    assert local.rows("DISTINCT added, inferred") == [("b", 5)]
    assert outcome.states[-1] == {"n": 2}


def test_a_fault_deep_in_the_input_names_its_line_and_holds_back_later_states(local):
    good = [declared(), *rows(0, PER_CHUNK), state({"n": 1}), "", *rows(PER_CHUNK, 3 * PER_CHUNK)]

    outcome = local.fail(
        [*good, record({"id": 1, "turn": "x"}), state({"n": 2}), *rows(0, PER_CHUNK)], batch_size_rows=1
    )

    assert f"line {len(good) + 1}:" in outcome.error
    assert outcome.states == [{"n": 1}]


def test_no_row_is_lost_with_a_killed_worker(local):
    running = local.start(batch_size_rows=1, load_method="append")
    running.commit([declared(), *rows(0, 2 * PER_CHUNK)])
    workers = psutil.Process(running.process.pid).children()
    for worker in workers:
        worker.kill()
    running.send(rows(2 * PER_CHUNK, 4 * PER_CHUNK))

    assert workers
    assert running.finish().exit_code == 0
    assert local.rows("COUNT(*), COUNT(DISTINCT turn)") == [(4 * PER_CHUNK, 4 * PER_CHUNK)]
