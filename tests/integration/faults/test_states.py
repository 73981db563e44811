"""The STATEs of an overwrite. The rule itself is tested in tests/unit/commit/test_ledger.py."""

from tests.support import tap

SETTINGS = {"streams": {"items": {"load_method": "overwrite"}}}
OTHER = [tap.schema(stream="other"), tap.record({"id": 1}, stream="other")]
STARTED = [tap.schema(), tap.record({"id": 1}), tap.state("halfway")]
ENDED = [tap.record({"id": 2}), tap.activate_version(1)]


def test_a_tap_is_never_told_to_resume_in_the_middle_of_an_overwrite(local):
    outcome = local.fail([tap.state("before"), *STARTED, *OTHER, *ENDED, {"type": "UNKNOWN"}], **SETTINGS)
    assert outcome.states == ["before"]
    assert local.rows() == []


def test_a_state_after_an_overwrite_commits_it(local):
    outcome = local.fail([*STARTED, *OTHER, *ENDED, tap.state("after"), {"type": "UNKNOWN"}], **SETTINGS)
    assert outcome.states == ["after"]
    assert local.rows() == [(1,), (2,)]


def test_the_last_state_is_printed_even_from_there(local):
    assert local.load([*STARTED, *ENDED], **SETTINGS).states == ["halfway"]
