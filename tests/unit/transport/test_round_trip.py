"""COPY finds what each stage has uploaded, through the real driver."""

import base64
from contextlib import closing

import pytest

from target_snowflake.config import parse
from target_snowflake.identifiers import literal
from target_snowflake.local import LocalWarehouse
from target_snowflake.transport import open_stage
from target_snowflake.warehouse.driver import connect
from tests.support.snowflake_server import SnowflakeServer

pytestmark = pytest.mark.both_drivers

MASTER_KEY = base64.b64encode(bytes(range(32))).decode()
ACCOUNT = {"account": "a", "user": "u", "password": "p", "dbname": "local", "default_target_schema": "s"}
AWKWARD_FOLDERS = ["plain", 'it\'s a "b" c\\d', "[x]*?", "100% é"]


@pytest.fixture(scope="module")
def snowflake(s3_server):
    with SnowflakeServer(s3=s3_server) as server:
        yield server


def round_trip(config, session, folder):
    folder.mkdir()
    files = [folder / f"run1-{number}-1.csv" for number in (1, 2)]
    for number, file in enumerate(files, 1):
        file.write_text(f"{number}\n")
    session.execute("CREATE TEMPORARY TABLE PUBLIC.T (N NUMBER)")
    stage = open_stage(config, session.execute, "run1")
    stage.upload(session.execute, files)
    staged = stage.locate([file.name for file in files])
    names = ", ".join(map(literal, staged.names))
    session.execute(f"COPY INTO PUBLIC.T FROM (SELECT $1 FROM {staged.location}) FILES = ({names})")
    stage.close(session.execute)
    assert session.execute("LIST @~") == []
    return [row["N"] for row in session.execute("SELECT N FROM PUBLIC.T ORDER BY N")]


@pytest.mark.parametrize("name", AWKWARD_FOLDERS)
def test_the_driver_uploads_from_any_folder(snowflake, tmp_path, name):
    config = parse(ACCOUNT | snowflake.address)
    with closing(connect(config)) as session:
        assert round_trip(config, session, tmp_path / name) == [1, 2]


@pytest.mark.parametrize("name", AWKWARD_FOLDERS)
def test_so_does_the_local_warehouse(tmp_path, name):
    config = parse({"local_path": tmp_path / "trial.duckdb"})
    with LocalWarehouse(config.local_path) as warehouse:
        assert round_trip(config, warehouse.connect(), tmp_path / name) == [1, 2]


@pytest.mark.parametrize(("path", "prefix"), [("", "bob's loads/"), ("/lake/", "lake/in/"), ("/lake", "lake/in/")])
def test_encrypted_files_load_through_a_stage_with_any_url(snowflake, s3_server, bucket, tmp_path, path, prefix):
    snowflake.execute(
        f"CREATE OR REPLACE STAGE PUBLIC.S3 URL = 's3://{bucket}{path}' ENCRYPTION = (MASTER_KEY = '{MASTER_KEY}')"
    )
    staging = {"s3_bucket": bucket, "stage": "public.s3", "s3_key_prefix": prefix, "s3_endpoint_url": s3_server.url}
    config = parse(ACCOUNT | snowflake.address | staging | {"client_side_encryption_master_key": MASTER_KEY})
    with closing(connect(config)) as session:
        assert round_trip(config, session, tmp_path / "load") == [1, 2]
    assert s3_server.keys(bucket) == []
