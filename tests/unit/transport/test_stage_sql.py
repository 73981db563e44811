import pytest

from target_snowflake.warehouse.sql import stages as sql


@pytest.mark.parametrize("folder", ["a b/", "a--b/", "a//b/", "a;b/", "é/"])
def test_a_folder_that_sql_would_misread_is_quoted(folder):
    assert sql.location(("RAW", "S3"), folder) == f"""'@"RAW"."S3"/{folder}'"""
