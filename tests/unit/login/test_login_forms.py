import base64
import io
import json
import os
import socket
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock
from urllib.parse import parse_qsl, urlsplit
from urllib.request import urlopen

import pytest
import snowflake.connector
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from target_snowflake.errors import ConfigError, WarehouseError
from target_snowflake.warehouse import driver, login

pytestmark = pytest.mark.both_drivers

KEY = rsa.generate_private_key(65537, 2048)
IS_DRIVER_4 = snowflake.connector.__version__.startswith("4.")


def serialized(encoding, passphrase=None):
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return KEY.private_bytes(encoding, serialization.PrivateFormat.PKCS8, encryption)


PEM = serialized(serialization.Encoding.PEM)
LOCKED_PEM = serialized(serialization.Encoding.PEM, b"open sesame")
DER = serialized(serialization.Encoding.DER)
LOCKED_DER = serialized(serialization.Encoding.DER, b"open sesame")


def sent(server):
    (request,) = server.received("login-request")
    return request.json["data"]


def verified_claims(jwt):
    signed, _, signature = jwt.rpartition(".")
    KEY.public_key().verify(
        base64.urlsafe_b64decode(signature + "=="), signed.encode(), padding.PKCS1v15(), hashes.SHA256()
    )
    return json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))


def test_password(server, log_in):
    log_in(password="hunter2")
    assert sent(server).items() >= {"ACCOUNT_NAME": "acme", "LOGIN_NAME": "loader", "PASSWORD": "hunter2"}.items()


@pytest.mark.parametrize(
    ("key", "passphrase"),
    [
        pytest.param("~/key.pem", None, id="PEM file"),
        pytest.param("~/locked.der", "open sesame", id="encrypted DER file"),
        pytest.param(PEM.decode(), None, id="PEM"),
        pytest.param(PEM.decode().replace("\n", "\\n"), None, id="PEM on one line"),
        pytest.param(LOCKED_PEM.decode().replace("\n", "\r\n"), "open sesame", id="encrypted PEM"),
        pytest.param(base64.b64encode(DER).decode(), None, id="base64 DER"),
        pytest.param(base64.encodebytes(LOCKED_PEM).decode(), "open sesame", id="base64 encrypted PEM"),
    ],
)
def test_a_key_pair_signs_the_login_and_the_password_stays_home(server, log_in, tmp_path, key, passphrase):
    (tmp_path / "key.pem").write_bytes(PEM)
    (tmp_path / "locked.der").write_bytes(LOCKED_DER)
    log_in(private_key=key, private_key_passphrase=passphrase, password="hunter2")
    data = sent(server)
    assert (data["AUTHENTICATOR"], verified_claims(data["TOKEN"])["sub"]) == ("SNOWFLAKE_JWT", "ACME.LOADER")
    assert "hunter2" not in str(data)


@pytest.mark.parametrize(
    ("key", "passphrase", "words"),
    [
        pytest.param(LOCKED_PEM.decode(), None, "set private_key_passphrase", id="no passphrase"),
        pytest.param(LOCKED_PEM.decode(), "guess", "private_key_passphrase is wrong", id="wrong passphrase"),
        pytest.param(PEM.decode(), "needless", "remove private_key_passphrase", id="needless passphrase"),
        pytest.param(PEM.decode()[:200], None, "neither a private key nor", id="cut short"),
        pytest.param("~/missing.p8", None, "No such file", id="missing file"),
    ],
)
def test_an_unusable_key_is_explained_and_not_quoted(server, log_in, key, passphrase, words):
    with pytest.raises(ConfigError, match=words) as raised:
        log_in(private_key=key, private_key_passphrase=passphrase)
    assert key[-12:] not in str(raised.value)
    assert server.requests == []


@pytest.mark.parametrize(
    ("settings", "authenticator"),
    [
        ({"token": "the-token"}, "PROGRAMMATIC_ACCESS_TOKEN"),
        ({"token_file_path": "~/token"}, "PROGRAMMATIC_ACCESS_TOKEN"),
        ({"token": "the-token", "authenticator": "PAT_with_External_Session"}, "PROGRAMMATIC_ACCESS_TOKEN"),
        ({"oauth_access_token": "the-token"}, "OAUTH"),
        ({"token_file_path": "~/token", "authenticator": "OAUTH", "user": None}, "OAUTH"),
    ],
)
def test_tokens(server, log_in, tmp_path, settings, authenticator):
    (tmp_path / "token").write_text("the-token\n")
    log_in(**settings)
    assert sent(server).items() >= {"AUTHENTICATOR": authenticator, "TOKEN": "the-token"}.items()


def test_client_credentials_are_traded_for_a_token(server, log_in):
    server.replies["/idp/token"] = {"access_token": "issued", "token_type": "Bearer", "expires_in": 600}
    log_in(
        user=None,
        oauth_client_id="client",
        oauth_client_secret="hush",
        oauth_token_request_url=f"{server.url}/idp/token",
        oauth_scope="load",
    )
    (request,) = server.received("/idp/token")
    assert request.headers["authorization"] == "Basic " + base64.b64encode(b"client:hush").decode()
    assert (
        dict(parse_qsl(request.body.decode())).items() >= {"grant_type": "client_credentials", "scope": "load"}.items()
    )
    assert sent(server)["TOKEN"] == "issued"


@pytest.fixture
def driver_arguments(monkeypatch):
    """Replaces the driver's `connect` where a real login would contact a cloud."""
    arguments = {}
    monkeypatch.setattr("snowflake.connector.connect", lambda **given: arguments.update(given) or Mock())
    return arguments


@pytest.mark.parametrize(("provider", "token"), [("AWS", None), ("AZURE", None), ("GCP", None), ("OIDC", "jwt")])
def test_workload_identity(log_in, driver_arguments, provider, token):
    log_in(workload_identity_provider=provider.lower(), token="jwt", user=None)
    assert driver_arguments["authenticator"] == "workload_identity"
    assert (driver_arguments["workload_identity_provider"], driver_arguments.get("token")) == (provider, token)


def test_the_driver_is_told_not_to_probe_metadata_addresses(log_in, driver_arguments, monkeypatch):
    monkeypatch.delenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION")
    log_in(password="p")
    assert os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] == "true"


@pytest.fixture
def browser(monkeypatch):
    """Call it with a function of a page's URL that returns where that page sends the browser next."""

    def set_up(redirect):
        def sign_on(url):
            # Driver 4 answers the browser only once this function has returned.
            threading.Thread(target=lambda: urlopen(redirect(url)).close(), daemon=True).start()
            return True

        if IS_DRIVER_4:
            monkeypatch.setattr(webbrowser, "open_new", sign_on)
            monkeypatch.setattr(webbrowser, "open", sign_on)
        else:
            monkeypatch.setitem(login._DRIVER_OPTIONS, "open_external_browser_callback", sign_on)

    return set_up


@pytest.fixture
def sign_on_page(server):
    page = {"ssoUrl": f"https://127.0.0.1:{server.server_port}/sso", "proofKey": "proof"}
    server.replies["authenticator-request"] = {"success": True, "data": page}


@pytest.mark.usefixtures("sign_on_page")
def test_several_sessions_open_one_browser_and_leave_standard_output_alone(server, log_in, browser, capfd):
    def redirect(url):
        port = server.received("authenticator-request")[-1].json["data"]["BROWSER_MODE_REDIRECT_PORT"]
        return f"http://127.0.0.1:{port}/?token=signed-on"

    browser(redirect)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: log_in(use_browser_authentication=True), range(3)))
    tokens = [request.json["data"]["TOKEN"] for request in server.received("login-request")]
    assert tokens == ["signed-on", "id-token", "id-token"]
    assert capfd.readouterr().out == ""


@pytest.mark.skipif(not IS_DRIVER_4, reason="Only driver 4 asks for a URL when it finds no browser.")
@pytest.mark.usefixtures("sign_on_page")
def test_a_login_that_finds_no_browser_does_not_read_the_taps_output(log_in, monkeypatch):
    monkeypatch.setattr(webbrowser, "open_new", lambda url: False)
    monkeypatch.setattr(sys, "stdin", io.StringIO("a message\n"))
    with pytest.raises(WarehouseError, match="set private_key instead") as raised:
        log_in(use_browser_authentication=True)
    assert not raised.value.transient
    assert sys.stdin.read() == "a message\n"


def test_an_authorization_code_is_traded_for_a_token(server, log_in, browser):
    def redirect(url):
        asked = dict(parse_qsl(urlsplit(url).query))
        return f"{asked['redirect_uri']}?code=granted&state={asked['state']}"

    browser(redirect)
    server.replies["/idp/token"] = {"access_token": "issued", "token_type": "Bearer", "expires_in": 600}
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    log_in(
        authenticator="OAuth_Authorization_Code",
        oauth_client_id="client",
        oauth_client_secret="hush",
        oauth_authorization_url=f"https://127.0.0.1:{server.server_port}/idp/authorize",
        oauth_token_request_url=f"{server.url}/idp/token",
        oauth_redirect_uri=f"http://127.0.0.1:{port}/",
    )
    assert b"code=granted" in server.received("/idp/token")[0].body
    assert sent(server)["TOKEN"] == "issued"


@pytest.mark.parametrize("settings", [{"authenticator": "USERNAME_PASSWORD_MFA"}, {"connection_name": "prod"}])
def test_several_sessions_ask_for_one_second_factor(server, log_in, connections_file, settings):
    connections_file.write_text('[prod]\nauthenticator = "username_password_mfa"\n')
    accepted = server.replies["login-request"]
    server.replies["login-request"] = accepted | {"data": accepted["data"] | {"mfaToken": "remembered"}}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: log_in(password="p", **settings), range(3)))
    tokens = [request.json["data"].get("TOKEN") for request in server.received("login-request")]
    assert tokens == [None, "remembered", "remembered"]


def test_a_passcode_is_sent_with_the_password(server, log_in):
    log_in(authenticator="username_password_mfa", password="p", passcode="012345")
    assert sent(server).items() >= {"PASSWORD": "p", "PASSCODE": "012345"}.items()


def test_a_prompt_that_nobody_answered_is_not_repeated(server, log_in, monkeypatch):
    monkeypatch.setattr(driver, "_UNANSWERED_PROMPT_SECONDS", 0)
    server.replies["login-request"] = (504, "")
    with pytest.raises(WarehouseError) as raised:
        log_in(authenticator="username_password_mfa", password="p")
    assert not raised.value.transient


def test_an_okta_url_is_passed_on_with_the_password(server, log_in):
    server.replies["authenticator-request"] = {"success": False, "code": "390139", "message": "No.", "data": {}}
    with pytest.raises(WarehouseError):
        log_in(authenticator=f"HTTPS://127.0.0.1:{server.server_port}/Acme", password="p")
    asked = server.received("authenticator-request")[0].json["data"]
    assert asked["AUTHENTICATOR"] == f"https://127.0.0.1:{server.server_port}/Acme"


def test_a_named_connection_supplies_what_the_config_leaves_out(server, log_in, connections_file):
    connections_file.write_text('[prod]\naccount = "filed"\nuser = "filed"\npassword = "from the file"\n')
    log_in(connection_name="prod", account=None)
    assert (
        sent(server).items() >= {"ACCOUNT_NAME": "filed", "LOGIN_NAME": "loader", "PASSWORD": "from the file"}.items()
    )


@pytest.mark.parametrize(
    ("filed", "settings", "used"),
    [
        ("OAuth", {"token": "t"}, "OAUTH"),
        ("oauth", {"token": "t", "password": "p"}, "OAUTH"),
        ("oauth", {"token": "t", "authenticator": "programmatic_access_token"}, "PROGRAMMATIC_ACCESS_TOKEN"),
        ("externalbrowser", {"private_key": PEM.decode()}, "SNOWFLAKE_JWT"),
        ("snowflake", {"private_key": PEM.decode(), "password": "p"}, "SNOWFLAKE_JWT"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else value,
)
def test_a_named_connections_authenticator_holds_if_the_credential_suits_it(
    server, log_in, connections_file, filed, settings, used
):
    connections_file.write_text(f'[prod]\nauthenticator = "{filed}"\n')
    log_in(connection_name="prod", **settings)
    assert sent(server)["AUTHENTICATOR"] == used


def test_the_passphrase_of_a_named_connections_key_may_be_in_the_config(server, log_in, connections_file, tmp_path):
    (tmp_path / "key.pem").write_bytes(LOCKED_PEM)
    connections_file.write_text(f'[prod]\nauthenticator = "SNOWFLAKE_JWT"\nprivate_key_file = "{tmp_path}/key.pem"\n')
    log_in(connection_name="prod", private_key_passphrase="open sesame")
    assert verified_claims(sent(server)["TOKEN"])


def test_names_keep_their_case_only_when_quoted(server, log_in):
    log_in(password="p", dbname='"my db"', warehouse="loading", role="my-role")
    (request,) = server.received("login-request")
    names = dict(parse_qsl(urlsplit(request.line.split()[1]).query))
    assert names.items() >= {"databaseName": '"my db"', "warehouse": "LOADING", "roleName": '"MY-ROLE"'}.items()
