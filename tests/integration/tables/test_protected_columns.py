"""A copy of a protected column would lose its protection or store its mask, so the run stops instead."""

import re
import shutil

import pytest

from tests.support.columns import create_table, stored_table
from tests.support.tap import NUMBER, TEXT, record, schema

POLICIES = (
    "INSERT INTO PUBLIC.ITEMS VALUES (1, 10), (2, 20)",
    "CREATE MASKING POLICY PUBLIC.HIDE AS (v NUMBER) RETURNS NUMBER -> IFF(CURRENT_ROLE() = 'ADMIN' OR v < 3, v, -1)",
    "CREATE MASKING POLICY PUBLIC.ALL AS (v FLOAT) RETURNS FLOAT -> IFF(CURRENT_ROLE() = 'ADMIN', v, -1)",
    "CREATE ROW ACCESS POLICY PUBLIC.ODD AS (n NUMBER) RETURNS BOOLEAN -> CURRENT_ROLE() = 'ADMIN' OR n % 2 = 1",
    "CREATE TAG PUBLIC.PII",
)
PROTECTIONS = {
    "it has a masking policy": ["ALTER TABLE PUBLIC.ITEMS MODIFY COLUMN v SET MASKING POLICY PUBLIC.ALL"],
    "it has a tag": ["ALTER TABLE PUBLIC.ITEMS MODIFY COLUMN v SET TAG PUBLIC.PII = 'yes'"],
    "a tag masks its values": [
        "ALTER TAG PUBLIC.PII SET MASKING POLICY PUBLIC.ALL",
        "ALTER TABLE PUBLIC.ITEMS SET TAG PUBLIC.PII = 'yes'",
    ],
    "a row access policy hides": ["ALTER TABLE PUBLIC.ITEMS ADD ROW ACCESS POLICY PUBLIC.ODD ON (id)"],
}
AS_TEXT = [schema({"v": TEXT}), record({"id": 3, "v": "30"})]


def unmasked(target):
    return [row["V"] for row in target.query("USE ROLE admin", "SELECT v FROM PUBLIC.ITEMS ORDER BY id")]


@pytest.mark.parametrize("reason", PROTECTIONS)
def test_the_run_stops_and_both_the_pin_and_the_sql_get_past_it(local, reason):
    create_table(local, "id NUMBER PRIMARY KEY, v FLOAT", *POLICIES, *PROTECTIONS[reason])
    before = stored_table(local)
    error = local.fail(AS_TEXT).error
    assert reason in error
    assert (stored_table(local), unmasked(local)) == (before, [10, 20])
    stopped = shutil.copy(local.path, local.folder / "stopped.duckdb")

    assert "keep FLOAT with column_types" in error
    local.load(AS_TEXT, column_types={"v": "FLOAT"})
    assert unmasked(local) == [10, 20, 30]

    shutil.copy(stopped, local.path)
    local.query("USE ROLE admin", *re.findall(r"((?:ALTER|UPDATE) .*?);", error))
    local.load(AS_TEXT)
    assert unmasked(local) == ["10", "20", "30"]


def test_protection_that_a_copy_keeps_and_that_hides_nothing_is_no_obstacle(local):
    protections = [
        "ALTER TABLE PUBLIC.ITEMS SET TAG PUBLIC.PII = 'yes'",
        "ALTER TABLE PUBLIC.ITEMS ADD COLUMN other NUMBER(5,0)",
        "ALTER TABLE PUBLIC.ITEMS MODIFY COLUMN other SET MASKING POLICY PUBLIC.HIDE",
    ]
    create_table(local, "id NUMBER, v NUMBER", *POLICIES, *protections)
    local.load([schema({"v": NUMBER, "other": {"type": "integer"}}), record({"id": 3, "v": 0.5, "other": 10**9})])

    assert unmasked(local) == [10, 20, 0.5]
    assert str(stored_table(local).columns["OTHER"].type) == "NUMBER(38,0)"
