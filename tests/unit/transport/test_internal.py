import subprocess
import sys

from target_snowflake.config import parse
from target_snowflake.transport import open_stage

SETTINGS = {"local_path": "trial.duckdb", "s3_bucket": "never-contacted", "stage": "util.s3"}


class Recorder:
    def __init__(self):
        self.verbs = []

    def execute(self, sql, *, tag=None):
        self.verbs.append(sql.split()[0])
        return []


def test_a_stage_is_made_once_for_each_session_and_schema(file):
    first, second = Recorder(), Recorder()
    stage = open_stage(parse(SETTINGS), first, "run1")
    for session, schema in [(first, "A"), (first, "A"), (first, "B"), (second, "A")]:
        staged = stage.offer(session, schema, [file])
    assert first.verbs == ["CREATE", "PUT", "PUT", "CREATE", "PUT"]
    assert second.verbs == ["CREATE", "PUT"]
    assert staged == ('@"A"."_SDC_STAGE_RUN1"/', (file.name,), True)


def test_a_local_run_imports_neither_boto3_nor_the_driver():
    code = f"""
import sys
from target_snowflake import config, transport
import target_snowflake.warehouse.driver
transport.open_stage(config.parse({SETTINGS}), None, "run1")
assert not {{"boto3", "snowflake.connector"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
