"""The SQL of the subcommands, whole, and as another grammar reads it."""

import json
from pathlib import Path

import pytest

from target_snowflake.config import parse
from target_snowflake.identifiers import TableName
from target_snowflake.operations.setup import Comment, setup_steps
from target_snowflake.warehouse.sql import administration, inspection
from tests.support.commands import invoke
from tests.support.snapshots import assert_snapshot, assert_sql_snapshot, grammar_faults

SNAPSHOTS = Path(__file__).with_name("snapshots")
SCHEMA = 'my "raw"'
LOGIN = {"account": "org-account", "user": "etl", "dbname": "analytics", "default_target_schema": "raw"}
CONFIGS = {
    "external": LOGIN
    | {
        "password": "hunter2",
        "role": '"it\'s ""ours"""',
        "warehouse": "small",
        "default_target_schema_select_permissions": ["bi"],
        "schema_mapping": {"hr": {"target_schema": "people", "target_schema_select_permissions": []}},
        "s3_bucket": "landing",
        "stage": "shared.util.plain",
        "file_format": "util.csv",
        "aws_secret_access_key": "hunter2",
        "client_side_encryption_master_key": "hunter2hunter2hunter2A==",
        "client_side_encryption_stage_object": "encrypted",
    },
    "iceberg": LOGIN | {"token": "hunter2", "dev_mode": True, "streams": {"big": {"target_table_format": "iceberg"}}},
    "browser": LOGIN | {"use_browser_authentication": True, "role": "sysadmin"},
}


def test_inspection():
    assert_sql_snapshot(
        SNAPSHOTS / "inspection.sql",
        [
            inspection.CURRENT_LOGIN,
            inspection.CURRENT_WAREHOUSE,
            inspection.SHOW_SCHEMAS,
            inspection.SHOW_WAREHOUSES,
            administration.suspend_quickly("my warehouse"),
            inspection.show_default_collation(SCHEMA),
            inspection.use_schema(SCHEMA),
            inspection.select_all(TableName(SCHEMA, "_SDC_CHECK_A1"), ["ID", "A_TEXT"]),
            inspection.count_set_aside(TableName(SCHEMA, "_SDC_REJECTED")),
            administration.drop_schema("_SDC_CHECK_A1"),
        ],
    )


@pytest.mark.parametrize("name", CONFIGS)
def test_setup(name, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIGS[name]))
    script = invoke("setup", "--config", tmp_path / "config.json").stdout
    assert_snapshot(SNAPSHOTS / f"setup_{name}.sql", script)
    assert "hunter2" not in script
    # sqlfluff does not know the privilege CREATE ICEBERG TABLE.
    for step in setup_steps(parse(CONFIGS[name])):
        assert isinstance(step, Comment) or not grammar_faults(step.replace(", CREATE ICEBERG TABLE", "")), step


def test_setup_without_a_config_shows_one():
    assert_snapshot(SNAPSHOTS / "setup_example.sql", invoke("setup").stdout)


def test_a_local_file_needs_no_setup(tmp_path):
    assert "needs no setting up" in invoke("setup", "--local", tmp_path / "a.duckdb").stdout
