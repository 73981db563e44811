import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from target_snowflake.errors import WarehouseError
from target_snowflake.local import LocalWarehouse, storage
from target_snowflake.report import new_load_id
from target_snowflake.transport.internal import InternalStage

SETTINGS = {"local_path": "trial.duckdb", "s3_bucket": "never-contacted", "stage": "util.s3"}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with LocalWarehouse(tmp_path_factory.mktemp("internal") / "warehouse.duckdb") as warehouse:
        yield warehouse.connect()


@pytest.fixture
def query(session):
    session.execute("REMOVE @~")
    return session.execute


def staged(query):
    """Each file's load id and name."""
    return sorted(tuple(row["name"].split("/")[-2:]) for row in query("LIST @~"))


def uploaded(query, load_id, *files):
    stage = InternalStage(load_id)
    stage.upload(query, files)
    return stage


def started(days_ago):
    return f"{datetime.now(UTC) - timedelta(days=days_ago):%Y%m%d%H%M%S}_a1"


def test_discard_and_close_remove_only_their_own_files(query, file):
    ours = new_load_id()
    theirs = f"{ours}0"
    uploaded(query, theirs, file)
    longer = file.with_name(f"{file.name}.gz")
    longer.hardlink_to(file)
    stage = uploaded(query, ours, file, longer)

    stage.discard(query, [file.name])
    assert staged(query) == [(ours, longer.name), (theirs, file.name)]
    stage.close(query)
    assert staged(query) == [(theirs, file.name)]


def test_close_sweeps_old_files_and_those_of_dead_runs_and_leaves_the_new_files_of_an_old_run(query, file, monkeypatch):
    killed, alive, dead = started(days_ago=10), started(days_ago=20), started(days_ago=1)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "datetime", SimpleNamespace(now=lambda zone: datetime.now(zone) - timedelta(days=9)))
        for load_id in (killed, "0_no_load_id"):
            uploaded(query, load_id, file)
    for load_id in (alive, dead):
        uploaded(query, load_id, file)

    uploaded(query, new_load_id(), file).close(query, [dead])

    assert staged(query) == [("0_no_load_id", file.name), (alive, file.name)]


def test_a_stage_that_was_never_used_sends_no_statement():
    sent = []
    InternalStage(new_load_id()).close(sent.append)
    assert sent == []


def test_a_refused_remove_is_tried_again_at_the_end_and_only_warns(query, file, caplog):
    refused = []

    def refuse(sql):
        refused.append(sql.split()[0])
        raise WarehouseError("Insufficient privileges.")

    stage = uploaded(query, new_load_id(), file)
    stage.discard(refuse, [file.name])
    stage.close(refuse)

    assert refused == ["REMOVE", "REMOVE"]
    assert caplog.messages == ["Staged files may be left in @~/target_snowflake/. Insufficient privileges."]


def test_a_local_run_imports_neither_boto3_nor_the_driver():
    code = f"""
import sys
from target_snowflake import config, transport
import target_snowflake.warehouse.driver
transport.open_stage(config.parse({SETTINGS}), None, "run1")
assert not {{"boto3", "snowflake.connector"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
