import re

from tests.support.tap import DATE, record, schema, state


def test_a_trial_touches_no_real_schema_and_moves_no_bookmark(local):
    local.load([schema(), record({"id": 1})])
    messages = [
        *(schema({"day": DATE}), record({"id": 2, "day": "0000-00-00"})),
        *(schema(stream="others"), record({"id": 3}, stream="others")),
        state({"n": 1}),
    ]
    outcome = local.load(messages, dev_mode=True, streams={"others": {"schema": "elsewhere"}})

    (trial,) = [row["name"] for row in local.query("SHOW SCHEMAS") if re.fullmatch(r"PUBLIC_\d{14}", row["name"])]
    assert outcome.stdout == ""
    assert trial in outcome.log
    assert (local.rows(), local.tables()) == ([(1,)], {"ITEMS"})
    assert local.rows(schema=trial) == [(2, None)]
    assert local.rows("column_name", "_SDC_REJECTED", schema=trial) == [("DAY",)]
    assert local.rows("state", "_SDC_LOADS", schema=trial) == [(None,)]
    assert local.rows("id", "OTHERS", schema=trial.replace("PUBLIC", "ELSEWHERE")) == [(3,)]
