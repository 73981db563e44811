"""What a proxy, a gateway or a storage service may answer in Snowflake's place."""

import pytest

from target_snowflake.transport import internal
from target_snowflake.warehouse.driver_versions import ATTEMPTS
from tests.support.accounts import Account, set_up_loopback
from tests.support.faults import Fault

pytestmark = pytest.mark.both_drivers

FORBIDDEN, WEB_PAGE = Fault(status=403, html=True), Fault(html=True)
each_bad_reply = pytest.mark.parametrize("reply", [FORBIDDEN, WEB_PAGE], ids=["HTTP 403", "web page"])


@each_bad_reply
@pytest.mark.parametrize(("kind", "statement"), [("login", ""), ("query", "^COPY"), ("upload", "")])
def test_a_bad_reply_is_outlasted(load, loopback, server, reply, kind, statement):
    # The driver tries some of these again by itself, so they are repeated until it would give up.
    server.faults.add(reply, kind, statement, times=ATTEMPTS)
    load()
    assert loopback.rows() == [(1,)]
    assert len(server.faults.injected) == ATTEMPTS


@each_bad_reply
@pytest.mark.parametrize(("kind", "detour"), [("poll", Fault(polled=True)), ("chunk", Fault(chunked=True))])
def test_a_commit_whose_result_cannot_be_fetched_is_not_repeated(load, loopback, server, reply, kind, detour):
    server.faults.add(detour, "query", "^COMMIT")
    server.faults.add(reply, kind, times=None)
    load()
    assert loopback.rows() == [(1,)]
    assert kind in {request.kind for request, _ in server.faults.injected}


def test_results_are_read_through_polls_and_chunks(load, loopback, server, caplog):
    server.faults.add(Fault(polled=True, chunked=True), "query", times=None)
    load()
    assert (loopback.rows(), caplog.messages) == ([(1,)], [])


@each_bad_reply
def test_a_bad_reply_in_place_of_s3_is_outlasted(load, loopback, server, s3, reply):
    with Account(set_up_loopback(server, s3)).bucket() as folder:
        s3.faults.add(reply, "PUT")
        s3.faults.add(reply, "POST")
        load(**folder.settings)
        assert (loopback.rows(), folder.keys()) == ([(1,)], [])


@pytest.mark.parametrize(("limit", "takes_turns"), [(0, True), (300, False)])
def test_files_go_one_at_a_time_once_an_upload_has_run_out_of_time(load, server, monkeypatch, limit, takes_turns):
    monkeypatch.setattr(internal, "_UPLOAD_LIMIT_SECONDS", limit)

    def puts():
        return [statement.sql for statement in server.statements if statement.sql.startswith("PUT")]

    server.faults.hooks.append(lambda request: request.kind == "upload" and len(puts()) == 1 and Fault(drop=True))
    load()
    assert ["PARALLEL = 1" in sql for sql in puts()[:2]] == [False, takes_turns]
