import pytest

from target_snowflake.config import parse
from target_snowflake.warehouse.driver import connect
from tests.support.isolation import ISOLATED
from tests.unit.login.canned_server import CannedServer

LOGGED_IN = {
    "token": "session-token",
    "masterToken": "master-token",
    "idToken": "id-token",
    "validityInSeconds": 3600,
    "masterValidityInSeconds": 14400,
    "sessionId": 1,
    "sessionInfo": {},
    "parameters": [],
}
SIZES = {"length": 9, "byteLength": 9, "precision": None, "scale": None}
ONE_ROW = {
    "queryId": "q1",
    "statementTypeId": 0x1000,
    "queryResultFormat": "json",
    "rowtype": [{"name": "status", "type": "text", "nullable": True, **SIZES}],
    "rowset": [["done"]],
    "total": 1,
    "returned": 1,
}


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch, short_pauses):
    for variable in ("HOME", "SF_TEMPORARY_CREDENTIAL_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    for variable, value in ISOLATED.items():
        monkeypatch.setenv(variable, value)


@pytest.fixture
def server():
    replies = {
        "login-request": {"success": True, "data": LOGGED_IN},
        "query-request": {"success": True, "data": ONE_ROW},
        "delete=true": {"success": True},
    }
    with CannedServer(replies) as server:
        yield server


@pytest.fixture
def log_in(server):
    sessions = []

    def log_in(**settings):
        address = {"host": "127.0.0.1", "port": server.server_port, "protocol": "http"}
        names = {"account": "acme", "user": "loader", "dbname": "raw", "default_target_schema": "s"}
        sessions.append(connect(parse(address | names | settings)))
        return sessions[-1]

    yield log_in
    server.released.set()
    for session in sessions:
        session.close()
