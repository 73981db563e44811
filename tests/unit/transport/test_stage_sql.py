from pathlib import PurePosixPath

import pytest
import sqlfluff

from target_snowflake.warehouse.sql import stages as sql

STAGE = ("RAW", "_SDC_STAGE")
AWKWARD = ('my "raw"', "S")

STATEMENTS = [
    (sql.create_temporary_stage(STAGE), 'CREATE TEMPORARY STAGE IF NOT EXISTS "RAW"."_SDC_STAGE"'),
    (sql.describe_stage(("DB", *AWKWARD)), 'DESC STAGE "DB"."my ""raw"""."S"'),
    (
        sql.put_folder(PurePosixPath("/tmp/load"), STAGE),
        """PUT 'file:///tmp/load/*' @"RAW"."_SDC_STAGE"/ AUTO_COMPRESS = FALSE OVERWRITE = TRUE""",
    ),
    (
        sql.put_folder(PurePosixPath(r"/it's a\b/[x]*?"), AWKWARD),
        r'''PUT 'file:///it''s a\\b/[[]x][*][?]/*' '@"my ""raw"""."S"/' AUTO_COMPRESS = FALSE OVERWRITE = TRUE''',
    ),
    (
        sql.put_folder(PurePosixPath("/a"), STAGE, one_at_a_time=True),
        """PUT 'file:///a/*' @"RAW"."_SDC_STAGE"/ PARALLEL = 1 AUTO_COMPRESS = FALSE OVERWRITE = TRUE""",
    ),
]


@pytest.mark.parametrize(("statement", "text"), STATEMENTS)
def test_a_statement_is_as_expected_and_parses(statement, text):
    assert statement == text
    sqlfluff.parse(statement, dialect="snowflake")


@pytest.mark.parametrize("folder", ["a b/", "a--b/", "a//b/", "a;b/", "é/"])
def test_a_folder_that_sql_would_misread_is_quoted(folder):
    assert sql.location(STAGE, folder) == f"""'@"RAW"."_SDC_STAGE"/{folder}'"""
