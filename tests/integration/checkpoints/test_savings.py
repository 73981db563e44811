"""The statements that spare the warehouse work leave the same rows."""

from dataclasses import replace

import pytest

from target_snowflake.config import parse
from target_snowflake.limits import Limits
from target_snowflake.run import Run
from tests.support import tap
from tests.support.tap import chunk

LIMITS = replace(Limits(), least_rows_to_skip_merge=2)
PROPERTIES = {
    "text": tap.TEXT,
    "price": tap.nullable("number", multipleOf=0.01),
    "ratio": tap.NUMBER,
    "flag": tap.BOOLEAN,
    "at": tap.TIMESTAMP,
    "nested": tap.OBJECT,
    "bytes": tap.nullable("string", format="binary"),
}
VALUES = {"price": 19.49, "ratio": 0.1, "flag": False, "at": "2024-03-01T10:00:00+02:00", "nested": {"a": [1]}}
ROWS = [{"id": 1, "text": "", "bytes": "00ff", **VALUES}, {"id": 2, "text": '\\N "\n'}]


def merges(server):
    return [each.sql for each in server.statements if each.sql.startswith('MERGE INTO "RAW"."ITEMS"')]


def test_an_empty_table_takes_distinct_keys_by_copy_alone(loopback, server):
    messages = [tap.schema(PROPERTIES), *tap.records(*ROWS)]
    Run(parse(loopback.settings), limits=LIMITS).execute([chunk(*messages)])
    assert not merges(server)
    Run(parse(loopback.settings | {"table": "merged"})).execute([chunk(*messages)])
    assert loopback.rows() == loopback.rows(table="MERGED")
    assert len(loopback.rows()) == len(ROWS)


def test_a_table_that_another_loader_has_filled_meanwhile_is_merged(loopback, server):
    def source():
        yield chunk(tap.schema(PROPERTIES), *tap.records(*ROWS))
        Run(parse(loopback.settings)).execute([chunk(tap.schema(), tap.record({"id": 2}))])

    Run(parse(loopback.settings), limits=LIMITS).execute(source())
    assert loopback.rows("ID, TEXT") == [(row["id"], row["text"]) for row in ROWS]


@pytest.mark.parametrize(
    "keys",
    [["cus_a", "cus_b"], ["", "~~", "}"], ["é", "ü\0"], ["a'\\", "a" * 40, "a" * 40 + "\U0001f600"], ["aÿ", "a~"]],
)
def test_text_keys_bound_a_merge_and_still_find_their_rows(local, keys):
    for number in (1, 2):
        local.load(
            [tap.schema({"id": tap.TEXT, "n": tap.INTEGER}), *tap.records(*({"id": it, "n": number} for it in keys))]
        )
    assert local.rows() == [(key, 2) for key in sorted(keys)]


def test_a_bound_holds_only_the_start_of_a_key(loopback, server):
    keys = ({"id": "cus_0001-with-a-private-end"}, {"id": "cus_0007-with-a-private-end"})
    Run(parse(loopback.settings)).execute([chunk(tap.schema({"id": tap.TEXT}), *tap.records(*keys))])
    assert """t."ID" >= 'cus_0001-with-a-' AND t."ID" < 'cus_0007-with-a.'""" in merges(server)[0]
