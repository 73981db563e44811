"""A table with ERROR_LOGGING drops the rows that it cannot take, unless the session has opted out."""

import pytest

from tests.support import tap


@pytest.mark.parametrize("fixture", [pytest.param("snowflake", marks=pytest.mark.both_drivers), "local"])
def test_a_row_that_the_table_cannot_take_fails_the_load(request, fixture):
    target = request.getfixturevalue(fixture)
    columns = "ID NUMBER(38,0), NAME VARCHAR(134217728) NOT NULL"
    target.query(f"CREATE TABLE {target.schema}.ITEMS ({columns}) ERROR_LOGGING = TRUE")
    # With a repeated key, the MERGE's row count cannot show that a row is missing.
    rows = tap.records({"id": 1, "name": "a"}, {"id": 2, "name": None}, {"id": 1})

    outcome = target.fail([tap.schema({"name": tap.TEXT}), *rows, tap.state(1)], partial_records=True)

    assert "NULL" in outcome.error
    assert (outcome.states, target.rows()) == ([], [])
