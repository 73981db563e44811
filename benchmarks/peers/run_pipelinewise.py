"""pipelinewise-target-snowflake on a driver that does nothing.

With the setting `model`, each line of input starts with the second at which it is due, and the start and end of each
statement are computed. That is exact, since this target reads nothing while it loads.
"""

import json
import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import snowflake.connector
from target_snowflake.db_sync import DbSync

import target_snowflake

settings = json.loads(sys.argv[1])
model = settings.pop("model", None)
costs = model["costs"] if model else {"per_login": 0, "per_statement": 0, "per_row_merged": 0}
progress, statements = SimpleNamespace(now=0.0, rows_loading=0), []


class Cursor(AbstractContextManager):
    sfqid, rowcount, rows = "none", 0, ()

    def execute(self, sql, *_):
        verb, started = sql.split()[0].upper(), progress.now
        merged = progress.rows_loading if verb == "MERGE" else 0
        progress.now += costs["per_statement"] + merged * costs["per_row_merged"]
        statements.append((verb, started, progress.now))
        self.rows = [{"type": "CSV"}] if "FILE FORMATS" in sql else []

    def fetchall(self):
        return self.rows

    def __exit__(self, *_):
        return None


def connect(**_):
    progress.now += costs["per_login"]
    return nullcontext(SimpleNamespace(cursor=lambda *_: Cursor()))


def load_file(self, key, rows, size, original=DbSync.load_file):
    progress.rows_loading = rows
    return original(self, key, rows, size)


def paced(lines):
    for line in lines:
        due, message = line.split(" ", 1)
        progress.now = max(progress.now, float(due))
        yield message


def as_if_in_parallel(jobs):
    """Each job starts when the first of the target's threads would be free."""
    free_at = [progress.now] * target_snowflake.DEFAULT_MAX_PARALLELISM
    for function, arguments, keywords in jobs:
        free_at.sort()
        progress.now = free_at[0]
        function(*arguments, **keywords)
        free_at[0] = progress.now
    progress.now = max(free_at)


snowflake.connector.connect, DbSync.load_file = connect, load_file
logging.disable(logging.WARNING)
required = ("account", "dbname", "user", "password", "warehouse", "file_format", "default_target_schema")
config = dict.fromkeys(required, "unused") | settings
if model:
    target_snowflake.Parallel = lambda: as_if_in_parallel
    config["batch_size_rows"] = (
        config.get("batch_size_rows", target_snowflake.DEFAULT_BATCH_SIZE_ROWS) // model["scale"]
    )
statics = target_snowflake.get_snowflake_statics(config)
target_snowflake.persist_lines(config, paced(sys.stdin) if model else sys.stdin, *statics)
if model:
    Path(model["statements_path"]).write_text(json.dumps(statements))
