import itertools
import json

import pytest

from target_snowflake.config import parse
from target_snowflake.errors import WarehouseError
from target_snowflake.transport import open_stage
from target_snowflake.warehouse.session import DOES_NOT_EXIST
from tests.support.isolation import ISOLATED
from tests.support.s3_server import S3Server

ACCOUNT = {"account": "a", "user": "u", "password": "p", "dbname": "d", "default_target_schema": "s"}
BUCKET_NUMBERS = itertools.count()


class Catalog:
    """A session that knows the URLs of some stages, and nothing else."""

    def __init__(self, urls):
        self.urls = urls

    def execute(self, sql, *, tag=None):
        name = sql.removeprefix("DESC STAGE ").replace('"', "")
        if name not in self.urls:
            raise WarehouseError("It does not exist.", code=DOES_NOT_EXIST)
        url = self.urls[name] and json.dumps([self.urls[name]])
        return [{"property": "TYPE", "property_value": "CSV"}, {"property": "URL", "property_value": url}]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    for variable in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    for variable, value in (ISOLATED | {"AWS_MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(variable, value)


@pytest.fixture(scope="session")
def s3_server():
    with S3Server() as server:
        yield server


@pytest.fixture
def s3(s3_server):
    return s3_server.client


@pytest.fixture
def bucket(s3):
    name = f"staging-{next(BUCKET_NUMBERS)}"
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture
def s3_stage(s3_server, bucket):
    def s3_stage(urls=None, **settings):
        config = parse(ACCOUNT | {"s3_endpoint_url": s3_server.url, "s3_bucket": bucket, "stage": "util.s3"} | settings)
        catalog = Catalog({"UTIL.S3": f"s3://{config.s3_bucket}"} if urls is None else urls)
        return open_stage(config, catalog.execute, "run1")

    return s3_stage


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "run1-1-2.csv"
    path.write_bytes(b'1,"alice"\n2,"bob"\n')
    return path
