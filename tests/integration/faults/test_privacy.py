"""Secrets and records stay out of logs, and names stay text wherever they go."""

import stat

import pytest

from target_snowflake.config import parse
from target_snowflake.identifiers import quote
from tests.support import tap
from tests.support.accounts import new_master_key
from tests.support.faults import LOST_REPLY, Fault

pytestmark = pytest.mark.usefixtures("own_process")

PRIVATE = "a-private-value"
NOT_A_NUMBER = 100038
LOG_EVERYTHING = """
[loggers]
keys=root
[handlers]
keys=all
[formatters]
keys=
[logger_root]
level=NOTSET
handlers=all
[handler_all]
class=StreamHandler
args=(sys.stderr,)
"""


@pytest.mark.both_drivers
def test_no_secret_or_record_is_logged_at_any_level(loopback, server, s3, staging, monkeypatch):
    (loopback.folder / "logging.conf").write_text(LOG_EVERYTHING)
    monkeypatch.setenv("LOGGING_CONF_FILE", str(loopback.folder / "logging.conf"))
    secrets = {name: f"secret-{name}" for name in ("password", "aws_secret_access_key", "aws_session_token")}
    secrets["client_side_encryption_master_key"] = key = new_master_key()
    url = f"s3://{staging.settings['s3_bucket']}"
    loopback.query(f"CREATE STAGE UTIL.OWN URL = '{url}' ENCRYPTION = (MASTER_KEY = '{key}')")
    settings = staging.settings | secrets | {"stage": "UTIL.OWN", "batch_size_rows": 1}
    s3.faults.add(Fault(status=503, message=secrets["aws_session_token"]), "PUT")
    server.faults.add(LOST_REPLY, "query", "^MERGE")
    running = loopback.start(**settings)
    running.commit([tap.schema({"id": tap.TEXT, "at": tap.DATE}), tap.record({"id": PRIVATE, "at": "0000-00-00"})])
    server.faults.add(
        Fault(code=NOT_A_NUMBER, message=f"Numeric value '{PRIVATE}' is not recognized"), "query", "^COPY"
    )
    running.send([tap.record({"id": PRIVATE, "undeclared": PRIVATE})])
    log = running.finish().log
    assert "1 rows inserted" in log
    assert "a number is not recognized" in log
    shown = log + repr(parse(loopback.settings | settings))
    assert [each for each in (PRIVATE, "0000-00-00", *secrets.values()) if each in shown] == []


@pytest.mark.parametrize(
    "line",
    [
        tap.record({"id": PRIVATE}),
        tap.record({"id": 1, "at": f"1 {PRIVATE}"}),
        tap.record({"at": PRIVATE}),
        tap.record(PRIVATE),
        tap.record({"id": PRIVATE}, stream="undeclared"),
        f'{{"type": "RECORD", "stream": "items", "record": {{"id": {PRIVATE}}}}}',
        f'"{PRIVATE}"',
    ],
)
def test_an_error_about_a_record_does_not_quote_it(local, line):
    outcome = local.fail([tap.schema({"at": tap.DATE}), line], "--dry-run", on_bad_value="fail")
    assert "line 2" in outcome.error
    assert PRIVATE not in outcome.log


def test_temporary_files_are_in_a_folder_that_only_the_user_can_enter(loopback, temp_dir):
    running = loopback.start(streams={"quick": {"batch_size_rows": 1}})
    running.commit([tap.schema(stream="quick"), tap.record({"id": 1}, stream="quick")])
    assert [stat.S_IMODE(each.stat().st_mode) for each in temp_dir.iterdir()] == [0o700]
    assert running.finish().exit_code == 0


@pytest.mark.parametrize("is_external", [False, True])
def test_awkward_names_stay_text(loopback, server, s3, staging, temp_dir, is_external):
    name = "../A\"; DROP TABLE B; --'\\ %S {0} *\nFORGED LINE"
    # A name in the config may not hold a line break.
    one_line = name.replace("\n", " ")
    settings = {
        "default_target_schema": quote(one_line),
        "default_target_schema_select_permissions": [quote(one_line)],
        "query_tag": name + "{{table}}",
        "tap_id": name,
        "table": quote(one_line),
    }
    if is_external:
        loopback.query(f"CREATE STAGE UTIL.{quote(one_line)} URL = 's3://{staging.settings['s3_bucket']}'")
        settings |= staging.settings | {"stage": f"UTIL.{quote(one_line)}", "archive_load_files": True}
    messages = [
        tap.schema({name: tap.TEXT}, stream=name),
        tap.record({"id": 1, name: name, f"{name}?": 1}, stream=name),
    ]
    outcome = loopback.load(messages, **settings)
    assert loopback.rows(f"ID, {quote(name)}", one_line, schema=one_line) == [(1, name)]
    assert not any(line.startswith("FORGED") for line in outcome.log.splitlines())
    assert name + one_line in {each.tag for each in server.statements}
    assert [(key.split("/")[0], key.count("/")) for key in staging.keys()] == [("archive", 3)] * is_external  # noqa: SIM118
    assert not list(temp_dir.iterdir())
