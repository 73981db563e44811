"""A table with ERROR_LOGGING drops the rows that it cannot take, unless the session has opted out."""

import pytest

from tests.support import tap


@pytest.mark.both_drivers
def test_a_row_that_the_table_cannot_take_fails_the_load(snowflake):
    columns = "ID NUMBER(38,0), NAME VARCHAR(134217728) NOT NULL"
    snowflake.query(f"CREATE TABLE {snowflake.schema}.ITEMS ({columns}) ERROR_LOGGING = TRUE")
    # With a repeated key, the MERGE's row count cannot show that a row is missing.
    rows = tap.records({"id": 1, "name": "a"}, {"id": 2, "name": None}, {"id": 1})

    outcome = snowflake.fail([tap.schema({"name": tap.TEXT}), *rows, tap.state(1)], partial_records=True)

    assert "NOT NULL" in outcome.error
    assert (outcome.states, snowflake.rows()) == ([], [])
