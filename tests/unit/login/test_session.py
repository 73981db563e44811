import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from target_snowflake.errors import WarehouseError
from tests.unit.login.canned_server import HANG

pytestmark = pytest.mark.both_drivers


def run_python(server, code):
    """Run `code` in a process of its own, with `config` set to log in to `server`."""
    settings = {"host": "127.0.0.1", "port": server.server_port, "protocol": "http", "account": "a", "user": "u"}
    settings |= {"password": "hunter2", "dbname": "d", "default_target_schema": "s"}
    start = "from target_snowflake.config import parse\nfrom target_snowflake.warehouse.driver import connect\n"
    program = f"{start}config = parse({settings})\n{textwrap.dedent(code)}"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=20, check=True)


def test_the_login_sets_the_session_up_with_no_statement(server, log_in):
    log_in(password="p")
    (request,) = server.requests
    expected = {
        "AUTOCOMMIT": "true",
        "BINARY_INPUT_FORMAT": "HEX",
        "CLIENT_SESSION_KEEP_ALIVE": "true",
        "CLIENT_TELEMETRY_ENABLED": "false",
        "CLIENT_VALIDATE_DEFAULT_PARAMETERS": "true",
        "DATE_INPUT_FORMAT": "AUTO",
        "ERROR_ON_NONDETERMINISTIC_MERGE": "true",
        "OPT_OUT_ERROR_LOGGING": "true",
        "ROWS_PER_RESULTSET": "0",
        "QUOTED_IDENTIFIERS_IGNORE_CASE": "false",
        "TIME_INPUT_FORMAT": "AUTO",
        "TIMESTAMP_INPUT_FORMAT": "AUTO",
        "TIMEZONE": "UTC",
    }
    # Driver 5 sends each value as text, and driver 4 as it is.
    sent = request.json["data"]["SESSION_PARAMETERS"]
    assert {name: str(sent[name]).lower() for name in expected} == {name: it.lower() for name, it in expected.items()}


def test_an_account_that_refuses_the_opt_out_from_error_logging_is_used_without_it(server, log_in):
    accept = server.replies["login-request"]
    refuse = {"success": False, "code": "001006", "message": "invalid parameter 'OPT_OUT_ERROR_LOGGING'", "data": {}}
    server.replies["login-request"] = lambda request: refuse if b"OPT_OUT_ERROR_LOGGING" in request.body else accept
    assert log_in(password="p").execute("SELECT 1")
    assert "TIMEZONE" in server.received("login-request")[1].json["data"]["SESSION_PARAMETERS"]


def test_a_statement_arrives_as_written_with_its_own_tag(server, log_in):
    session = log_in(password="p")
    assert session.execute("SELECT '100%', '%s', '%%'", tag="t" * 3000) == [{"status": "done"}]
    session.execute("SELECT 2")
    tagged, untagged = (request.json for request in server.received("query-request"))
    assert (tagged["sqlText"], tagged["parameters"]) == ("SELECT '100%', '%s', '%%'", {"QUERY_TAG": "t" * 2000})
    assert not untagged.get("parameters")


def test_close_logs_out_once_and_later_statements_fail(server, log_in):
    session = log_in(password="p")
    session.close()
    session.close()
    assert len(server.received("delete=true")) == 1
    with pytest.raises(WarehouseError) as raised:
        session.execute("SELECT 1")
    assert not raised.value.transient


def test_close_logs_out_from_under_a_running_statement(server, log_in):
    session = log_in(password="p")
    server.replies["query-request"] = HANG
    with ThreadPoolExecutor() as pool:
        statement = pool.submit(session.execute, "SELECT 1")
        server.hanging.wait(5)
        started = time.monotonic()
        session.close()
        try:
            assert isinstance(statement.exception(timeout=1), WarehouseError)
            assert time.monotonic() - started < 1
            assert server.received("delete=true")
        finally:
            server.released.set()


def test_a_server_that_hangs_holds_up_neither_close_nor_the_exit(server):
    server.replies["delete=true"] = HANG
    done = run_python(server, "import time; session = connect(config); print(time.time()); session.close()")
    assert time.time() - float(done.stdout) < 3
    assert done.stderr == ""


def test_the_libraries_log_nothing_even_when_asked_to(server):
    server.replies["query-request"] = {"success": False, "code": "390114", "message": "'a value'", "data": {}}
    done = run_python(
        server,
        """
        import contextlib, logging
        from target_snowflake.library_logs import silence_library_logs

        logging.basicConfig(level=logging.DEBUG)
        logging.getLogger("botocore.auth").setLevel(logging.DEBUG)
        silence_library_logs()
        logging.getLogger("botocore.auth").debug("a signature")
        with contextlib.suppress(Exception):
            connect(config).execute("SELECT 1")
        """,
    )
    assert server.received("query-request")
    assert done.stderr == ""
