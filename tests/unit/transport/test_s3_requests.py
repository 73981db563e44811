import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from target_snowflake.errors import ConfigError, TargetError, WarehouseError
from target_snowflake.transport import s3 as s3_module
from tests.unit.login.canned_server import DROP, HANG, CannedServer

DELETED = (200, "<DeleteResult/>")


def refusal(status, code, message="Refused"):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"


@pytest.fixture
def store():
    with CannedServer({"?delete": DELETED}) as server:
        yield server


@pytest.fixture
def stage(s3_stage, store):
    return lambda **settings: s3_stage(**{"s3_endpoint_url": store.url} | settings)


@pytest.fixture
def upload_headers(stage, store, file):
    def upload_headers(**settings):
        stage(**settings).upload(None, [file])
        return store.requests[-1].headers

    return upload_headers


def test_keys_in_the_config_win_over_the_environment(upload_headers):
    assert "Credential=testing/" in upload_headers()["authorization"]
    headers = upload_headers(aws_access_key_id="OWNKEY", aws_secret_access_key="s", aws_session_token="temporary")
    assert "Credential=OWNKEY/" in headers["authorization"]
    assert headers["x-amz-security-token"] == "temporary"


def test_a_profile_is_used_when_there_are_no_keys(upload_headers, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    (tmp_path / "credentials").write_text("[etl]\naws_access_key_id = PROFILEKEY\naws_secret_access_key = s\n")
    assert "Credential=PROFILEKEY/" in upload_headers(aws_profile="etl")["authorization"]
    with pytest.raises(TargetError, match="Set aws_profile"):
        upload_headers(aws_profile="missing")


def test_region_and_acl(upload_headers):
    headers = upload_headers(s3_region_name="eu-west-2", s3_acl="bucket-owner-full-control")
    assert "/eu-west-2/s3/" in headers["authorization"]
    assert headers["x-amz-acl"] == "bucket-owner-full-control"


def test_a_compatible_store_is_sent_no_crc_with_an_upload(upload_headers):
    assert not [name for name in upload_headers() if "checksum" in name]


def test_an_endpoint_that_is_no_url_is_refused(stage):
    with pytest.raises(ConfigError, match="s3_endpoint_url"):
        stage(s3_endpoint_url="not a url")


def test_files_are_deleted_a_thousand_at_a_time(stage, store, file):
    stage().discard(None, [f"run1-{number}-1.csv" for number in range(1001)])
    assert [request.body.count(b"<Key>") for request in store.requests] == [1000, 1]
    assert "content-md5" in store.requests[0].headers


@pytest.mark.parametrize(
    ("reply", "transient", "words"),
    [
        (DROP, True, "could not upload"),
        (refusal(500, "InternalError"), True, "InternalError"),
        (refusal(503, "SlowDown"), True, "SlowDown"),
        (refusal(400, "RequestTimeout"), True, "RequestTimeout"),
        ((403, "<html><body>Blocked<hr></body></html>"), True, "Check any proxy"),
        (refusal(501, "NotImplemented"), False, "NotImplemented"),
        (refusal(404, "NoSuchBucket"), False, "Check s3_bucket"),
        (refusal(403, "AccessDenied"), False, "s3:PutObject"),
        (refusal(403, "SignatureDoesNotMatch"), False, "Check aws_secret_access_key"),
        (refusal(400, "AccessControlListNotSupported"), False, "remove s3_acl"),
    ],
)
def test_a_failed_upload_is_classified_and_explained(stage, store, file, reply, transient, words):
    store.replies["PUT"] = reply
    with pytest.raises(WarehouseError, match=words) as raised:
        stage().upload(None, [file])
    assert raised.value.transient is transient


def test_a_missing_kms_right_is_reported_in_the_words_of_aws(stage, store, file):
    words = "User: arn:aws:iam::1:user/etl is not authorized to perform: kms:GenerateDataKey on resource: arn:aws:kms:k"
    store.replies["PUT"] = refusal(403, "AccessDenied", words)
    with pytest.raises(WarehouseError, match=words) as raised:
        stage().upload(None, [file])
    assert "s3:PutObject" not in str(raised.value)


def test_credentials_are_cut_from_the_words_of_aws(stage, store, file):
    quoted = ["own-key", "own-secret", "own-token", "ASIA" + "B" * 16, "Signature=abc123", "Zm9v/+" * 30]
    store.replies["PUT"] = refusal(400, "InvalidArgument", f"Bad header: {' '.join(quoted)}")
    opened = stage(aws_access_key_id="own-key", aws_secret_access_key="own-secret", aws_session_token="own-token")
    with pytest.raises(WarehouseError, match="Bad header") as raised:
        opened.upload(None, [file])
    assert [each for each in quoted if each in str(raised.value)] == []


def test_an_upload_whose_reply_was_lost_is_removed_too(stage, store, file):
    store.replies["PUT"] = DROP
    opened = stage()
    with pytest.raises(WarehouseError):
        opened.upload(None, [file])
    opened.close(None)
    assert file.name.encode() in store.received("?delete")[0].body


def test_a_key_that_cannot_be_deleted_gets_one_warning(stage, store, file, caplog):
    store.replies["?delete"] = (200, "<DeleteResult><Error><Code>AccessDenied</Code></Error></DeleteResult>")
    opened = stage()
    opened.upload(None, [file])
    opened.discard(None, [file.name])
    opened.close(None)
    (warning,) = caplog.messages
    assert "Staged files may be left" in warning
    assert "s3:DeleteObject" in warning


def test_close_removes_an_upload_that_was_under_way_and_allows_no_more(stage, store, file):
    store.replies["PUT"] = HANG
    opened = stage()
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(opened.upload, None, [file])
        store.hanging.wait(5)
        threading.Timer(0.1, store.released.set).start()
        opened.close(None)
    assert not upload.exception().transient
    assert len(store.received("?delete")) == 2
    with pytest.raises(WarehouseError, match="the run is ending"):
        opened.upload(None, [file])


def test_neither_discard_nor_close_waits_for_a_store_that_hangs(stage, store, file, monkeypatch):
    monkeypatch.setattr(s3_module, "_CLOSE_SECONDS", 0.1)
    monkeypatch.setattr(s3_module, "_DISCARD_SECONDS", 0.1)
    store.replies["?delete"] = HANG
    opened = stage()
    opened.upload(None, [file])
    started = time.monotonic()
    opened.discard(None, [file.name])
    opened.close(None)
    assert time.monotonic() - started < 1
