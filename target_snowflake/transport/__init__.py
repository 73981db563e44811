"""Where files wait for COPY: a temporary internal stage, or the user's S3 bucket."""

from target_snowflake.config import Config
from target_snowflake.transport.internal import InternalStage
from target_snowflake.transport.stage import Provenance, Stage
from target_snowflake.warehouse.session import Session

__all__ = ["Provenance", "Stage", "open_stage"]


def open_stage(config: Config, session: Session, run_id: str) -> Stage:
    """Choose the stage, and raise ConfigError if it cannot work. `session` is used now, and is not kept."""
    if config.local_path or not (config.s3_bucket and config.stage):
        return InternalStage(run_id)

    # boto3 is slow to import.
    from target_snowflake.transport.bucket import Bucket
    from target_snowflake.transport.external import find_run_folder
    from target_snowflake.transport.s3 import S3Stage

    folder = find_run_folder(config, config.stage, session, run_id)
    return S3Stage(config, Bucket(config, config.s3_bucket), folder)
