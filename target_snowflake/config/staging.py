"""The settings that say how files are written and where they wait for COPY."""

from dataclasses import dataclass
from pathlib import Path

from target_snowflake.config.declaration import setting
from target_snowflake.config.values import BOOLEAN, MASTER_KEY, PATH, SECRET, TEXT, Secret, dotted_name

_STAGE = dotted_name("schema.stage", "database.schema.stage")


@dataclass(frozen=True, kw_only=True)
class StagingSettings:
    file_format: tuple[str, ...] | None = setting(
        dotted_name("format", "schema.format", "database.schema.format"),
        "A named CSV or Parquet file format to load through. Without it, none is needed.",
    )
    no_compression: bool = setting(BOOLEAN, "Write files uncompressed.", default=False)
    temp_dir: Path | None = setting(PATH, "Where files are written before upload, if not the system's folder.")
    s3_bucket: str | None = setting(
        TEXT, "The bucket behind `stage`. Without it, files go to the user's internal stage."
    )
    stage: tuple[str, ...] | None = setting(_STAGE, "The external stage that reads `s3_bucket`, as `schema.stage`.")
    s3_key_prefix: str = setting(TEXT, "What the key of each staged file starts with, such as `loads/`.", default="")
    s3_region_name: str | None = setting(TEXT, "The bucket's region.")
    s3_endpoint_url: str | None = setting(TEXT, "The address of a private S3 endpoint or an S3-compatible store.")
    s3_acl: str | None = setting(TEXT, "A canned ACL for uploaded files, such as `bucket-owner-full-control`.")
    aws_access_key_id: Secret | None = setting(
        SECRET, "An AWS access key. Without one, `aws_profile` or boto3's usual sources apply."
    )
    aws_secret_access_key: Secret | None = setting(SECRET, "That key's secret.")
    aws_session_token: Secret | None = setting(SECRET, "The session token of a temporary key.")
    aws_profile: str | None = setting(TEXT, "A profile in the AWS configuration files.")
    client_side_encryption_master_key: Secret | None = setting(
        MASTER_KEY, "Encrypt files before they go to S3, under this base64 key. The stage needs the same `MASTER_KEY`."
    )
    client_side_encryption_stage_object: tuple[str, ...] | None = setting(
        dotted_name("stage", "schema.stage", "database.schema.stage"),
        "The stage that reads encrypted files. If it is unset or does not exist, `stage` does.",
    )
    archive_load_files: bool = setting(
        BOOLEAN, "Keep a copy of each loaded file in S3, under `<prefix>/<tap_id>/<table>/`.", default=False
    )
    archive_load_files_s3_bucket: str | None = setting(TEXT, "The bucket for those copies, if not `s3_bucket`.")
    archive_load_files_s3_prefix: str = setting(TEXT, "The folder for those copies.", default="archive")
