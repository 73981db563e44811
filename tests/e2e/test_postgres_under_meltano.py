import pytest

from tests.e2e.meltano import Meltano
from tests.e2e.postgres import running_postgres
from tests.e2e.shop import CHANGES, FIRST_ROWS, REPLICATION, assert_tables_are_equal
from tests.support.accounts import Account, set_up_loopback
from tests.support.s3_server import S3Server
from tests.support.snowflake_server import SnowflakeServer


@pytest.fixture
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def account():
    with S3Server() as s3, SnowflakeServer(s3=s3) as server:
        yield Account(set_up_loopback(server, s3))


def test_the_tables_follow_the_source_through_a_full_load_and_its_log(postgres, account, tmp_path):
    postgres.execute(FIRST_ROWS)
    extractor = {
        "config": postgres.settings | {"filter_schemas": "shop", "logical_poll_total_seconds": 3},
        "select": ["*.*"],
        "metadata": REPLICATION,
    }
    with account.target(tmp_path) as snowflake, account.bucket() as bucket:
        staging = bucket.settings | account.encryption | account.settings("file_format")
        rules = {"hard_delete": True, "batch_size_rows": 500, "streams": {"*-countries": {"activate_version": True}}}
        meltano = Meltano(tmp_path, extractor, snowflake.settings | staging | rules)

        log = meltano.run()

        assert "unknown setting" not in log
        assert_tables_are_equal(postgres, snowflake)
        first = meltano.saved_state()
        assert first == meltano.last_state_sent()

        postgres.execute(CHANGES)
        meltano.run()

        assert_tables_are_equal(postgres, snowflake)
        last = meltano.saved_state()
        assert last == meltano.last_state_sent()
        assert last["bookmarks"]["shop-orders"]["lsn"] > first["bookmarks"]["shop-orders"]["lsn"]
        assert bucket.keys() == []
