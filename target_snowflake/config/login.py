"""The settings that say where Snowflake is and how to log in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from target_snowflake.config.declaration import setting
from target_snowflake.config.values import BOOLEAN, IDENTIFIER, PATH, SECRET, TEXT, Secret, integer, one_of

_AUTHENTICATORS = (
    "externalbrowser",
    "workload_identity",
    "oauth_client_credentials",
    "oauth_authorization_code",
    "snowflake_jwt",
    "oauth",
    "programmatic_access_token",
    "username_password_mfa",
    "snowflake",
)
_SYNONYMS = {
    "snowflake_password": "snowflake",
    # With an external session all connections would share one transaction, so this logs in as a plain token does.
    "pat_with_external_session": "programmatic_access_token",
}


def read_authenticator(value: object) -> str:
    """One of the driver's names for a form of login, in lower case, or the URL of an Okta organization."""
    text = str(value).strip()
    if is_okta(text):
        return urlsplit(text).geturl()
    name = _SYNONYMS.get(text.lower(), text.lower())
    if name not in _AUTHENTICATORS:
        raise ValueError(f"must be one of {', '.join(_AUTHENTICATORS)}, or an Okta URL that starts with https://")
    return name


def is_okta(authenticator: str) -> bool:
    return authenticator.lower().startswith("https://")


def is_interactive(authenticator: str | None) -> bool:
    """Whether a person may have to confirm the login."""
    return authenticator in ("externalbrowser", "oauth_authorization_code", "username_password_mfa")


@dataclass(frozen=True, kw_only=True)
class LoginSettings:
    account: str | None = setting(TEXT, "The account identifier, such as `myorg-myaccount`.")
    dbname: str | None = setting(IDENTIFIER, "The database to load into. It must exist.", aliases=("database",))
    user: str | None = setting(TEXT, "The user to log in as.")
    warehouse: str | None = setting(IDENTIFIER, "The warehouse that runs the loads, if not the user's default.")
    role: str | None = setting(IDENTIFIER, "The role to load as, if not the user's default.")
    authenticator: str | None = setting(
        TEXT._replace(read=read_authenticator),
        "The form of login, as the Snowflake driver names it, or an Okta URL. Without it, the credentials decide.",
    )
    private_key: Secret | None = setting(
        SECRET,
        "The user's private key: the path of a key file, PEM text, or base64.",
        aliases=("private_key_path", "private_key_file"),
    )
    private_key_passphrase: Secret | None = setting(
        SECRET, "The passphrase of an encrypted private key.", aliases=("private_key_password", "private_key_file_pwd")
    )
    password: Secret | None = setting(SECRET, "The user's password.")
    passcode: Secret | None = setting(SECRET, "A one-time code, for the authenticator `username_password_mfa`.")
    token: Secret | None = setting(SECRET, "A programmatic access token, or the token that `authenticator` needs.")
    token_file_path: Path | None = setting(PATH, "A file that holds `token`. It is read again at each login.")
    oauth_access_token: Secret | None = setting(SECRET, "An OAuth access token.")
    oauth_client_id: str | None = setting(TEXT, "The client that asks for an OAuth token.")
    oauth_client_secret: Secret | None = setting(SECRET, "That client's secret.")
    oauth_token_request_url: str | None = setting(TEXT, "The identity provider's token endpoint.")
    oauth_authorization_url: str | None = setting(
        TEXT, "The identity provider's sign-on page, for the authenticator `oauth_authorization_code`."
    )
    oauth_redirect_uri: str | None = setting(TEXT, "The loopback address to which that page sends the browser back.")
    oauth_scope: str | None = setting(TEXT, "The scopes to ask for, separated by spaces.")
    workload_identity_provider: str | None = setting(
        one_of("AWS", "AZURE", "GCP", "OIDC"), "Log in with the identity that this platform gives the process."
    )
    use_browser_authentication: bool = setting(BOOLEAN, "Log in by single sign-on, in a browser.", default=False)
    connection_name: str | None = setting(
        TEXT, "An entry in the Snowflake driver's `connections.toml`. Settings given here override it."
    )
    host: str | None = setting(TEXT, "The host to connect to, such as a private link, if not the account's own.")
    port: int | None = setting(integer(1, 65535), "The port to connect to, if not 443.")
    protocol: Literal["https", "http"] | None = setting(
        one_of("https", "http"), "`http` is allowed only when `host` is a loopback address, as for a test server."
    )

    @property
    def names_account(self) -> bool:
        """Whether these settings point at a real account, directly or through `connections.toml`."""
        return bool(self.account or self.connection_name)

    @property
    def login_form(self) -> str | None:
        """The authenticator that is asked for, or else the one that the strongest credential implies."""
        credentials: dict[str, object] = {
            "externalbrowser": self.use_browser_authentication,
            "workload_identity": self.workload_identity_provider,
            "oauth_client_credentials": self.oauth_client_id,
            "snowflake_jwt": self.private_key,
            "oauth": self.oauth_access_token,
            "programmatic_access_token": self.token or self.token_file_path,
            "snowflake": self.password,
        }
        return self.authenticator or next((form for form, given in credentials.items() if given), None)
