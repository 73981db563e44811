import traceback

import pytest

from target_snowflake.errors import WarehouseError
from tests.support.faults import WEB_PAGE
from tests.unit.login.canned_server import DROP
from tests.unit.login.conftest import ONE_ROW

pytestmark = pytest.mark.both_drivers

SECRET = "hunter2"
VALUE = "alice@example.com"
PAGE = WEB_PAGE.decode()
DATE_COLUMN = ONE_ROW["rowtype"][0] | {"type": "date"}


def refusal(code, message="Refused.", sql_state=None):
    return {
        "success": False,
        "code": f"{code:06d}",
        "message": message,
        "data": {"sqlState": sql_state, "queryId": "q1"},
    }


@pytest.fixture
def fault(server, log_in):
    def fault(request, reply):
        server.replies[f"{request}-request"] = reply
        with pytest.raises(WarehouseError) as raised:
            log_in(password=SECRET).execute("SELECT 1")
        return raised.value

    return fault


@pytest.mark.filterwarnings("ignore:`ReauthenticationRequest`")
@pytest.mark.parametrize(
    ("request_kind", "reply", "transient"),
    [
        ("login", DROP, True),
        ("login", (429, ""), True),
        ("login", (503, ""), True),
        ("login", (403, PAGE), True),
        ("login", (200, PAGE), True),
        ("login", (404, ""), False),
        ("login", (407, PAGE), False),
        ("login", refusal(390100), False),
        ("query", DROP, True),
        ("query", (429, ""), True),
        ("query", (503, ""), True),
        ("query", (403, PAGE), True),
        ("query", (200, PAGE), True),
        ("query", (200, '{"success": tr'), True),
        ("query", (404, PAGE), True),
        ("query", (407, PAGE), False),
        # Snowflake has errors with the numbers that driver 5 gives to failures of the network.
        ("query", refusal(4, sql_state="0A000"), False),
        ("query", refusal(14, sql_state="0A000"), False),
        ("query", refusal(604, sql_state="57014"), False),
        ("query", refusal(630, sql_state="57014"), False),
        ("query", refusal(625), True),
        ("query", refusal(390111), True),
        ("query", (401, ""), True),
        ("query", refusal(390114), True),
        ("query", refusal(630), False),
        ("query", refusal(1003, "connection reset"), False),
        ("query", refusal(987654), False),
    ],
)
def test_a_failed_exchange_is_transient_and_a_refusal_is_not(fault, request_kind, reply, transient):
    assert fault(request_kind, reply).transient is transient


@pytest.mark.parametrize(
    ("request_kind", "reply", "advice"),
    [
        ("login", (404, ""), "Check account"),
        ("login", (403, ""), "Check account"),
        ("login", (407, ""), "HTTPS_PROXY"),
        ("login", refusal(390100), "Check user and password"),
        ("login", refusal(390144), "private_key"),
        ("login", refusal(394508), "Set private_key"),
        ("login", refusal(390189), "Set role"),
        ("login", refusal(390201), "Check dbname and warehouse"),
        ("query", refusal(606), "Set warehouse"),
        ("query", refusal(3001), "Grant the role"),
        ("query", refusal(100112, "Remote file 'f' was not found.", "22000"), "s3_key_prefix"),
        ("query", refusal(91016, sql_state="22000"), "s3_key_prefix"),
        ("query", refusal(91003, "Failure using stage area.", "22000"), "stage area. Check that the stage's storage"),
        ("query", refusal(100089, "Failed to access remote file: access denied.", "42501"), "read s3_bucket"),
        ("query", refusal(100109, "Failed to decrypt. Check file key and master key.", "22000"), "MASTER_KEY"),
        ("query", refusal(90073, "It has exceeded its quota.", "22000"), "its quota. Raise the resource monitor's"),
        ("query", refusal(90105, "No current database.", "22000"), "No current database. Set dbname"),
        ("query", refusal(90064, "It cannot be resumed.", "22000"), "It cannot be resumed."),
        ("query", refusal(3167, "Error assuming AWS_ROLE.", "42601"), "DESC INTEGRATION"),
    ],
)
def test_a_usual_fault_names_the_setting_to_change(fault, request_kind, reply, advice):
    assert advice in str(fault(request_kind, reply))


def test_an_unknown_connection_name_is_explained(log_in):
    with pytest.raises(WarehouseError, match="Check connection_name"):
        log_in(connection_name="missing")


def test_a_refused_oauth_client_is_explained(server, log_in):
    server.replies["/idp/token"] = (401, '{"error": "invalid_client"}')
    with pytest.raises(WarehouseError, match="Check oauth_client_id") as raised:
        log_in(oauth_client_id="c", oauth_client_secret=SECRET, oauth_token_request_url=f"{server.url}/idp/token")
    assert not raised.value.transient


def test_a_message_keeps_its_code_and_words_on_one_line(fault):
    error = fault("query", refusal(2002, "SQL compilation error:\nObject 'T' already exists.", "42710"))
    assert error.code == 2002
    assert str(error) == "Snowflake error 002002 in query q1: SQL compilation error: Object 'T' already exists."


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (
            refusal(100038, f'Numeric value \'it\'s {VALUE}\' is not recognized\n  Row 3, column "T"["AGE":2]'),
            'a number is not recognized, in the column "AGE"',
        ),
        (refusal(100090, f'Duplicate row detected\nRow Values: [1, "{VALUE}"]', "42P18"), "the same key"),
        (refusal(100071, f"Failed to cast variant value {VALUE} to FIXED"), "query history"),
        (refusal(200001, f"A new kind of fault in {VALUE}", "22000"), "query history"),
        ({"success": True, "data": ONE_ROW | {"rowtype": [DATE_COLUMN], "rowset": [[VALUE]]}}, "driver error"),
        (refusal(1003, f"unexpected '{SECRET}'"), "unexpected '<secret>'"),
        (refusal(1003, f"no upload to https://store.test/file?signature={VALUE}"), "https://store.test/file"),
        (refusal(1003, f"no upload with url: /file?signature={VALUE}"), "url: /file"),
        (refusal(1003, f"no way through http://me:{VALUE}@proxy.test"), "http://proxy.test"),
        (refusal(1003, f"<Message>Expired</Message><Token-0>{VALUE}</Token-0>"), "Expired"),
    ],
)
def test_no_value_or_secret_is_repeated_even_in_a_traceback(fault, reply, words):
    error = fault("query", reply)
    shown = "".join(traceback.format_exception(error))
    assert words in str(error)
    assert VALUE not in shown
    assert SECRET not in shown
