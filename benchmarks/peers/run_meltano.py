"""Meltano's target at its quickest, which is without validation, on a connector that does nothing."""

import json
import logging
import sys
from unittest import mock

from target_snowflake.connector import SnowflakeConnector
from target_snowflake.target import TargetSnowflake

WAREHOUSE_CALLS = (
    *("prepare_schema", "prepare_table", "invalidate_table_cache", "create_file_format", "drop_file_format"),
    *("put_batches_to_stage", "copy_from_stage", "merge_from_stage", "remove_staged_files"),
)
placeholders = {name: mock.Mock(return_value=0) for name in WAREHOUSE_CALLS}
placeholders |= {"format_identifier": staticmethod(str), "get_fully_qualified_name": mock.Mock(return_value="unused")}

logging.disable(logging.WARNING)
login = dict.fromkeys(("account", "user", "password", "database", "default_target_schema"), "unused")
quickest = {"validate_records": False, "batch_size_rows": 100_000, "load_method": "upsert"}
with mock.patch.multiple(SnowflakeConnector, **placeholders):
    TargetSnowflake(config=login | quickest | json.loads(sys.argv[1])).listen()
