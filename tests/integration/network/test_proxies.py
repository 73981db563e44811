"""Company networks: a proxy, and certificates from a private authority."""

import pytest

from target_snowflake.errors import WarehouseError
from tests.support.accounts import Account, set_up_loopback
from tests.support.certificates import PrivateAuthority
from tests.support.proxy import Proxy
from tests.support.snowflake_server import SnowflakeServer

pytestmark = [pytest.mark.both_drivers, pytest.mark.usefixtures("own_process")]


@pytest.fixture(autouse=True)
def authority(tmp_path, monkeypatch):
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)
    return PrivateAuthority(tmp_path)


@pytest.fixture
def server(s3, authority):
    with SnowflakeServer(s3=s3, tls=authority.server_context) as server:
        yield server


@pytest.fixture
def through_proxy(authority, monkeypatch):
    """Call it with the `user:password` to put in HTTPS_PROXY."""
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.bundle))
    for variable in ("NO_PROXY", "no_proxy", "https_proxy"):
        monkeypatch.delenv(variable, raising=False)
    with Proxy("me:right-word") as proxy:

        def use(login):
            monkeypatch.setenv("HTTPS_PROXY", f"http://{login}@127.0.0.1:{proxy.server_port}")
            return proxy

        yield use


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_for_statements_and_uploads(load, loopback, authority, monkeypatch, variable):
    monkeypatch.setenv(variable, str(authority.bundle))
    load()
    assert loopback.rows() == [(1,)]


def test_an_unknown_authority_stops_the_load_at_once_and_names_the_variable(load, caplog):
    with pytest.raises(WarehouseError, match="set REQUESTS_CA_BUNDLE") as raised:
        load()
    assert "account" not in str(raised.value)
    assert "Trying again" not in caplog.text


def test_so_does_an_unknown_authority_at_s3(load, server, s3, authority, monkeypatch, caplog):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.bundle))
    (elsewhere := authority.bundle.parent / "other").mkdir()
    monkeypatch.setenv("AWS_CA_BUNDLE", str(PrivateAuthority(elsewhere).bundle))
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    # The request never gets past the handshake, so any server with that certificate will do for S3.
    endpoint = {"s3_endpoint_url": "https://{host}:{port}".format(**server.address)}
    with Account(set_up_loopback(server, s3)).bucket() as folder, pytest.raises(WarehouseError, match="AWS_CA_BUNDLE"):
        load(**folder.settings | endpoint)
    assert "Trying again" not in caplog.text


def test_a_load_goes_through_the_proxy_of_the_environment(load, loopback, through_proxy):
    proxy = through_proxy("me:right-word")
    load()
    assert loopback.rows() == [(1,)]
    assert proxy.tunnels


def test_a_wrong_password_for_the_proxy_is_explained_and_not_quoted(load, through_proxy, caplog):
    through_proxy("me:wrong-word")
    with pytest.raises(WarehouseError, match="HTTPS_PROXY") as raised:
        load()
    assert "wrong-word" not in str(raised.value)
    assert "Trying again" not in caplog.text
