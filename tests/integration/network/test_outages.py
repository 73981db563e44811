"""Outages that begin after Snowflake has accepted a statement."""

import pytest

from target_snowflake.errors import WarehouseError
from target_snowflake.warehouse import outages
from tests.support.faults import Fault

pytestmark = pytest.mark.both_drivers


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(outages, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(outages, "LONGEST_OUTAGE_SECONDS", 0.8)
    monkeypatch.setattr(outages, "FIRST_REMINDER_SECONDS", 0.5)


def cut_off_during_copy(server, fault, kinds):
    """The first COPY is accepted, and then requests of these kinds fail."""
    sessions = []

    def hook(request):
        if not sessions and request.text.startswith("COPY"):
            sessions.append(request.session)
            return Fault(polled=True)
        return fault if sessions and request.kind in kinds and request.session in (None, *sessions) else None

    server.faults.hooks.append(hook)


def test_a_silent_network_is_warned_of_and_the_statement_is_tried_again(load, loopback, server, caplog):
    cut_off_during_copy(server, Fault(delay=60, drop=True), {"poll", "heartbeat"})
    load()
    assert loopback.rows() == [(1,)]
    assert "Still waiting" in caplog.text
    assert "a statement was given up" in caplog.text


def test_an_outage_that_never_ends_fails_the_load(load, server):
    cut_off_during_copy(server, Fault(status=503), {"poll", "heartbeat", "login"})
    with pytest.raises(WarehouseError, match="Check the network"):
        load()


@pytest.mark.parametrize(("kind", "statement"), [("query", "^COPY"), ("upload", "")])
def test_a_statement_that_is_merely_long_is_left_to_finish(load, loopback, server, caplog, kind, statement):
    server.faults.add(Fault(delay=1.2), kind, statement)
    load()
    assert (loopback.rows(), len(server.uploads)) == ([(1,)], 1)
    assert "Snowflake is reachable" in caplog.text
    assert "Trying again" not in caplog.text
