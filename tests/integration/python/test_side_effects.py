"""What a program that imports the package can rely on. These need an interpreter of their own."""

import json
import subprocess
import sys

import pytest

import target_snowflake
from tests.support.accounts import Account, set_up_loopback
from tests.support.faults import LOST_REPLY, Fault

SCRIPT = """
import json, logging, os, signal, sys
import target_snowflake

assert not {"pyarrow", "msgspec", "numpy", "target_snowflake.api"} & set(sys.modules)

def surroundings():
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    levels = [logging.getLogger(name).level for name in ("", "snowflake", "target_snowflake")]
    return handlers, levels, dict(os.environ), logging.root.handlers[:]

def rows():
    assert surroundings() == before
    yield {"id": 1, "undeclared": "is warned of"}

before = surroundings()
schema = {"properties": {"id": {"type": "integer"}}}
target_snowflake.load(rows(), table="items", schema=schema, config=json.loads(sys.argv[1]))
assert surroundings() == before
"""


@pytest.mark.both_drivers
def test_a_load_prints_nothing_and_leaves_the_process_as_it_was(loopback):
    command = [sys.executable, "-c", SCRIPT, json.dumps(loopback.settings)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")
    assert loopback.rows() == [(1,)]


LOGGING_SCRIPT = """
import json, logging, sys, time
import target_snowflake

def rows():
    logging.getLogger("botocore.auth").debug("during the load")
    yield {"id": 1}

logging.basicConfig(level=logging.NOTSET, format="%(name)s: %(message)s")
try:
    target_snowflake.load(rows(), table="items", config=json.loads(sys.argv[1]))
except target_snowflake.WarehouseError:
    time.sleep(0.2)
    logging.getLogger("snowflake.connector").debug("after the load")
"""


@pytest.mark.both_drivers
@pytest.mark.parametrize("is_external", [False, True])
def test_the_libraries_log_the_programs_own_work_and_nothing_of_a_load(loopback, server, s3, is_external):
    with Account(set_up_loopback(server, s3)).bucket() as folder:
        server.faults.add(LOST_REPLY, "query", "^COPY")
        server.faults.add(Fault(code=100038, message="Numeric value 'private' is not recognized"), "query", "^COPY")
        settings = loopback.settings | (folder.settings if is_external else {})
        command = [sys.executable, "-c", LOGGING_SCRIPT, json.dumps(settings)]
        log = subprocess.run(command, capture_output=True, text=True, timeout=120).stderr

    others = [line for line in log.splitlines() if not line.startswith("target_snowflake")]
    assert others == ["botocore.auth: during the load", "snowflake.connector: after the load"]


def test_the_package_has_just_the_names_that_it_lists():
    assert all(getattr(target_snowflake, name).__name__ == name for name in target_snowflake.__all__)
    assert set(target_snowflake.__all__) <= set(dir(target_snowflake))
    with pytest.raises(AttributeError):
        target_snowflake.lode  # noqa: B018
